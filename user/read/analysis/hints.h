/* Advice on what a profile lacks: the flaws of each process, and what the runs noted or lost. */
#pragma once

#include "profile/tally.h"

/* Lines that say what the ticks lack, why, and what would fix it. They are not yet escaped. */
GPtrArray *hints_find(const struct profile *profile, const struct tally *tally);

/* The same, with a line for every process that has something missing, however many there are. */
GPtrArray *hints_find_all(const struct profile *profile, const struct tally *tally);

/* For a terminal: at most three short, escaped lines, the most urgent first. They point to the rest. */
GPtrArray *hints_find_brief(const struct profile *profile, const struct tally *tally);
