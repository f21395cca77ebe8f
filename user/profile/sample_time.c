#include "profile/sample_time.h"

/* A weight of 64 bits times 2^48 ticks needs this many. */
typedef __int128 wide;

bool sample_is_spread(const struct profile *profile, const struct profile_sample *sample)
{
	return sample->ticks > 1 && sample->weight &&
	       profile_event(profile, sample->event)->kind == EVENT_WALL_CLOCK;
}

/* The time at which @halves halves of a tick of @sample have passed. */
static uint64_t time_after(const struct profile_sample *sample, uint64_t halves)
{
	wide time = (wide)sample->time_ns - sample->weight +
		    (wide)sample->weight * halves / (2 * (wide)sample->ticks);

	return MAX(time, 0);
}

static uint64_t ticks_before(const struct profile_sample *sample, uint64_t time_ns)
{
	wide passed = (wide)time_ns - sample->time_ns + sample->weight;

	if (!time_ns || passed <= 0)
		return 0;
	if (passed >= sample->weight)
		return sample->ticks;
	return (2 * passed * sample->ticks + sample->weight - 1) / (2 * (wide)sample->weight);
}

static uint64_t weight_of_first(const struct profile_sample *sample, uint64_t ticks)
{
	return (wide)sample->weight * ticks / sample->ticks;
}

struct profile_sample sample_piece(const struct profile_sample *sample, uint64_t first, uint64_t end)
{
	struct profile_sample piece = *sample;

	piece.ticks = end - first;
	piece.weight = weight_of_first(sample, end) - weight_of_first(sample, first);
	piece.time_ns = time_after(sample, first + end);
	return piece;
}

uint64_t sample_first_tick_ns(const struct profile *profile, const struct profile_sample *sample)
{
	return sample_is_spread(profile, sample) ? time_after(sample, 1) : sample->time_ns;
}

struct profile_sample sample_within(const struct profile *profile, const struct profile_sample *sample,
				    uint64_t since_ns, uint64_t until_ns)
{
	struct profile_sample part = *sample;

	if (!sample_is_spread(profile, sample)) {
		if (sample->time_ns < since_ns || sample->time_ns >= until_ns)
			part.ticks = part.weight = 0;
		return part;
	}

	uint64_t first = ticks_before(sample, since_ns), end = ticks_before(sample, MAX(since_ns, until_ns));

	part.ticks = end - first;
	part.weight = weight_of_first(sample, end) - weight_of_first(sample, first);
	/* A lone tick is not spread, so it must have its own time. */
	part.time_ns = time_after(sample, 2 * end - (part.ticks == 1));
	return part;
}
