/*
 * Puts the functions that V8's walker has found in the place of their native frames.
 *
 * Each JavaScript function has a native frame of its own, so the two lists are matched by where each frame's
 * record is. What the walker read there is then that very frame's, however it came to look there, and
 * whatever else it reports is ignored.
 */
#pragma once

#include "collect/runtime/common/walked.h"

enum placement v8_place(struct walked_process *process, const struct walker_stack *stack,
			struct user_stack *frames);

/* For the common code, which counts a tick that has any of V8's own frames as one that ran JavaScript. */
enum native_role v8_role_of(const struct walked_process *process, const struct user_stack *native,
			    size_t index);
