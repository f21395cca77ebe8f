/* Under each kind of overload, ticks kept and ticks reported lost add up to CPU time, and memory is bounded.
 */
#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "live/support/generated.h"

#define TOLERANCE 0.03
#define MOST_MEMORY_MIB 100
#define STOPPED_US (5 * G_TIME_SPAN_SECOND)

struct storm {
	struct child *workload;
	struct child *recorder;
	unsigned int hz;
};

static struct storm begin(unsigned int hz, const char *options, const char *scenario)
{
	struct storm storm = { .hz = hz };

	/* A thread's CPU time and its ticks part a little at each preemption. */
	storm.workload = start_stopped(
		text("nice -n -5 twin-hot stop exec '%s' %s", built("tests/workloads/storms"), scenario));
	storm.recorder =
		start_recorder(text("sysprof record -F %u %s -p %d", hz, options, storm.workload->pid));
	wait_for_file("profile.sysprof", storm.recorder);
	return storm;
}

static void assert_accounted_for(struct storm storm)
{
	double expected = succeed(storm.workload)->cpu_seconds * storm.hz;
	unsigned long memory = succeed(storm.recorder)->peak_kib >> 10;
	json_t *info = read_json("info");
	double kept = (double)json_count(info, "ticks"), lost = (double)json_count(info, "lost");

	printf("%.0f kept and %.0f lost, for CPU time worth %.0f (%+.1f%%); %.0f whole; timer missed %.0f; "
	       "%lu MiB\n",
	       kept, lost, expected, 100 * ((kept + lost) / expected - 1),
	       (double)json_count(info, "whole_stacks"),
	       (double)json_count(json_object_get(info, "counters"), "timer_missed"), memory);
	assert_true(fabs((kept + lost) / expected - 1) <= TOLERANCE);
	assert_in_range(memory, 1, MOST_MEMORY_MIB);
}

static void weather(unsigned int hz, const char *scenario)
{
	struct storm storm = begin(hz, "", scenario);

	kill(storm.workload->pid, SIGCONT);
	assert_accounted_for(storm);
}

TEST(fork_storm)
{
	weather(999, "forks 0 10000");
	assert_ticks(read_stacks(""), MAIN "(;forks)?;in_child;hot", 100);
}

TEST(five_thousand_threads)
{
	weather(999, "threads 5000 5000");
	assert_ticks(read_stacks(""), THREAD ";in_thread;burn_until;hot", 4000);
}

TEST(twenty_thousand_mappings)
{
	weather(999, "mappings 4000 20000");
	assert_ticks(read_stacks(""), MAIN ";mappings;steady;burn_until;hot", 3000);
	assert_unwound_by("auto");
}

TEST(ten_kilohertz)
{
	struct storm storm = begin(10000, text("--unwind %s", variant), "steady 3000");

	kill(storm.workload->pid, SIGCONT);
	assert_accounted_for(storm);
}

/* At a rate at which the buffers cannot last. */
TEST(recorder_stopped_for_five_seconds)
{
	struct storm storm = begin(10000, "--unwind copy", variant);

	hold(storm.recorder);
	kill(storm.workload->pid, SIGCONT);
	g_usleep(STOPPED_US);
	kill(storm.recorder->pid, SIGCONT);
	assert_accounted_for(storm);
	assert_true(json_count(json_object_get(read_json("info"), "stop_reasons"), "buffer_full") > 0);
}

LIVE_TESTS(CASE(fork_storm), CASE(five_thousand_threads), CASE(twenty_thousand_mappings),
	   BOTH_UNWINDERS(ten_kilohertz), VARIANT(recorder_stopped_for_five_seconds, "steady 5000"),
	   VARIANT(recorder_stopped_for_five_seconds, "forks 0 5000"))
