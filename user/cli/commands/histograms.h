/* `report --by line`, `opcode` and `opcode-pair`. */
#pragma once

#include "cli/options/debug.h"
#include "read/analysis/annotate/histogram.h"
#include "read/query/reading.h"

typedef void histogram_renderer(GString *out, const struct histogram *histogram,
				const struct table_style *style);

/* Prints the table of a loaded @reading, and says what would shrink a large [unknown]. */
void print_histogram(const struct reading *reading, const struct debug_options *debug, enum histogram_key key,
		     histogram_renderer *render, const struct table_style *style);
