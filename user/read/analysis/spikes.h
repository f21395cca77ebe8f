/*
 * Finds the short times that stand out from those around them, which an average over an hour would hide. In a
 * spike the load is well above the usual, or else one function that is otherwise rare takes over most of it,
 * as happens on a machine that is always saturated. "Usual" is the median of the nearby slices, so a daily
 * rhythm is no spike. Neither is anything that sampling, or the scatter of those slices, could explain.
 */
#pragma once

#include "read/analysis/time_series.h"

struct spike {
	struct slice_range slices;
	double load;
	double usual_load;
	struct riser cause;
	double rise; /* of the load at its highest, or else of the function that took over */
};

/* Returns up to @most of struct spike, the highest first. */
GArray *spikes_find(struct time_series *series, unsigned int most);
