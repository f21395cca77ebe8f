/*
 * The user-space side of every runtime that has a walker (see walker.h). It keeps the functions that the
 * walker describes, names each sample's frames, places them among the native ones (see placement.h), and
 * says why they are missing if they are. A runtime's struct walked_class supplies only what is its own: the
 * layout of its structures, and how a function's pieces become a name, a file and a line.
 *
 * A build is what is known of the file that holds a runtime. All processes that map the file share it, and
 * the kernel applies it to a process that user space has not seen yet. So it holds nothing of any process,
 * and its addresses are the file's own ELF addresses.
 */
#pragma once

#include "collect/runtime/common/runtime.h"
#include "collect/runtime/common/walked_function.h"

#define MAX_INTERPRETER_RANGES 8

struct code_range {
	uint64_t start, size;
};

/* From the start of a file's first segment of code to the end of its last. */
struct code_range code_range_of(const struct binary *binary);

/* Where a symbol that the file exports is; or zeros. */
struct code_range exported_range(const struct binary *binary, const char *name);

/* The first member of a class's own build. It starts as zeros, apart from @text. */
struct walked_build {
	/* All of the file's code. */
	struct code_range text;
	/* The native functions, and their cold parts, of which one call runs a run. Any may be empty. */
	struct code_range interpreter[MAX_INTERPRETER_RANGES];
	/* What the walker gets as its opaque settings: up to RUNTIME_OPAQUE_BYTES inside the build. */
	const void *layout;
	size_t layout_size;
	/* What read_build() returned. */
	const char *refusal;
	/* The rest is private. This is a hash of all that the walker gets of it. */
	uint32_t check;
	const struct walked_class *class;
};

/* The first member of a class's own state for one process, which starts as zeros. */
struct walked_process {
	struct runtime runtime;
	const struct walked_build *build;
	/* Leads from the build's addresses to the process's. */
	uint64_t bias;
	/* The thread and time at hand. */
	const struct process_code *code;
	/* The rest is private. */
	struct function_table functions;
	/* The last record of WALKER_STACK. */
	GByteArray *last_stack;
	bool has_had_stack, has_had_entries;
	/* Its file's id and path, and the time of the newest mapping of that path that has been looked at. */
	uint32_t file;
	GRefString *path;
	uint64_t mapped_since;
	/* Since when the kernel has known its files, or 0. */
	uint64_t known_since;
	/* NULL, or what it replaced when the library was loaded again. A stack may still refer to that. */
	struct runtime *predecessor;
};

/* One of the walker's frames in the sample at hand. */
struct walked_frame {
	struct walked_function *function;
	/* The function of the ENTRY_DETAIL that follows it, or NULL. It has not been examined. */
	struct walked_function *detail;
	/* These three start as the entry's. TIER_UNKNOWN stands for the function's own tier. */
	uint32_t offset;
	enum code_tier tier;
	uint16_t flags;
	/* Whatever else its info depends on. It starts as 0. */
	uint64_t variant;
	/* For the innermost frame, the walker's LEAF_CODE_BYTES if it sent any; else NULL. */
	const uint8_t *leaf_code;
	/* For the innermost frame of a run, the innermost native frame that the run replaces; else NULL. */
	const struct user_frame *native;
};

/* What a native frame has to do with the runtime's own frames. */
enum native_role {
	ROLE_NONE,
	/* It runs a run, which replaces it. */
	ROLE_INTERPRETER,
	/* A run also replaces all such frames just below its own: compiled code, or an inner loop. */
	ROLE_INNER_PART,
	/* And one such frame just above its own, which a perf map names after the same function. */
	ROLE_TRAMPOLINE,
};

struct placed_list;

enum placement {
	PLACED_ALL,
	/* Some of the runtime's native frames have no functions. */
	PLACED_SOME,
	/* The functions do not fit the native stack, which is left as it was. */
	PLACED_NONE,
};

struct walked_class {
	/* The sizes of its own build and state. 0 if it adds nothing to the common ones. */
	size_t build_size, process_size;
	/*
	 * Returns NULL, or static sentences that say why the frames of this file's runtime cannot be read and
	 * what to do. It should set @build->interpreter even then.
	 */
	const char *(*read_build)(struct walked_build *build, const struct binary *binary);
	/* Called once for each function, when a stack first has it. It calls walked_function_name(). */
	enum function_verdict (*examine)(struct walked_process *process, struct walked_function *function);

