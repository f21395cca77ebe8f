/*
 * The interface to a language runtime whose own functions are named by reading its memory. A reader never
 * signals, stops, attaches to or writes to a process. All that it reads is untrusted, and may have changed
 * since the tick: where it cannot be sure, it gives no frame. Capture thread only.
 *
 * To add a runtime, define a struct runtime_class in a folder of its own, and list it in readers.c.
 */
#pragma once

#include "collect/runtime/common/frame_info.h"
#include "collect/unwind/process_code.h"
#include "collect/unwind/stack_memory.h"
#include "collect/unwind/user_stack.h"

/* The first member of a runtime's own state for one process. */
struct runtime {
	const struct runtime_class *class;
	/* It has what it needs to step over generated code, so the kernel must send that code's stacks. */
	bool steps;
	struct runtime *next;
};

/* The result of a step that leaves the frame to the unwinder, with nothing changed. */
#define STEP_DECLINED (-2)

/* Each call is about the process, thread and time in @code. Only the first three members are required. */
struct runtime_class {
	/* A symbol that only this runtime's file exports. */
	const char *symbol;
	/* @bias leads from the ELF addresses of @binary to the process's. */
	struct runtime *(*create)(const struct process_code *code, const struct binary *binary,
				  uint64_t bias);
	void (*destroy)(struct runtime *runtime);

	/*
	 * Like unwind_step(), for the last frame of @frames, which is in generated code. It may give that
	 * frame a place.
	 */
	int (*step)(struct runtime *runtime, const struct process_code *code, struct user_stack *frames,
		    struct registers *registers, struct stack_memory *stack);

	/* Tells the kernel what to read at each tick, besides the stack. Set space.stale_in_kernel to be
	 * asked again. */
	void (*configure)(const struct runtime *runtime, struct process_info *process);
	/* Takes a record of SAMPLE_IS_RUNTIME_DATA. Those come just ahead of their tick. */
	void (*on_record)(struct runtime *runtime, const struct process_code *code,
			  const struct sample *record);

	/* The last word on a tick's frames, once the walk has ended. */
	void (*finish)(struct runtime *runtime, const struct process_code *code, struct user_stack *frames);
};

extern const struct runtime_class python_runtime;
extern const struct runtime_class hotspot_runtime;

/* Notes that a stack went through @mapping, whose file may be a runtime, or whose code may be from one. */
void runtimes_on_mapping(const struct process_code *code, const struct mapping *mapping);
void runtimes_destroy(struct process *process);

/* Whether any of them steps over generated code. */
bool runtimes_step_here(const struct process *process);

/* As in struct runtime_class. */
int runtimes_step(const struct process_code *code, struct user_stack *frames, struct registers *registers,
		  struct stack_memory *stack);
void runtimes_configure(const struct process *process, struct process_info *taught);
void runtimes_on_record(const struct process_code *code, const struct sample *record);
void runtimes_finish(const struct process_code *code, struct user_stack *frames);

/* What leads from the ELF addresses of the file of @mapping, which must be open, to the process's. */
bool mapping_find_bias(const struct mapping *mapping, uint64_t *bias);
