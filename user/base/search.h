/* A binary search that, unlike bsearch(), finds where a key would be. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline size_t count_up_to(const void *items, size_t count, size_t size, size_t offset, uint64_t key)
{
	size_t low = 0;

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size + offset) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How many of @count @items have a @member of at most @key. They are sorted by it, and it is a uint64_t. */
#define COUNT_UP_TO(items, count, member, key)                                                               \
	count_up_to(items, count, sizeof(*(items)), offsetof(__typeof__(*(items)), member), key)