	/* The rest are optional. This returns 0 unless the line is certain. Results are cached. */
	uint32_t (*line_of)(struct walked_process *process, const struct walked_frame *frame);
	/* Takes the place of line_of(), for bytecodes or inlined functions. See walked_info_create(). */
	struct frame_info *(*create_info)(struct walked_process *process, const struct walked_frame *frame);
	/* Called for each frame of each sample, before the cache is asked. It may change all of @frame. */
	void (*refine)(struct walked_process *process, struct walked_frame *frame);

	/* By default a frame is ROLE_INTERPRETER if walked_is_interpreter(), and else ROLE_NONE. */
	enum native_role (*role_of)(const struct walked_process *process, const struct user_stack *native,
				    size_t index);
	/* For a runtime whose frames are not runs. It takes the place of placement_place(). */
	enum placement (*place)(struct walked_process *process, const struct walker_stack *stack,
				struct user_stack *frames);
	/*
	 * With ENTRY_COUNTED_ANCHOR: a whole stack may have one run more or fewer than it has frames of the
	 * interpreter, and that can only be the innermost, which is being entered or left.
	 */
	bool leaf_may_differ;
	/* Called before runs are placed. It may take entries out of @list, and returns false to give up. */
	bool (*align)(const struct walked_process *process, struct placed_list *list,
		      const struct user_stack *native);

	/* Static sentences for a tick with no frames, and for one with fewer runs than it should have. */
	const char *if_unreadable, *if_incomplete;
	/* More exact ones, by the number that the walker gave to fail_walk(). */
	const char *const *failures;
	size_t failure_count;

	/* These free what the class has put in its own members, and in a function's @own. */
	void (*clear_build)(struct walked_build *build);
	void (*clear_process)(struct walked_process *process);
	GDestroyNotify free_own;
};

static inline const struct walked_class *walked_class_of(const struct walked_process *process)
{
	return process->runtime.class->walked;
}

static inline bool walked_range_holds(const struct walked_process *process, struct code_range range,
				      uint64_t address)
{
	return address - process->bias - range.start < range.size;
}

/* Whether @frame is in one of the build's @interpreter ranges. */
bool walked_is_interpreter(const struct walked_process *process, const struct user_frame *frame);

/* The record of WALKER_STACK for the sample at hand, or NULL if the walker sent none. */
const struct sample *walked_record(const struct walked_process *process);

/* Reads the process's memory as it is now, which is some milliseconds after the sample. */
bool walked_fetch(const struct walked_process *process, uint64_t address, void *buffer, size_t size);

/* Counts the decoding of @bytes as work, of which a process may ask only so much. */
static inline void walked_charge(const struct walked_process *process, size_t bytes)
{
	*process->code->reads += bytes / 64;
}

/*
 * An info for @frame, with its function, tier and offset. Its last line is the function's own, and has its
 * file. The lines before that are for @inlined functions, from the innermost outwards.
 */
struct frame_info *walked_info_create(const struct walked_frame *frame, size_t inlined);

/* Placing gives up once *code->reads has passed what this returned at its start. */
static inline uint64_t walked_most_reads(const struct walked_process *process)
{
	return *process->code->reads + BURST_OF_WORK / WORK_PER_CODE_READ;
}

/* For placing. This fills in @frame, for the function's entry at @index. */
enum function_verdict walked_find_frame(struct walked_process *process, const struct walker_stack *stack,
					size_t index, struct walked_frame *frame);

/* For placing. Returns a new reference. */
struct frame_info *walked_frame_info(struct walked_process *process, struct walked_frame *frame);

/* For runtime.c. The build is a GRcBox, of which a process takes a reference. */
struct walked_build *walked_build_read(const struct walked_class *class, const struct binary *binary);
void walked_build_unref(struct walked_build *build);
void walked_build_configure(const struct walked_build *build, uint64_t bias,
			    struct runtime_settings *settings);
struct runtime *walked_create(struct walked_build *build, uint64_t bias);
void walked_destroy(struct runtime *runtime);
void walked_configure(const struct runtime *runtime, struct process_info *info);
void walked_on_record(struct runtime *runtime, const struct process_code *code, const struct sample *record);
void walked_finish(struct runtime *runtime, const struct process_code *code, struct user_stack *frames);
