/*
 * When the ticks of a sample fell. A long wait is one sample of the wall clock with many ticks, which are
 * spread evenly over the time from its time_ns - weight to its time_ns. Each is taken to fall in the middle
 * of its share, and never before its run's start. The ticks of any other sample all fall at its time_ns.
 *
 * Times count from the start of the sample's run.
 */
#pragma once

#include "profile/profile.h"

/* Whether its ticks fell at different times. */
bool sample_is_spread(const struct profile *profile, const struct profile_sample *sample);

/* The ticks of such a sample from @first up to @end, with the time of their middle. */
struct profile_sample sample_piece(const struct profile_sample *sample, uint64_t first, uint64_t end);

/* When the first tick of @sample fell. None fell after its time_ns. */
uint64_t sample_first_tick_ns(const struct profile *profile, const struct profile_sample *sample);

/*
 * Returns the part of @sample whose ticks fell at or after @since_ns and before @until_ns. It may have no
 * ticks. The parts for adjoining ranges add up exactly to the whole, both in ticks and in weight.
 */
struct profile_sample sample_within(const struct profile *profile, const struct profile_sample *sample,
				    uint64_t since_ns, uint64_t until_ns);
