/* Imaginary timers, with the periods that dither.c draws, sample imaginary work without favour. */
#include <math.h>

#include "base/clock.h"
#include "collect/source/dither.h"
#include "settings.h"
#include "unit/support/native.h"

#define SEED 13

struct timers {
	GRand *random;
	struct dither dither;
	uint64_t tick, epoch_end, next[CLOCK_TIMERS];
	/* Each restart comes up to this much after its epoch's end. */
	uint64_t lateness;
};

static void restart(struct timers *timers)
{
	uint64_t now = timers->epoch_end, length = dither_draw_epoch(timers->random, timers->tick, 0);

	dither_draw_periods(&timers->dither, timers->random, timers->tick, now, length);
	for (size_t i = 0; i < CLOCK_TIMERS; i++)
		timers->next[i] = now + timers->dither.periods[i];
	timers->epoch_end += length + (uint64_t)(g_rand_double(timers->random) * (double)timers->lateness);
}

static struct timers timers_at(GRand *random, uint32_t hz, uint64_t lateness)
{
	struct timers timers = { random, .tick = NS_PER_SECOND / hz, .epoch_end = 1, .lateness = lateness };

	dither_init(&timers.dither, timers.tick);
	restart(&timers);
	return timers;
}

static uint64_t next_tick(struct timers *timers)
{
	for (;; restart(timers)) {
		size_t first = 0;

		for (size_t i = 1; i < CLOCK_TIMERS; i++)
			if (timers->next[i] < timers->next[first])
				first = i;

		uint64_t time = timers->next[first];

		timers->next[first] += timers->dither.periods[first];
		if (time <= timers->epoch_end)
			return time;
	}
}

/* Otherwise the BPF program would drop ticks, or count some as missed, on a healthy machine. */
static void ticks_keep_time(void **state G_GNUC_UNUSED)
{
	static const uint32_t rates[] = { 1, 19, 99, 999, 10000 };
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
		struct timers timers = timers_at(random, rates[i], 4 * NS_PER_MS);

		for (uint64_t count = 1; count < 200000; count++)
			assert_true(fabs((double)next_tick(&timers) / (double)timers.tick - (double)count) <
				    MOST_CLOCK_DRIFT - 1);
	}
}

static void late_restarts_never_leave_the_timers_slow(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	struct timers timers = timers_at(random, 999, NS_PER_SECOND);

	for (int epoch = 0; epoch < 1000; epoch++) {
		double rate = 0;

		restart(&timers);
		for (size_t i = 0; i < CLOCK_TIMERS; i++)
			rate += (double)timers.tick / (double)timers.dither.periods[i];
		assert_true(rate > 0.99999);
	}
}

static void short_recordings_are_not_short_of_ticks(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	double error = 0;

	for (int i = 0; i < 1000; i++) {
		struct timers timers = timers_at(random, 99, NS_PER_MS);

		error -= 2 * 99;
		while (next_tick(&timers) < 2 * NS_PER_SECOND)
			error++;
	}
	assert_true(fabs(error / 1000) < 0.2);
}

/* Work of @period ticks is cut into phases. Each must get its share, to within the noise of random ticks. */
static void assert_phases_are_even(GRand *random, uint32_t hz, double period)
{
	enum {
		PHASES = 50,
		TICKS = 50000
	};
	struct timers timers = timers_at(random, hz, NS_PER_MS);
	double counts[PHASES] = { 0 }, expected = (double)TICKS / PHASES, squares = 0;

	for (int i = 0; i < TICKS; i++)
		counts[(size_t)(fmod((double)next_tick(&timers) / ((double)timers.tick * period), 1) *
				PHASES)]++;
	for (size_t i = 0; i < PHASES; i++)
		squares += pow(counts[i] - expected, 2) / expected;
	/* Independent ticks give about 1 here, and a fixed period of one tick gives 50,000. */
	if (squares / PHASES > 2.5)
		fail_msg("at %u Hz, a period of %g ticks has %.1f times the variance of chance", hz, period,
			 squares / PHASES);
}

static void no_period_or_phase_is_favoured(void **state G_GNUC_UNUSED)
{
	static const double periods[] = { 0.25, 0.5, 0.999, 1, 1.5, 2, 3, 10, 19, 32, 99, 999 };
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (size_t i = 0; i < G_N_ELEMENTS(periods); i++) {
		assert_phases_are_even(random, 19, periods[i]);
		assert_phases_are_even(random, 999, periods[i]);
	}
	for (int i = 0; i < 50; i++)
		assert_phases_are_even(random, 99, exp(g_rand_double_range(random, -2, 5)));
}

static void costly_restarts_are_rare_but_do_not_stop(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int i = 0; i < 100; i++) {
		assert_in_range(dither_draw_epoch(random, NS_PER_MS, 0), 24 * NS_PER_MS, 72 * NS_PER_MS);
		assert_in_range(dither_draw_epoch(random, NS_PER_MS, 4 * NS_PER_MS), 100 * NS_PER_MS,
				300 * NS_PER_MS);
		assert_in_range(dither_draw_epoch(random, NS_PER_MS, 60 * NS_PER_SECOND), 500 * NS_PER_MS,
				1500 * NS_PER_MS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ticks_keep_time),
		cmocka_unit_test(late_restarts_never_leave_the_timers_slow),
		cmocka_unit_test(short_recordings_are_not_short_of_ticks),
		cmocka_unit_test(no_period_or_phase_is_favoured),
		cmocka_unit_test(costly_restarts_are_rare_but_do_not_stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
