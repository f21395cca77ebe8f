/*
 * Gives V8's frames their tiers, lines and inlined functions.
 *
 * Those come from tables that are too large to copy at the tick, so they are read some milliseconds later.
 * By then the collector may have moved or freed them, and put others in their place. What is read is
 * therefore believed only if it belongs to the function that the walker saw, and if its machine code has the
 * bytes that the walker saw at the frame's address. Those bytes are the frame's witness.
 */
#pragma once

#include "collect/runtime/common/walked.h"

/* Call it when @function is examined. Returns where it begins in its script, or zeros. */
struct source_start v8_lines_examine(struct walked_process *common, struct walked_function *function);

/* These are members of V8's struct walked_class. */
void v8_lines_refine(struct walked_process *common, struct walked_frame *frame);
struct frame_info *v8_lines_create_info(struct walked_process *common, const struct walked_frame *frame);
void v8_lines_free_own(void *own);
