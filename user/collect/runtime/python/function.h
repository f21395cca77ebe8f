/* Makes names, lines and bytecodes of the pieces that the walker copied of a code object. */
#pragma once

#include "collect/runtime/python/process.h"

/* These are described in struct walked_class. */
enum function_verdict python_examine(struct walked_process *process, struct walked_function *function);
void python_refine(struct walked_process *process, struct walked_frame *frame);
struct frame_info *python_create_info(struct walked_process *process, const struct walked_frame *frame);
