#include "read/analysis/call_paths.h"

void call_path(struct symbol_index *symbol_index, const struct tally_entry *entry, GArray *path)
{
	size_t depth;
	const uint32_t *frames = symbol_index_stack(symbol_index, entry->stack, &depth);
	size_t roots = entry->stop != STOP_ROOT;

	g_array_set_size(path, roots + depth);
	g_array_index(path, uint32_t, 0) = TRUNCATED_SYMBOL;
	for (size_t i = 0; i < depth; i++)
		g_array_index(path, uint32_t, roots + i) = frames[depth - 1 - i];
}

struct callable callable_of(const struct profile *profile, const struct symbol_index *symbol_index,
			    uint32_t symbol)
{
	if (symbol == TRUNCATED_SYMBOL)
		return (struct callable){ "[truncated]", "", false, 0 };

	struct symbol found = symbol_index_symbol(symbol_index, symbol);

	return (struct callable){ found.name,
				  name_or_unknown(profile, profile_library(profile, found.library)->name),
				  found.inlined, found.start };
}

bool callable_equal(const struct callable *a, const struct callable *b)
{
	return g_str_equal(a->name, b->name) && g_str_equal(a->library, b->library) &&
	       a->inlined == b->inlined && a->start == b->start;
}
