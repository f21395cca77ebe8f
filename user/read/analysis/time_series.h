/*
 * One event of a timeline, as a load in each slice and as the functions behind it. A load is weight per
 * nanosecond that was recorded: for the CPU clock that is CPUs, and for the wall clock threads.
 *
 * Each tick counts for one function. That is the innermost of an interpreted or compiled-at-run-time language
 * if its stack has one, and otherwise the one that was running. For a wait it is the program's own function
 * that waited, since the innermost would always be the scheduler. Waits for work are left out of everything
 * but the counts of idle ticks.
 */
#pragma once

#include "read/query/timeline.h"

struct slice_range {
	uint32_t first;
	uint32_t end;
};

typedef struct time_series {
	const struct time_grid *grid;
	const struct event_tally *event;
	struct symbol_index *symbols;
	double *weights; /* by slice */

	/* The rest is private. */
	const struct timeline *timeline;
	struct share *shares;   /* in order of time */
	uint32_t *first_shares; /* by slice, and one more */
	GArray *sums;           /* scratch, by symbol */
} TimeSeries;

/* The arguments must outlive the result. */
struct time_series *time_series_create(const struct timeline *timeline, const struct events *events,
				       const struct event_tally *event, struct naming naming);
void time_series_destroy(struct time_series *series);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimeSeries, time_series_destroy)

uint64_t time_series_covered_ns(const struct time_series *series, struct slice_range range);

/* NaN if too little of the range was recorded, since one tick more or less would then make a peak. */
double time_series_load(const struct time_series *series, struct slice_range range);

/* Slices that were joined cannot be told apart here. Their ticks all count for the first of them. */
struct range_sums {
	struct cost all;
	struct cost idle;
	uint64_t state_weights[STATE_COUNT]; /* of what is not idle */
	uint32_t top;                        /* the symbol with the most weight, or 0 if there is none */
	struct cost top_cost;
};

struct range_sums time_series_sum(struct time_series *series, struct slice_range range);

struct riser {
	uint32_t symbol; /* or 0 */
	double load;
	double usual_load;
};

/* The function whose load in @range is furthest above its load in the rest of @around. */
struct riser time_series_find_riser(struct time_series *series, struct slice_range range,
				    struct slice_range around);
