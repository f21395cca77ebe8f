/* A marker for each stretch of a wall profile in which a thread did not run: its state, cause and waker. */
#pragma once

#include "read/analysis/wall/wait_index.h"
#include "read/export/firefox/shared_tables.h"

struct markers {
	struct shared_tables *tables;
	struct wait_index *index; /* NULL unless the samples are of the wall clock, and have times */
};

/* Appends a thread's member "markers". Its @samples are in time order, each in the middle of its weight. */
void markers_append(GString *out, const struct markers *markers, const struct profile_sample *samples,
		    size_t count);

/* The list for meta.markerSchema. */
json_t *markers_schemas(void);
