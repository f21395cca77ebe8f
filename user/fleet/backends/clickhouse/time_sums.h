/*
 * Has the database sum windows by time. A day of a fleet has too many stacks to fetch a sum for each in every
 * minute. So the first pass fetches only a sketch of each slice, from which the timeline plans its stretches,
 * and the second sums the stacks of each stretch. A window lies wholly in the slice that has its middle.
 */
#pragma once

#include "fleet/backends/clickhouse/lookups.h"
#include "read/query/timeline.h"

/* The first pass, for one event. The members @slice and @classes of @by are ignored. */
bool time_sums_sketch(struct timeline *timeline, struct clickhouse *server, const struct scope *scope,
		      struct time_grouping by, GError **error);

/* Between the passes. There are @sums in all, if time is not told apart. */
void time_sums_plan(struct timeline *timeline, size_t sums);

/* The second pass. It returns an array of struct store_sum, whose slices are the first of their stretches. */
GArray *time_sums_fetch(const struct timeline *timeline, struct clickhouse *server, const struct scope *scope,
			struct time_grouping by, GError **error);
