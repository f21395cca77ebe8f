/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds the running greenlet and its parents, in greenlet 2 and 3.
 *
 * Greenlets are coroutines that take turns on one native stack. Each has its own chain of Python frames. The
 * stack above the running one holds whatever the others have left there, so it does not show the callers.
 *
 * A thread-local variable leads to the thread's main and current greenlets. Each of those is a Python object
 * that points to a C++ object, whose fields differ between releases. It is a row of words: a vtable; from 3.1
 * the Python object; the saved exception and arguments; the state of the stack; the context and the top
 * frame; more of the interpreter's state; and then the main greenlet, a callable that is cleared at the
 * start, and the parent.
 */
#pragma once

#include "runtime/common/thread_local.h"
#include "runtime/python/objects.h"

#define GREENLET_BYTES 256
/* From the end of a Python object's head. */
#define GREENLET_IMPLEMENTATION 16
/* From the state of the stack. */
#define GREENLET_STACK_START 0
#define GREENLET_STACK_STOP 8
#define GREENLET_TOP_FRAME 48
#define MOST_WORDS_TO_MAIN 16

struct greenlet {
	/* It has started and has not ended. */
	bool is_active;
	/* The upper end of its part of the native stack. */
	uint64_t stack_stop;
	/* A frame object; 0 while it runs. */
	uint64_t top_frame;
	/* 0 for the main greenlet. */
	uint64_t parent;
};

struct thread_greenlets {
	uint64_t main, current;
};

/* Returns false if the thread has used no greenlet. Until then the variable is 0 or 1. */
static __always_inline bool find_greenlets(struct walk *walk, const struct python_layout *layout,
					   struct thread_greenlets *found)
{
	uint64_t variable = thread_local_address(walk, &layout->greenlets);
	uint64_t state = variable ? read_pointer(variable) : 0;

	return state > 1 && walker_read(found, state, sizeof(*found));
}

static __always_inline bool read_greenlet(struct walk *walk, const struct python_layout *layout,
					  uint64_t object, uint64_t main, struct greenlet *greenlet)
{
	const uint8_t *bytes = walk->scratch;
	uint64_t address = read_pointer(object + layout->object_size + GREENLET_IMPLEMENTATION);

	if (!walker_read(walk->scratch, address, GREENLET_BYTES))
		return false;

	uint8_t stack = layout->greenlet_stack + (python_word(bytes, 8) == object ? 8 : 0);

	greenlet->is_active = python_word(bytes, stack + GREENLET_STACK_START) != 0;
	greenlet->stack_stop = python_word(bytes, stack + GREENLET_STACK_STOP);
	greenlet->top_frame = python_word(bytes, stack + GREENLET_TOP_FRAME);
	greenlet->parent = 0;
	if (object == main)
		return greenlet->stack_stop == UINT64_MAX;
	for (int i = 1; i <= MOST_WORDS_TO_MAIN; i++) {
		uint8_t at = stack + GREENLET_TOP_FRAME + 8 * i;

		if (python_word(bytes, at) == main) {
			greenlet->parent = python_word(bytes, at + 16);
			break;
		}
	}
	return greenlet->parent != 0;
}
