/*
 * Shares out the CPU time of the thread that names ticks. Each owner's files may use a burst of it, and from
 * then on half of the time that passes, so that nobody's can hold up all other ticks.
 */
#pragma once

#include "symbols/dwarf/debug_search.h"

struct cpu_quota;

/* The time that @search takes to list the user's own folders is charged to nobody. */
struct cpu_quota *cpu_quota_create(uint64_t burst_ns, const struct debug_search *search);
void cpu_quota_destroy(struct cpu_quota *quota);

/* A stretch of work on one file. */
struct cpu_charge {
	struct cpu_quota *quota;
	uint64_t owner;
	uint64_t began_ns;
};

/* False if @binary's owner has no time left, and there is then no turn to end. NULL sets no limit. */
bool cpu_charge_begin(struct cpu_charge *charge, struct cpu_quota *quota, const struct binary *binary);
void cpu_charge_end(const struct cpu_charge *charge);
