/*
 * The hints about single processes. A flaw is a way in which a tick falls short: it has no name, its stack is
 * truncated, or its runtime's frames are missing. Each hint gives a process's flaws with their chief cause.
 */
#pragma once

#include "profile/tally.h"

enum hint_detail {
	HINTS_BRIEF, /* as the next, but a long hint has only its worst flaw */
	HINTS_WORST, /* the worst few processes get theirs, and one more line counts the others */
	HINTS_ALL,
};

/* A brief hint has at most this many bytes, and so fits two lines of a first screen. */
#define BRIEF_HINT_BYTES 220
/* It ends a brief hint that says less than the whole one. */
#define MORE_IN_HINTS " `report --hints` says more."

/* Adds a line for each process that has a flaw in over 1% of its ticks, the worst first. */
void process_hints_add(GPtrArray *hints, const struct profile *profile, const struct tally *tally,
		       enum hint_detail detail);
