/*
 * A day has too many stacks to keep a sum for each in every slice of time. So neighbouring slices are joined
 * into stretches, and stacks are summed by stretch. Those that are most alike are joined first, which leaves
 * a spike, or a minute of unusual work, with a stretch of its own.
 */
#pragma once

#include "read/query/time_grid.h"

/* A slice's work is sketched as its weight in each of this many classes of stacks. */
#define SKETCH_CLASSES 16

struct sketch {
	double weights[SKETCH_CLASSES];
};

/*
 * @stretch_of gives, by slice, the first slice of its stretch, and @sketches are by slice too. This joins the
 * stretches before the slice @end until there are @wanted. It never joins two of different intervals, and
 * leaves some to spare for spikes. Returns whether it joined any.
 */
bool stretches_join(uint32_t *stretch_of, const struct time_grid *grid, const struct sketch *sketches,
		    uint32_t end, uint32_t wanted);

/* How many stretches start before the slice @end. */
uint32_t stretches_count(const uint32_t *stretch_of, uint32_t end);
