/* Address ranges that may overlap, each with the number of whatever owns it, searched by address. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct indexed_range {
	uint64_t start;
	uint64_t end;
	uint64_t reach; /* the highest end of this range and those before it */
	uint32_t owner;
};

/* An index is a GArray of struct indexed_range. Add all ranges, sort them once, and then search. */
GArray *range_index_create(void);
void range_index_add(GArray *index, uint64_t start, uint64_t end, uint32_t owner);
void range_index_sort(GArray *index);

/* The range after @previous, which is NULL at first, that overlaps [start, end). NULL after the last. */
const struct indexed_range *range_index_next_in(const GArray *index, uint64_t start, uint64_t end,
						const struct indexed_range *previous);

static inline const struct indexed_range *range_index_next(const GArray *index, uint64_t address,
							   const struct indexed_range *previous)
{
	return range_index_next_in(index, address, address + 1, previous);
}

#define EACH_RANGE_AT(range, index, address)                                                                 \
	for (const struct indexed_range *(range) = NULL; ((range) = range_index_next(index, address, range));)
