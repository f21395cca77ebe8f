/* Steps over generated code by the rule that its runtime gives for all of it. See fixed_frame.h. */
#pragma once

#include "collect/unwind/runtime_hooks.h"

/*
 * Like unwind_step(), for a frame of the process at hand. A return address that is new is noted for upload.
 * Returns STEP_DECLINED if no size of @frame leads to one.
 */
int fixed_frame_step(const struct process_code *code, const struct fixed_frame *frame,
		     struct registers *registers, struct stack_memory *stack);
