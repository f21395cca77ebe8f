/* Ticks match the CPU time that the workload measured for itself. */
#include <math.h>
#include <signal.h>
#include <string.h>

#include "live/support/generated.h"
#include "live/support/steal.h"

#define DEFAULT_HZ 999
#define TOLERANCE 0.03
#define TOTAL_TOLERANCE 0.01
/* One tick at the default rate, in nanoseconds. */
#define TICK "1001001"
#define MOST_STOLEN 0.01

/* The share of the last recording's CPU time that a hypervisor took. Ticks may stand for any of that. */
static double stolen;

/* The timer runs on while a hypervisor takes the CPU away, and the workload's clock does not. */
static const struct child *record_undisturbed(const char *command)
{
	return run_undisturbed(command, MOST_STOLEN, &stolen);
}

static void assert_within(const char *part, uint64_t ticks, double expected, double tolerance)
{
	require(fabs((double)ticks / expected - 1) <= tolerance, "%s has %.0f ticks, for CPU time worth %.1f",
		part, (double)ticks, expected);
}

static void assert_close(const struct child *workload, const char *part, unsigned int hz)
{
	assert_within(part, ticks_under(read_stacks(""), part), reported_ticks(workload, part, hz),
		      TOLERANCE);
}

static void assert_total(const struct child *workload)
{
	assert_within("total", json_count(read_json("report"), "total_ticks"),
		      reported_ticks(workload, "total", DEFAULT_HZ),
		      MIN(TOTAL_TOLERANCE + stolen, TOLERANCE));
}

TEST(split_50_30_20)
{
	const struct child *workload =
		record_undisturbed(text("sysprof record -q --unwind %s -- shares split 5000", variant));

	assert_total(workload);
	assert_close(workload, "fifty", DEFAULT_HZ);
	assert_close(workload, "thirty", DEFAULT_HZ);
	assert_close(workload, "twenty", DEFAULT_HZ);
}

/* Ticks fall at random, so it takes about ten in each of the thousand bursts to measure them to 3%. */
TEST(steady_beside_bursty)
{
	const struct child *workload = record_undisturbed(
		text("sysprof record -q -F %u -- shares steady_and_bursty 1000", 10 * DEFAULT_HZ));

	assert_close(workload, "steady", 10 * DEFAULT_HZ);
	assert_close(workload, "bursty", 10 * DEFAULT_HZ);
}

/* A timer of one period would give early() no ticks, or five times its share. Chance is allowed 5 sigma. */
TEST(work_in_step_with_the_rate)
{
	const struct child *workload =
		record_undisturbed(text("sysprof record -q -- shares %s " TICK, variant));
	double expected = reported_ticks(workload, "early", DEFAULT_HZ);

	assert_within("early", ticks_under(read_stacks(""), "early"), expected, 5 / sqrt(expected));
}

/* The timers run a little fast, to make up for restarts that a stopped recorder does not make. */
TEST(recorder_stopped)
{
	struct child *workload =
		start_stopped(text("twin-hot stop exec '%s' split 3000", built("tests/workloads/shares")));
	struct child *recorder = attach(workload);
	struct machine_time before = machine_time();

	hold(recorder);
	complete(workload);
	stolen = stolen_since(before);
	kill(recorder->pid, SIGCONT);
	succeed(recorder);
	assert_total(workload);
}

LIVE_TESTS(BOTH_UNWINDERS(split_50_30_20), CASE(steady_beside_bursty),
	   VARIANT(work_in_step_with_the_rate, "periodic 4000"),
	   VARIANT(work_in_step_with_the_rate, "periodic_job 800"), CASE(recorder_stopped))
