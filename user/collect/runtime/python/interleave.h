/*
 * Merges a tick's Python frames into its native stack. One call of the native interpreter runs several Python
 * functions, which are a run, and they replace its frame. The walker ends each run with an anchor: an address
 * on the native stack, inside that frame.
 */
#pragma once

#include "collect/runtime/python/layout.h"
#include "collect/unwind/user_stack.h"

/* How many native frames of @stack are the interpreter's, and so stand for Python functions. */
size_t python_count_runs(const struct python_build *build, const struct user_stack *stack);

/*
 * @functions are frames from the innermost outwards: those with an info, each run of which is ended by an
 * anchor, which has only an sp. The last run has none if @is_cut. Returns false, with @stack as it was, if
 * they do not fit it.
 */
bool python_interleave(const struct python_build *build, struct user_stack *stack,
		       const struct user_stack *functions, bool is_cut);
