#include "collect/pipeline/decay.h"

#include <math.h>

void decay_samples(GArray *samples, const struct profile *profile, GRand *random)
{
	size_t events = profile_event_end(profile);
	/* By function and event: one more than the ticks since the last that was dropped, or 0 until it is
	 * met. */
	g_autofree uint8_t *phases = g_new0(uint8_t, profile_function_end(profile) * events);
	size_t kept = 0;

	for (size_t i = 0; i < samples->len; i++) {
		struct profile_sample sample = g_array_index(samples, struct profile_sample, i);
		profile_id function =
			profile_location(profile, profile_stack(profile, sample.stack)->location)->function;
		uint8_t *phase = &phases[function * events + sample.event];
		uint64_t counted =
			sample.ticks + (*phase ? *phase - 1 : g_rand_int_range(random, 0, DECAY_PART));
		uint64_t dropped = counted / DECAY_PART;

		*phase = 1 + counted % DECAY_PART;
		if (dropped == sample.ticks)
			continue;
		sample.weight -= sample.weight / sample.ticks * dropped;
		sample.ticks -= dropped;
		g_array_index(samples, struct profile_sample, kept++) = sample;
	}
	g_array_set_size(samples, kept);
}

uint64_t decaying_update(struct decaying *decaying, uint64_t count)
{
	decaying->value = decaying->value * (DECAY_PART - 1) / DECAY_PART + (double)(count - decaying->last);
	decaying->last = count;
	return llround(decaying->value);
}
