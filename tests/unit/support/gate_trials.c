#include "unit/support/gate_trials.h"

#include <math.h>

#include "base/clock.h"
#include "read/analysis/diff/gate.h"

#define MAX_RUNS 64
#define PEERS_A_CALLER 5
/* Of Student's distribution. */
#define HEAVY_TAIL_FREEDOM 4

double random_normal(GRand *random)
{
	double radius = sqrt(-2 * log(1 - g_rand_double(random)));

	return radius * cos(2 * G_PI * g_rand_double(random));
}

uint64_t random_poisson(GRand *random, double mean)
{
	uint64_t count = 0;

	if (mean > 200)
		return llround(mean + sqrt(mean) * random_normal(random));
	for (; (mean += log(1 - g_rand_double(random))) > 0; count++)
		continue;
	return count;
}

static double random_factor(const struct experiment *experiment, GRand *random, double noise)
{
	double deviation = random_normal(random), squares = 0;

	if (!experiment->has_heavy_tails)
		return fmax(1 + noise * deviation, 0.05);
	for (int i = 0; i < HEAVY_TAIL_FREEDOM; i++)
		squares += pow(random_normal(random), 2);
	return exp(noise * deviation * sqrt((HEAVY_TAIL_FREEDOM - 2) / squares));
}

static void add_ticks(struct scene *scene, GRand *random, const char *frames, double mean)
{
	scene->next.stack = scene_stack(scene, frames);
	scene->next.ticks = random_poisson(random, mean);
	scene->next.weight = scene->next.ticks * profile_event(scene->profile, scene->next.event)->period;
	if (scene->next.ticks)
		tally_add(scene->tally, &scene->next);
}

static void add_run(struct scene *scene, struct run_cover *covers, const struct experiment *experiment,
		    GRand *random, const double *peer_noises, bool is_new)
{
	double length = 1 + is_new * experiment->extra_length;
	double speed = length * (1 + is_new * experiment->whole_growth) *
		       random_factor(experiment, random, experiment->common_noise);
	struct profile_run run = { .cpus = 1, .start_ns = 1, .duration_ns = length * 10 * NS_PER_SECOND };
	struct profile_event event = *profile_event(scene->profile, scene->event);

	event.run = profile_add_run(scene->profile, &run);
	covers[event.run] = (struct run_cover){ .chosen = true, .duration_ns = run.duration_ns };
	scene->next.event = profile_add_event(scene->profile, &event);
	add_ticks(scene, random, "main;serve;hot",
		  speed * experiment->hot_ticks * (1 + is_new * experiment->hot_growth) *
			  random_factor(experiment, random, experiment->own_noise));
	add_ticks(scene, random, "main;odd",
		  speed * experiment->odd_ticks * (1 + is_new * experiment->odd_growth) *
			  random_factor(experiment, random, experiment->odd_noise));
	for (unsigned int i = 0; i < experiment->peers; i++) {
		g_autofree char *frames = g_strdup_printf("main;caller%u;peer%u", i / PEERS_A_CALLER, i);

		add_ticks(scene, random, frames,
			  speed * experiment->peer_ticks / (experiment->peers_fall_off ? i + 1 : 1) *
				  random_factor(experiment, random, peer_noises[i]));
	}
}

static enum gate_result run_trial(const struct experiment *experiment, GRand *random)
{
	g_autoptr(Scene) before = scene_create();
	g_autoptr(Scene) after = scene_create();
	g_autofree double *peer_noises = g_new(double, experiment->peers);
	/* The scene's own run stays out. */
	struct run_cover covers[DIFF_SIDES][MAX_RUNS + 2] = { 0 };

	for (unsigned int i = 0; i < experiment->peers; i++)
		peer_noises[i] = experiment->own_noise * exp(experiment->noise_width * random_normal(random));
	for (int side = 0; side < DIFF_SIDES; side++) {
		assert_in_range(experiment->runs[side], 1, MAX_RUNS);
		for (unsigned int run = 0; run < experiment->runs[side]; run++)
			add_run(side == DIFF_OLD ? before : after, covers[side], experiment, random,
				peer_noises, side == DIFF_NEW);
	}

	g_autoptr(Events) old = events_split(before->profile, before->tally);
	g_autoptr(Events) new = events_split(after->profile, after->tally);
	const struct diff_input inputs[] = { { old, covers[DIFF_OLD] }, { new, covers[DIFF_NEW] } };
	struct diff_options options = { .basis = experiment->basis,
					.with_callees = experiment->with_callees,
					.is_gate = true };
	g_autoptr(Diff) diff = diff_create(inputs, options, NULL);
	g_autoptr(Gate) gate = gate_create(diff, (struct gate_options){ .limit = experiment->limit });

	return gate->result;
}

struct gate_rates gate_trials(struct experiment experiment, unsigned int trials)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	double counts[GATE_UNDECIDED + 1] = { 0 };

	for (unsigned int i = 0; i < trials; i++)
		counts[run_trial(&experiment, random)]++;
	return (struct gate_rates){ 100 * counts[GATE_PASSED] / trials, 100 * counts[GATE_FAILED] / trials,
				    100 * counts[GATE_UNDECIDED] / trials };
}
