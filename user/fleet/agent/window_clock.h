/*
 * Gives windows their start and their length by the wall clock, which may be set forward or back at any time.
 * No two windows may get the same start: the folder names them by it, and backends tell them apart by it.
 */
#pragma once

#include "fleet/agent/spool.h"

struct window_clock {
	uint64_t window_ns;
	/* From the monotonic clock to the wall clock, modulo 2^64. */
	uint64_t offset;
	/* The starts that were given out, as a range for each setting of the clock. */
	GArray *ranges;
};

struct window_time {
	uint64_t start_ns; /* since the Unix epoch, in whole milliseconds */
	uint64_t length_ns;
};

void window_clock_init(struct window_clock *clock, uint64_t window_ns);
void window_clock_deinit(struct window_clock *clock);

/* For the window that opens at @start on the monotonic clock. It avoids the starts that @folder has. */
struct window_time window_clock_next(struct window_clock *clock, uint64_t start, const struct folder *folder,
				     struct spool *spool);
