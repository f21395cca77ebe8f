/* A tick's user frames, once they have been checked. */
#pragma once

#include "collect/process/address_space.h"
#include "profile/frame_info.h"
#include "stop_reason.h"

struct user_frame {
	uint64_t address;
	/* Its file has been opened. It is NULL for an unmapped leaf, for a gap where frames were skipped, and
	 * for a runtime's frame that is not on the native stack. */
	const struct mapping *mapping;
	/*
	 * 0 if it is not known, as where the kernel took the step. On arm64, after a step by the frame
	 * pointer, it is only where the callee's record ends.
	 */
	uint64_t sp;
	/* NULL, or what its runtime says of it. The frame holds a reference. */
	struct frame_info *info;
};

/* One that is all zeros is empty. */
struct user_stack {
	/* From the leaf outwards. GArray's appends would be a tenth of a tick's cost. */
	struct user_frame *frames;
	size_t count, capacity;
	enum stop_reason stop;
	/* A runtime's own functions were running, and are not among the frames. */
	bool lacks_runtime_frames;
	/* NULL, or static sentences that say why those are missing, or why the stack stops. */
	const char *advice;
	/* NULL, or the name that a runtime has for the thread. It lasts until the next sample. */
	GRefString *thread_name;
};

/* A new outermost frame, to be filled in. */
static inline struct user_frame *user_stack_add(struct user_stack *stack)
{
	if (stack->count == stack->capacity) {
		stack->capacity = 2 * stack->capacity + 32;
		stack->frames = g_renew(struct user_frame, stack->frames, stack->capacity);
	}
	return &stack->frames[stack->count++];
}

static inline struct user_frame *user_stack_at(const struct user_stack *stack, size_t index)
{
	return &stack->frames[index];
}

static inline struct user_frame *user_stack_last(const struct user_stack *stack)
{
	return user_stack_at(stack, stack->count - 1);
}

/* Keeps the innermost @count frames. */
static inline void user_stack_cut(struct user_stack *stack, size_t count)
{
	for (; stack->count > count; stack->count--)
		g_clear_pointer(&user_stack_last(stack)->info, frame_info_unref);
}

/* Leaves all else of both as it is. */
static inline void user_stack_swap_frames(struct user_stack *a, struct user_stack *b)
{
	struct user_stack old = *a;

	a->frames = b->frames;
	a->count = b->count;
	a->capacity = b->capacity;
	b->frames = old.frames;
	b->count = old.count;
	b->capacity = old.capacity;
}

static inline void user_stack_deinit(struct user_stack *stack)
{
	user_stack_cut(stack, 0);
	g_free(stack->frames);
}
