/* Makes a Ruby function's name, file and lines from the pieces that the walker sent. */
#pragma once

#include "collect/runtime/ruby/build.h"

/* How sure it is that a frame's pc is just past the instruction that it is running. A frame's variant. */
enum ruby_pc {
	PC_IS_PAST,
	PC_IS_PAST_OR_AT,
	PC_IS_STALE,
};

enum function_verdict ruby_examine(struct walked_process *process, struct walked_function *function);
uint32_t ruby_line_of(struct walked_process *process, const struct walked_frame *frame);

/* Turns the offset of @frame from the lower half of its pc into a distance from the start of its code. */
void ruby_place_pc(struct walked_frame *frame, enum ruby_pc pc);
