/* Makes names, lines and bytecodes of the pieces that the walker copied of a code object. */
#pragma once

#include "collect/runtime/python/layout.h"

struct python_process {
	struct walked_process walked;
	/* Where PyCode_Type was last found to be, or 0. */
	uint64_t code_type;
};

/* These are described in struct walked_class. */
enum function_verdict python_examine(struct walked_process *process, struct walked_function *function);
void python_refine(struct walked_process *process, struct walked_frame *frame);
struct frame_info *python_create_info(struct walked_process *process, const struct walked_frame *frame);
