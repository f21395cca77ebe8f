/*
 * Advice on what a profile lacks. A flaw is a way in which a tick falls short: it has no name, its stack is
 * truncated, or its runtime's frames are missing. Hints give each process's flaws with their chief cause, and
 * then what the runs noted or lost.
 */
#pragma once

#include "profile/tally.h"

/* Lines that say what the ticks lack, why, and what would fix it. They are not yet escaped. */
GPtrArray *hints_find(const struct profile *profile, const struct tally *tally);

/* The same, with a line for every process that has something missing, however many there are. */
GPtrArray *hints_find_all(const struct profile *profile, const struct tally *tally);
