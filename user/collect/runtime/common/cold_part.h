/*
 * A compiler may move a function's rarely run code elsewhere in the file. That cold part runs in the
 * function's frame, and has no symbol once the file is stripped.
 */
#pragma once

#include "collect/runtime/common/walked.h"

/* Finds it by the jumps from @function into it, so it suits large functions. Empty if there is none. */
struct code_range cold_part_of(const struct binary *binary, struct code_range function);
