/*
 * Shares out the CPU time of the thread that names ticks. Each owner's files may use a burst of it, and from
 * then on half of the time that passes, so that nobody's can hold up all other ticks.
 */
#pragma once

#include "symbols/dwarf/debug_search.h"

struct allowances;

/* The time that @search takes to list the user's own folders is charged to nobody. */
struct allowances *allowances_create(uint64_t burst_ns, const struct debug_search *search);
void allowances_destroy(struct allowances *allowances);

/* A stretch of work on one file. */
struct turn {
	struct allowances *allowances;
	uint64_t owner;
	uint64_t began_ns;
};

/* False if @binary's owner has no time left, and there is then no turn to end. NULL sets no limit. */
bool turn_begin(struct turn *turn, struct allowances *allowances, const struct binary *binary);
void turn_end(const struct turn *turn);
