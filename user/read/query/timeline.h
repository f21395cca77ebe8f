/*
 * Samples summed by stack and by slice of time. The slices have one length, which is chosen to give a few
 * hundred of them. Whenever the sums pass a limit on memory, neighbouring slices are joined in pairs.
 */
#pragma once

#include "base/table.h"
#include "read/query/events.h"
#include "read/query/filter.h"

/* All the samples of a slice that differ only in time and CPU. */
struct timeline_cell {
	profile_id event;
	profile_id thread;
	profile_id stack;
	uint16_t stop;
	uint16_t state;
	uint64_t slice;
	struct cost cost;
};

struct timeline {
	const struct profile *profile;
	/* What was recorded and passes the filters. Samples without times go into the first slice. */
	struct span span;
	GArray *recorded; /* of struct span: each run's part of it */
	uint64_t slice_ns;
	uint32_t slices;
	struct table cells;
};

/* The samples will be of @profile, which may not have their runs yet. @runs has, and @filter is for it. */
struct timeline *timeline_create(const struct profile *profile, const struct profile *runs,
				 const struct filter *filter);
/* For samples that were summed over time already: all of @events, in one slice. */
struct timeline *timeline_create_timeless(const struct events *events);
void timeline_destroy(struct timeline *timeline);

/* @time is the sample's, since the Unix epoch. */
void timeline_add(struct timeline *timeline, const struct profile_sample *sample, uint64_t time);

/* The array lasts until the next timeline_add(). */
const struct timeline_cell *timeline_cells(const struct timeline *timeline, size_t *count);
