/*
 * How often the gate fails unchanged code, and how often it catches a function that costs half as much again,
 * in programs of many shapes. It prints the rates that docs/comparing.md gives.
 */
#include "unit/support/gate_trials.h"

#define TRIALS 400
#define NOISE 0.08

#define MANY .peers = 30, .hot_ticks = 1000, .peer_ticks = 300
#define FIVE .peers = 4, .hot_ticks = 1000, .peer_ticks = 2000
#define BESIDE_DOMINANT                                                                                      \
	.peers = 10, .hot_ticks = 1000, .peer_ticks = 200, .odd_ticks = 7000, .odd_noise = NOISE

/* The runs are two a side unless they are given. */
static const struct promise {
	const char *name;
	struct experiment experiment;
	double least_caught; /* in percent */
} promises[] = {
	{ "31 functions", { MANY, .own_noise = NOISE }, 90 },
	{ "3 runs a side", { MANY, .own_noise = NOISE, .runs = { 3, 3 } }, 97 },
	{ "5 runs a side", { MANY, .own_noise = NOISE, .runs = { 5, 5 } }, 99 },
	{ "5 runs against 2", { MANY, .own_noise = NOISE, .runs = { 5, 2 } }, 97 },
	{ "1 run against 3", { MANY, .own_noise = NOISE, .runs = { 1, 3 } }, 80 },
	{ "longer runs in NEW", { MANY, .own_noise = NOISE, .extra_length = 3 }, 90 },
	{ "common noise", { MANY, .common_noise = NOISE }, 90 },
	{ "common noise, 1 run a side", { MANY, .common_noise = NOISE, .runs = { 1, 1 } }, 90 },
	{ "both kinds of noise",
	  { MANY, .own_noise = NOISE / G_SQRT2, .common_noise = NOISE / G_SQRT2 },
	  90 },
	{ "heavy tails", { MANY, .own_noise = NOISE, .has_heavy_tails = true }, 90 },
	{ "unequal noise", { MANY, .own_noise = 0.06, .noise_width = 0.6 }, 90 },
	{ "one noisy among quiet, 3 runs",
	  { MANY, .own_noise = 0.02, .odd_ticks = 1000, .odd_noise = 0.3, .runs = { 3, 3 } },
	  90 },
	{ "201 functions",
	  { .peers = 200, .hot_ticks = 1000, .peer_ticks = 1500, .peers_fall_off = true, .own_noise = NOISE },
	  90 },
	{ "5 functions", { FIVE, .own_noise = NOISE }, 90 },
	{ "5 functions, common noise", { FIVE, .common_noise = NOISE }, 90 },
	{ "1 function", { .hot_ticks = 5000, .own_noise = NOISE }, 90 },
	{ "it is dominant", { .peers = 10, .hot_ticks = 8000, .peer_ticks = 200, .own_noise = NOISE }, 90 },
	{ "another is dominant", { BESIDE_DOMINANT, .own_noise = NOISE }, 90 },
	{ "a dominant one gets cheaper", { BESIDE_DOMINANT, .own_noise = NOISE, .odd_growth = -0.5 }, 90 },
	{ "shares", { MANY, .own_noise = NOISE, .basis = BASIS_SHARE }, 90 },
	{ "with callees, 3 runs", { MANY, .own_noise = NOISE, .with_callees = true, .runs = { 3, 3 } }, 90 },
};

static void keeps_its_promise(void **state)
{
	const struct promise *promise = *state;
	struct experiment experiment = promise->experiment;

	experiment.limit = 5;
	if (!experiment.runs[DIFF_OLD])
		experiment.runs[DIFF_OLD] = experiment.runs[DIFF_NEW] = 2;

	struct gate_rates unchanged = gate_trials(experiment, TRIALS);

	experiment.hot_growth = 0.5;

	struct gate_rates grown = gate_trials(experiment, TRIALS);

	print_message("%s: fails %.1f%% of unchanged code, catches %.1f%%\n", promise->name, unchanged.failed,
		      grown.failed);
	assert_true(unchanged.failed <= 5);
	assert_true(grown.failed >= promise->least_caught);
	/* What it does not catch, it must not pass. */
	assert_true(grown.passed == 0);
}

int main(void)
{
	struct CMUnitTest tests[G_N_ELEMENTS(promises)];

	for (size_t i = 0; i < G_N_ELEMENTS(promises); i++)
		tests[i] = (struct CMUnitTest){ .name = promises[i].name,
						.test_func = keeps_its_promise,
						.initial_state = (void *)&promises[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
