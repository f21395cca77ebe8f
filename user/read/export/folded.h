#pragma once

#include "profile/tally.h"
#include "read/query/symbol_index.h"

/* Appends one "comm;root;...;leaf TICKS" line for each distinct stack of names, in byte order. Where rates
 * differ, TICKS are those that the highest would have given. */
void folded_append(GString *out, const struct profile *profile, const struct tally *tally,
		   struct naming naming);
