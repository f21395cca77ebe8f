/* Pairs each symbol that symbol_index_location() gives with its line, for formats that keep both. */
#pragma once

#include "profile/profile.h"

/*
 * Returns the line of the next symbol outwards, and moves *@rest past it. *@rest starts as the location's
 * line. @is_inlined is false for the last symbol, which is the function as compiled.
 */
static inline const struct profile_line *next_symbols_line(const struct profile *profile, profile_id *rest,
							   bool is_inlined)
{
	const struct profile_line *line = profile_line(profile, *rest);

	while (line->caller && !(is_inlined && line->name))
		line = profile_line(profile, line->caller);
	*rest = line->caller;
	return line;
}
