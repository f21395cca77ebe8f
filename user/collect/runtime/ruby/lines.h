/*
 * Ruby's line tables. An iseq has an entry, with a line, for each instruction at which something changes. Its
 * index is a bit vector over the positions in the code, with a bit for each entry. So the entry for a
 * position is given by the rank there: the number of bits up to and including it.
 */
#pragma once

#include "base/cursor.h"

/* The line at @position, in words from the start of the code; or 0 if the tables do not have one. */
uint32_t ruby_line_at(struct cursor entries, struct cursor index, uint32_t position);
