/*
 * Divides the time that a query covers into slices of one length, and knows how much of each was recorded. A
 * slice is short enough to show a spike: there are a few hundred, but for up to two weeks none is longer than
 * a minute. A table by time also has intervals, one for each row, which are each a whole number of slices.
 */
#pragma once

#include "read/query/filter.h"

struct grid_request {
	bool has_intervals;
	uint64_t interval_ns; /* or 0 for one whose rows fit a screen */
	const char *event;    /* only the runs that have this event count; or NULL for all */
	bool is_by_clock;     /* even for one short run, since --since does not take offsets there */
	/* The source has only the sums of each run, so a run lies wholly in the slice that has its middle. */
	bool takes_runs_whole;
};

/* Times count from the Unix epoch. */
struct time_grid {
	struct span span; /* what was recorded and passes the filters. It is empty if there are no times */
	/* Times are by the clock, and slices start at round ones. Or else they are offsets from @zero_ns. */
	bool by_clock;
	uint64_t zero_ns;   /* the start of the earliest run */
	uint64_t origin_ns; /* the start of the first slice, which may be before the span */
	uint64_t slice_ns;
	uint32_t slices;
	uint32_t slices_an_interval; /* all of them, if no intervals were asked for */
	/* By slice: the time in which some run was recording, and the sum of all runs' time. */
	uint64_t *covered_ns;
	uint64_t *run_ns;
	uint64_t period_ns; /* the longest between two ticks */
	bool has_many_hosts;
};

/* @filter is for @runs. It fails if the interval cannot be had. */
bool time_grid_init(struct time_grid *grid, const struct profile *runs, const struct filter *filter,
		    struct grid_request request, GError **error);
/* One slice, for samples that have no times. */
struct time_grid time_grid_timeless(void);
void time_grid_deinit(struct time_grid *grid);

static inline uint64_t grid_slice_start(const struct time_grid *grid, uint32_t slice)
{
	unsigned __int128 start = grid->origin_ns + (unsigned __int128)slice * grid->slice_ns;

	return MIN(start, UINT64_MAX);
}

/* A time outside the grid gets the nearest slice. */
static inline uint32_t grid_slice_at(const struct time_grid *grid, uint64_t time)
{
	return MIN((MAX(time, grid->origin_ns) - grid->origin_ns) / grid->slice_ns, grid->slices - 1);
}

struct length_text {
	char text[32];
};

/* A length of time as --interval takes it, such as "500ms" or "1.5h". */
struct length_text length_text(uint64_t ns);
