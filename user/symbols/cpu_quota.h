/*
 * Shares out the CPU time of the thread that names ticks, so that one user's slow files cannot hold up the
 * ticks of all others. A file's owner is as in struct binary. Each owner's files may use a burst of CPU
 * time, and from then on half of the time that passes.
 */
#pragma once

#include "symbols/dwarf/debug_search.h"

struct cpu_quota;

/* The time that @search takes to list the user's own folders is charged to nobody. */
struct cpu_quota *cpu_quota_create(uint64_t burst_ns, const struct debug_search *search);
void cpu_quota_destroy(struct cpu_quota *quota);

/* A stretch of work on one file, which is charged to its owner. */
struct cpu_charge {
	struct cpu_quota *quota;
	uint64_t owner;
	uint64_t began_ns;
};

/* False if @binary's owner has no time left, and the charge has not begun. A NULL @quota sets no limit. */
bool cpu_charge_begin(struct cpu_charge *charge, struct cpu_quota *quota, const struct binary *binary);
void cpu_charge_end(const struct cpu_charge *charge);
