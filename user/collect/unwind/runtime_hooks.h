/*
 * What unwinding asks of the language runtimes in a process. runtime/ implements it. Each call is about the
 * process, thread and time in @code.
 */
#pragma once

#include "collect/unwind/process_code.h"
#include "collect/unwind/stack_memory.h"
#include "collect/unwind/user_stack.h"

/* The result of a step that leaves the frame to the unwinder, with nothing changed. */
#define STEP_DECLINED (-2)

struct runtime_hooks {
	/*
	 * Brings the process's generator up to date with its mappings. A search opens files, so it is made
	 * only for a process that shows signs of having one. It is cheap if no mapping has been added.
	 */
	void (*find_generator)(const struct process_code *code);
	/* A stack has led through @mapping, which may be a runtime's file or its generated code. */
	void (*on_mapping)(const struct process_code *code, const struct mapping *mapping);

	/*
	 * Whether a runtime wants to step over the frames in @mapping, which may be of a file or of generated
	 * code. The kernel then leaves those frames to user space, and sends a copy of the stack.
	 */
	bool (*claims)(const struct process *process, const struct mapping *mapping);
	/*
	 * Like unwind_step(), for the last of @frames, if that is in a mapping that is claimed. It may give
	 * the frame its info, and it may return STEP_DECLINED.
	 */
	int (*step)(const struct process_code *code, struct user_stack *frames, struct registers *registers,
		    struct stack_memory *stack);
	/*
	 * Whether @mapping is generated code for which a runtime has one rule, which then goes in @frame (see
	 * fixed_frame.h). All such mappings of a process must have the same. It is asked at each step in a
	 * stack copy, so it must be cheap.
	 */
	bool (*fixed_frame)(const struct process_code *code, const struct mapping *mapping,
			    struct fixed_frame *frame);

	/* The mappings are about to be uploaded. After that a runtime's file may pass without a stack copy.
	 */
	void (*before_upload)(const struct process_code *code);
	/* Tells the kernel what to read at each tick, besides the stack. */
	void (*configure)(const struct process *process, struct process_info *info);
	/* Takes a record of SAMPLE_IS_RUNTIME_DATA. Those come just ahead of their tick. */
	void (*on_record)(const struct process_code *code, const struct sample *record);
	/* May name, add or explain frames, once the walk has ended. */
	void (*finish)(const struct process_code *code, struct user_stack *frames);
};
