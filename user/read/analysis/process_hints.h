#pragma once

#include "profile/tally.h"

/* Fewer affected ticks than this are no pattern. */
#define LEAST_AFFECTED 5

/*
 * Adds a line for each process with over 1% of its ticks unnamed, truncated or without its runtime's frames.
 * Unless @all are wanted, the worst few get theirs, and one more line counts the others.
 */
void process_hints_add(GPtrArray *hints, const struct profile *profile, const struct tally *tally, bool all);
