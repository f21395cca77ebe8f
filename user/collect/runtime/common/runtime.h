/*
 * What sysprof knows of a language runtime. A struct runtime_class holds all that is particular to one, and
 * lives in that runtime's folder. It has two parts, and may have either or both:
 *
 * - A generator makes machine code at run time. Its engine is the file that does so. Its class says how that
 *   code keeps its frames, and how to understand the perf maps and jitdumps that name it.
 * - A runtime that is read has its own functions named from its memory. Each process that runs it gets a
 *   struct runtime, unless --no-runtimes was given. sysprof never signals, stops, attaches to or writes to
 *   the process. All that is read is untrusted, and may have changed since the tick, so a runtime gives no
 *   frame where it cannot be sure.
 *
 * To add a runtime, define NAME_runtime in a folder of its own, and add NAME to runtime/list.c.
 * Every call is on the capture thread, and is about the process, thread and time in @code.
 */
#pragma once

#include "collect/jit/origin.h"
#include "collect/runtime/common/walker_host.h"
#include "collect/unwind/runtime_hooks.h"
#include "symbols/listed.h"

/* The first member of a class's own state for one process. It starts as zeros. */
struct runtime {
	const struct runtime_class *class;
	struct runtime *next;
	/* Set after create(): the runtime's id and the time of the load, if its walker is loaded; else 0. */
	uint32_t walker;
	uint64_t walker_loaded_at;
	/* See rivals.h. @rival is NULL if it has none. */
	const struct runtime_class *rival;
	uint32_t recent_samples;
	bool is_waiting;
	uint64_t waited_until;
};

#define EACH_RUNTIME(each, process)                                                                          \
	for (struct runtime * (each) = (process)->runtimes; (each); (each) = (each)->next)

/* Gives walkers to the kernel, once each. load() returns the time when that was done, or 0 if it failed. */
struct walker_loader {
	uint64_t (*load)(void *context, uint32_t runtime, const void *elf, size_t size);
	void *context;
};

/* A runtime's part in messages that are about all of them. Each may be NULL. */
enum runtime_phrase {
	/* The language whose frames are read. */
	PHRASE_LANGUAGE,
	/* The interpreter whose bytecodes are counted, and the functions in it whose bytecodes are not. */
	PHRASE_INTERPRETER,
	PHRASE_WITHOUT_BYTECODES,
	/* What to do if its frames have no lines. */
	PHRASE_HOW_TO_GET_LINES,
	PHRASE_COUNT
};

struct runtime_class {
	const char *phrases[PHRASE_COUNT];

	/* A generator needs the next three. is_engine() may open the file of @mapping. */
	bool (*is_engine)(const struct process_code *code, struct mapping *mapping);
	enum generated_frames (*frames)(const struct process_code *code);
	const struct jit_dialect *dialect;
	/* Its engine has builtins: code with no unwind rules, which keeps frames as generated code does. Then
	 * is_engine() must leave the file open. */
	bool has_builtins;
	/* Optional. It names those in a stripped file, on the thread that writes the profile. It needs
	 * @symbol. */
	function_lister *list_functions;
	/* What to tell the user if stacks end at its FRAMES_OPAQUE code, because no runtime claims that. */
	const char *opaque_advice;

	/* A runtime that is read is known by a symbol that only its file exports, or by a test, or by either.
	 */
	const char *symbol;
	/* It is called once for each file that is run, so it must be cheap where the answer is no. */
	bool (*is_in_file)(const struct binary *binary);

	/* A runtime with a walker (see walker.h) needs the next four. */
	const struct walked_class *walked;
	/* NAME_bpf__elf_bytes, from the skeleton of bpf/runtime/NAME/NAME.bpf.c. */
	const void *(*walker)(size_t *size);
	/* The name that the same file gives to WALKER_PROGRAM(). */
	host_walker *walk_on_host;
	/* What the name of its file usually starts with, after any "lib". See runtimes_has_usual_name(). */
	const char *usual_name;

	/* Any other needs the next two. @bias leads from the ELF addresses of @binary to the process's. */
	struct runtime *(*create)(const struct process_code *code, const struct binary *binary,
				  uint64_t bias);
	void (*destroy)(struct runtime *runtime);

	/*
	 * The rest are optional, and are described in struct runtime_hooks. claims() and step() go together.
	 * Set space.stale_in_kernel when claims(), fixed_frame() or configure() would give another answer.
	 */
	bool (*claims)(const struct runtime *runtime, const struct mapping *mapping);
	int (*step)(struct runtime *runtime, const struct process_code *code, struct user_stack *frames,
		    struct registers *registers, struct stack_memory *stack);
	bool (*fixed_frame)(struct runtime *runtime, const struct process_code *code,
			    const struct mapping *mapping, struct fixed_frame *frame);
	void (*configure)(const struct runtime *runtime, struct process_info *info);
	void (*finish)(struct runtime *runtime, const struct process_code *code, struct user_stack *frames);
};

/* Defined in runtime/list.c. It ends with NULL. */
extern const struct runtime_class *const runtime_classes[];

/* Passes each of the unwinder's calls on to the runtimes of the process at hand. */
extern const struct runtime_hooks runtime_hooks;

/*
 * A runtime is found at the first tick in it, but that tick then lacks its frames, as do those that come
 * while its walker is loaded. So files are looked at ahead of need if their names suggest a runtime. This
 * says whether @path does.
 */
bool runtimes_has_usual_name(const char *path);

/* Begins to read those runtimes of the process at hand whose files have their usual names. */
void runtimes_expect_running(const struct process_code *code);

/* Gets ready for processes of @program that load @file, which may be itself. False if that holds no runtime.
 */
bool runtimes_expect_file(const struct process_code *code, const struct binary *file,
			  const struct binary *program);

/* Asks the runtime that @binary holds, if that has a lister. For any thread. */
GArray *runtimes_list_functions(const struct binary *binary);

/* Call it when @process is about to be forgotten. */
void runtimes_destroy(struct process *process);

/* Adds to @origin what is known of the generator of the process at hand. */
void runtimes_describe_generator(const struct process_code *code, struct jit_origin *origin);

/* A static sentence if the stacks of @process end at generated code that no runtime claims; or NULL. */
const char *runtimes_opaque_advice(const struct process *process);

/* That phrase of every runtime that has it, with @separator between them. To be freed. */
char *runtimes_join_phrases(enum runtime_phrase phrase, const char *separator);
