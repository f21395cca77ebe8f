/* Stacks as the call graphs see them. */
#pragma once

#include "profile/tally.h"
#include "read/query/symbol_index.h"

/* The root of every stack that did not reach its own. The symbol index gives no symbol this number. */
#define TRUNCATED_SYMBOL 0

/* Fills @path, of uint32_t, with the symbols of @entry's stack, outermost first. There is at least one. */
void call_path(struct symbol_index *symbol_index, const struct tally_entry *entry, GArray *path);

/* Strings are not yet escaped. */
struct callable {
	const char *name;
	const char *library; /* "" for [truncated] */
	bool inlined;
	uint64_t start; /* as in struct symbol */
};

struct callable callable_of(const struct profile *profile, const struct symbol_index *symbol_index,
			    uint32_t symbol);
bool callable_equal(const struct callable *a, const struct callable *b);
