/*
 * Samples summed by stack and by slice of time (time_grid.h). Whenever those sums pass a limit on memory,
 * neighbouring slices that are alike are joined into stretches (stretches.h), and their stacks are summed
 * together. The load of each slice is still kept exactly.
 */
#pragma once

#include "base/table.h"
#include "read/query/events.h"
#include "read/query/stretches.h"

#define MOST_TIMELINE_CELLS 1000000

/* All the samples of a stretch that differ only in time, CPU and waker. */
struct timeline_cell {
	profile_id event;
	profile_id thread;
	profile_id stack;
	uint16_t stop;
	uint16_t state;
	uint64_t slice; /* the first of the stretch. Samples without times go into slice 0 */
	struct cost cost;
};

struct timeline {
	const struct profile *profile;
	struct time_grid grid;
	uint32_t *stretch_of; /* by slice: the first slice of its stretch */
	uint32_t most_cells;  /* past this, slices are joined */

	/* The rest is private. */
	bool is_for_table;
	struct sketch *sketches; /* by slice */
	uint32_t latest_slice;
	struct table cells;
	struct table loads;
};

/*
 * The samples will be of @profile, which may not have their runs yet. @runs has, and @filter is for it. If
 * @request has intervals, the timeline is for a table, and tells threads apart only while they are blocked.
 */
struct timeline *timeline_create(const struct profile *profile, const struct profile *runs,
				 const struct filter *filter, struct grid_request request, GError **error);
/* For samples that were summed over time already: all of @events, in one slice. */
struct timeline *timeline_create_timeless(const struct events *events);
void timeline_destroy(struct timeline *timeline);

/* @start_ns is that of the sample's run. A long wait is spread over the slices that it covers. */
void timeline_add(struct timeline *timeline, const struct profile_sample *sample, uint64_t start_ns);

/*
 * The same in three steps, for a source that does the summing itself. It first gives the cost of each slice,
 * in any SKETCH_CLASSES classes of stacks. It then has the slices joined, and gives the sums of each stretch.
 */
void timeline_add_load(struct timeline *timeline, profile_id event, uint32_t slice, unsigned int class,
		       struct cost cost);
void timeline_plan_stretches(struct timeline *timeline, uint32_t wanted);
void timeline_add_sum(struct timeline *timeline, const struct profile_sample *sum, uint32_t slice);

/* The slice after the stretch that has @slice. */
uint32_t timeline_stretch_end(const struct timeline *timeline, uint32_t slice);

/* The array lasts until the next addition. */
const struct timeline_cell *timeline_cells(const struct timeline *timeline, size_t *count);

/* Returns, by slice and to be freed, the weight of the event of @tally, which is one of those of @events. */
double *timeline_weights(const struct timeline *timeline, const struct events *events,
			 const struct tally *tally);
