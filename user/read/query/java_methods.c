#include "read/query/java_methods.h"

#include "base/table.h"

GArray *java_first_lines(const struct profile *profile, struct symbol_index *symbols)
{
	GArray *first_lines = g_array_new(FALSE, TRUE, sizeof(profile_id));

	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		const struct profile_location *location = profile_location(profile, id);

		if (!location->line ||
		    symbol_index_class(symbols, symbol_index_function(symbols, location->function))
				    .language != LANGUAGE_JAVA)
			continue;
		for (profile_id at = location->line; at; at = profile_line(profile, at)->caller) {
			const struct profile_line *line = profile_line(profile, at);
			profile_id *first = array_slot(
				first_lines, symbol_index_innermost(symbols, location->function, at),
				sizeof(*first));

			if (line->file && line->number &&
			    (!*first || line->number < profile_line(profile, *first)->number))
				*first = at;
		}
	}
	return first_lines;
}
