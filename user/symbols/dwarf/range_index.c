#include "symbols/dwarf/range_index.h"

#include "base/search.h"

GArray *range_index_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct indexed_range));
}

void range_index_add(GArray *index, uint64_t start, uint64_t end, uint32_t owner)
{
	g_array_append_vals(index, &(struct indexed_range){ .start = start, .end = end, .owner = owner }, 1);
}

static int compare_starts(const void *left, const void *right)
{
	const struct indexed_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void range_index_sort(GArray *index)
{
	uint64_t reach = 0;

	g_array_sort(index, compare_starts);
	for (size_t i = 0; i < index->len; i++) {
		struct indexed_range *range = &g_array_index(index, struct indexed_range, i);

		range->reach = reach = MAX(reach, range->end);
	}
}

const struct indexed_range *range_index_next_in(const GArray *index, uint64_t start, uint64_t end,
						const struct indexed_range *previous)
{
	const struct indexed_range *all = (const struct indexed_range *)index->data;
	size_t next = previous ? (size_t)(previous - all) + 1 : COUNT_UP_TO(all, index->len, reach, start);

	for (; next < index->len && all[next].start < end; next++)
		if (start < all[next].end)
			return &all[next];
	return NULL;
}
