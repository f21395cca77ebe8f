/*
 * Turns a recording into the profiles that Pyroscope is sent.
 *
 * Pyroscope stores series, each of which is a set of labels. A recording has one series for each run, event
 * and service, and of the wall clock for each state. A series is sent as one or more parts: pprof profiles
 * that are each small enough for the server's default limits.
 */
#pragma once

#include <jansson.h>

#include "profile/format/reader.h"

/* One profile of one series. No other part of the recording has both its labels and its millisecond. */
struct pyroscope_part {
	uint64_t key; /* of its labels and time, and so the same whenever it is sent */
	uint64_t time_ns;
	uint64_t ticks;
	json_t *labels;
	char *type;     /* by which a query names its count of samples */
	GString *pprof; /* NULL if one stack alone is too large */
};

/* Of struct pyroscope_part, in an order that depends only on @recording: an array for each run, by its id. */
GPtrArray *pyroscope_parts_by_run(const struct profile *profile, const struct recording *recording,
				  GError **error);
