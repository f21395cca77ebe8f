/*
 * Whether two counts of samples differ by more than chance. A score is in standard deviations, and positive
 * for a rise. Counts need not be whole.
 */
#pragma once

/* A count, and what it is out of: an amount of observation, or all the samples of its side. */
struct observed {
	double count;
	double out_of;
};

double noise_score_rate(struct observed old, struct observed new);
double noise_score_share(struct observed old, struct observed new);
