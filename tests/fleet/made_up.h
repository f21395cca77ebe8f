/* Windows of a minute, with all that a store must keep. Equal descriptions give equal files. */
#pragma once

#include "live/support/harness.h"
#include "profile/format/writer.h"

/* 2025-03-01T03:00:00Z */
#define MADE_UP_START_S 1740798000

/* The name of one process, and part of those of functions, threads, cgroups and libraries. */
#define HOSTILE "x'); DROP TABLE windows; -- \\ `\"%s{a:b}\t\xc3\xa9\xff"

struct made_up {
	const char *host;
	const char *labels; /* as a run has them */
	uint64_t start_s;
	uint32_t samples;     /* of the clock. Those of a shorter one are the first of a longer one's */
	uint32_t hz;          /* 0 means 19 */
	uint32_t hot_percent; /* of the samples, in a function "regressed" */
	bool has_faults;      /* as a second event */
	bool is_wall;         /* its clock, whose ticks then have states and wakers */
	bool is_cut;
};

/* Returns @path. */
const char *make_up(const char *path, struct made_up window);

/* Writes an array of struct profile_sample. */
void save_recording(const char *path, const struct profile *profile, const GArray *samples, bool complete);
