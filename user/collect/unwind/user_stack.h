/* A tick's user frames, once they have been checked. */
#pragma once

#include "collect/process/address_space.h"
#include "stop_reason.h"

struct user_frame {
	uint64_t address;
	/* With its file opened. NULL for an unmapped leaf, for frames that were skipped, and for those of a
	 * runtime that are not on the stack. */
	const struct mapping *mapping;
	/* 0 if it is not known, as where the kernel took the step. */
	uint64_t sp;
	/* NULL, or what its runtime calls it. The frame holds a reference. */
	struct frame_info *info;
};

struct user_stack {
	/* From the leaf outwards. GArray's appends would be a tenth of a tick's cost. */
	struct user_frame *frames;
	size_t count, capacity;
	enum stop_reason stop;
	/* A runtime's own functions were running, and are not among the frames. */
	bool lacks_runtime_frames;
	/* NULL, or static sentences that explain that, or why the stack stops. */
	const char *advice;
};

void user_stack_init(struct user_stack *stack);
void user_stack_deinit(struct user_stack *stack);

/* Keeps the innermost @count frames. */
void user_stack_cut(struct user_stack *stack, size_t count);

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
