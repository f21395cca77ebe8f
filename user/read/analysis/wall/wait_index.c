#include "read/analysis/wall/wait_index.h"

struct wait_index *wait_index_create(const struct profile *profile, const struct tally *tally,
				     struct naming naming)
{
	struct wait_index *index = g_new(struct wait_index, 1);
	size_t count;

	/* Only native frames tell one kind of wait from another. */
	index->symbols = symbol_index_create(
		profile, (struct naming){ .no_inline = naming.no_inline, .full_names = naming.full_names });
	index->waits = waits_create(profile, index->symbols);
	index->wakers = wakers_create(profile, index->symbols, index->waits);
	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		wakers_add(index->wakers, entry);
	return index;
}

void wait_index_destroy(struct wait_index *index)
{
	if (!index)
		return;
	wakers_destroy(index->wakers);
	waits_destroy(index->waits);
	symbol_index_destroy(index->symbols);
	g_free(index);
}
