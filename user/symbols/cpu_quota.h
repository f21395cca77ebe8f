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

/*
 * The work between these calls is charged to the owner of @binary. They do not nest. If that owner has no
 * time left, the first returns false and the second is not called. A NULL @quota sets no limit.
 */
bool cpu_quota_begin(struct cpu_quota *quota, const struct binary *binary);
void cpu_quota_end(struct cpu_quota *quota);
