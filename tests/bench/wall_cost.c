#include "wall_cost.h"

#include <stdio.h>

#include "figures.h"
#include "live/support/asleep.h"
#include "live/support/sampler.h"
#include "targets.h"

/* A machine's speed drifts, so there are many short turns, and only those of one round are compared. */
#define ROUNDS 15
#define TURN_US (G_USEC_PER_SEC / 2)
/* A recorder's start is paid once, however long it runs. */
#define SETTLING_US (G_USEC_PER_SEC / 2)
#define SLEEPERS 10000
#define SHORT_SECONDS 3
#define LONG_SECONDS 33

enum turn {
	ALONE,
	UNDER_CPU,
	UNDER_WALL,
	TURN_COUNT
};

static double time_laps(struct target_program *target)
{
	target_skip_laps(target);
	g_usleep(TURN_US);
	return target_lap_time(target);
}

/* start_recorder() would turn on the kernel's statistics, which add to the cost of each switch. */
static double take_turn(struct target_program *target, enum turn turn)
{
	if (turn == ALONE)
		return time_laps(target);

	struct child *recorder = start(
		text("sysprof record -q %s -p %d", turn == UNDER_WALL ? "--wall" : "", target->subject.pid));

	for (unsigned int give_up = 0; !g_file_test("profile.sysprof", G_FILE_TEST_EXISTS);)
		keep_waiting(&give_up, "the recorder");
	g_usleep(SETTLING_US);

	double lap = time_laps(target);

	stop_recorder(recorder);
	require(json_count(read_json("info"), "duration_ns") > TURN_US * 1000ULL,
		"the recorder started too late; idle the machine");
	assert_return_code(remove("profile.sysprof"), 0);
	return lap;
}

/* It sorts @percents. */
static const char *with_quartiles(const char *what, double *percents)
{
	median_of(percents, ROUNDS);
	return text("%s (quartiles %+.1f, %+.1f)", what, percents[ROUNDS / 4],
		    percents[ROUNDS - 1 - ROUNDS / 4]);
}

void print_wall_slowdown(const char *name, double most)
{
	struct target_program *target = target_start(name);
	double by_cpu[ROUNDS], by_wall[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		double laps[TURN_COUNT];

		for (int i = 0; i < TURN_COUNT; i++) {
			enum turn turn = round % 2 ? TURN_COUNT - 1 - i : i;

			laps[turn] = take_turn(target, turn);
		}
		by_cpu[round] = 100 * (laps[UNDER_CPU] / laps[ALONE] - 1);
		by_wall[round] = 100 * (laps[UNDER_WALL] / laps[UNDER_CPU] - 1);
	}

	double plain = median(by_cpu), added = median(by_wall);

	printf("  %-52s %+9.1f%%\n", with_quartiles("without --wall", by_cpu), plain);
	print_figure(with_quartiles("what --wall adds", by_wall), text("%+.1f%%", added),
		     text("<= %g%%", most), added <= most);
}

static double cpu_to_record(const struct child *sleepers, unsigned int seconds)
{
	double cpu = run(text("sysprof record -q --wall -d %us -p %d", seconds, sleepers->pid))->cpu_seconds;

	require(json_count(read_json("info"), "ticks") > 0.99 * SLEEPERS * 999 * seconds,
		"the sleepers lack ticks");
	return cpu;
}

void print_cost_of_sleepers(void)
{
	struct child *sleepers = await_sleep(start(text("sleepers crowd 0 %u", SLEEPERS)), SLEEPERS);
	double brief = cpu_to_record(sleepers, SHORT_SECONDS),
	       lasting = cpu_to_record(sleepers, LONG_SECONDS);
	double share = 100 * (lasting - brief) / (LONG_SECONDS - SHORT_SECONDS);

	printf("  CPU time: %.2f s to record for %u s, and %.2f s for %u s\n", brief, SHORT_SECONDS, lasting,
	       LONG_SECONDS);
	print_figure("share of a core, besides the start and the end", text("%.2f%%", share), "< 1%",
		     share < 1);
}
