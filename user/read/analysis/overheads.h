/*
 * Work that a runtime or the kernel does on a program's behalf. It is spread over many functions, often in
 * other threads or processes, so no row of a table and no call path shows how much it is.
 */
#pragma once

#include "profile/tally.h"

enum overhead {
	OVERHEAD_NONE,
	OVERHEAD_GARBAGE,
	OVERHEAD_COMPILER,
	OVERHEAD_PROCESSES,
	OVERHEAD_COUNT
};

struct overheads {
	struct cost costs[OVERHEAD_COUNT];
};

/* "garbage collection" */
const char *overhead_name(enum overhead overhead);

/* A sample counts for the outermost frame of its stack that marks one. @tally holds one event. */
struct overheads overheads_sum(const struct profile *profile, const struct tally *tally);
