/*
 * Counts decay by dropping ticks, not by scaling them. What is left is then always a set of real samples,
 * which every view and a recording can take as they are.
 */
#pragma once

#include "profile/profile.h"

/* One tick in this many goes at each refresh. */
#define DECAY_PART 8

/* Thins @samples, of struct profile_sample. Each function loses its part to within one tick, without bias. */
void decay_samples(GArray *samples, const struct profile *profile, GRand *random);

/* A count that only grows, seen through the same decay. It starts as zeros. */
struct decaying {
	uint64_t last;
	double value;
};

/* Takes the count as it is now, and returns what is left of it. Call it once a refresh. */
uint64_t decaying_update(struct decaying *decaying, uint64_t count);
