/* A stack copy, as the shared unwind step reads it. */
#pragma once

#include <string.h>

#include "sample.h"

struct stack_memory {
	const struct stack_copy *copy;
	/* The further copies of a tall stack, in address order. */
	const struct stack_copy *const *outer;
	size_t outer_count;
	/* A read fell outside the copy. */
	bool ran_out;
};

static inline bool stack_read_block(struct stack_memory *stack, uint64_t address, void *buffer, uint32_t size)
{
	const struct stack_copy *copy = stack->copy;

	for (size_t i = 0; i < stack->outer_count && address >= stack->outer[i]->start; i++)
		copy = stack->outer[i];

	uint64_t offset = address - copy->start;
	uint64_t first_page = copy->start / STACK_PAGE_BYTES;

	if (offset >= copy->size || size > copy->size - offset) {
		stack->ran_out = true;
		return false;
	}
	for (uint64_t page = address / STACK_PAGE_BYTES; page <= (address + size - 1) / STACK_PAGE_BYTES;
	     page++)
		if (copy->missing_pages >> (page - first_page) & 1)
			return false;
	memcpy(buffer, copy->bytes + offset, size);
	return true;
}

static inline bool stack_read(struct stack_memory *stack, uint64_t address, uint64_t *word)
{
	return stack_read_block(stack, address, word, sizeof(*word));
}

#include "unwind_step.h"
