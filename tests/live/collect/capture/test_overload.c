/* When the recorder falls behind, ticks may lose their callers, but are neither dropped unseen nor misnamed.
 */
#include <signal.h>

#include "live/support/names.h"

#define FLOOD "strain flood 0 20000"

static json_t *info_part(const char *name)
{
	return json_object_get(read_json("info"), name);
}

static void release(struct child *recorder)
{
	kill(recorder->pid, SIGCONT);
	stop_recorder(recorder);
}

/* The hold outlasts any buffer, since every tick brings a copy of a deep stack. */
TEST(a_full_buffer_keeps_self_ticks)
{
	struct child *recorder = start_recorder("sysprof record -q --unwind copy -F 4999 --comm strain");

	hold(recorder);

	const struct child *workload = run("nice -n -20 strain measured 1500");

	release(recorder);

	uint64_t missed = json_count(info_part("counters"), "timer_missed");
	uint64_t lost = json_count(read_json("info"), "lost"), kept = json_count(read_json("info"), "ticks");
	double expected = reported_ticks(workload, "total", 4999);

	assert_true(json_count(info_part("stop_reasons"), "buffer_full") > kept / 10);
	require((double)(kept + lost) < 1.03 * expected && (double)(kept + lost + missed) > 0.97 * expected,
		"%.0f kept and %.0f lost, for CPU time worth %.0f", (double)kept, (double)lost, expected);
	assert_true(json_count(report_row("symbol", "hot"), "self") > kept * 9 / 10);
}

/* The two programs have different names at one address, and the exec between them goes unheard. */
TEST(a_lost_exec_renames_no_tick)
{
	int cpu, last;

	usable_cpus(&cpu, &last);
	place("twin-hot", "first");
	place("twin-bad", "second");

	struct child *twin =
		start_stopped(text("taskset -c %d ./first stop 100 stop 200 exec ./second 100 stop", cpu));
	struct child *recorder = attach(twin);

	advance(twin);
	hold(recorder);
	run(text("taskset -c %d " FLOOD, cpu));
	advance(twin);
	kill(recorder->pid, SIGCONT);
	run(text("taskset -c %d " FLOOD, cpu));
	stop_recorder(recorder);

	assert_true(json_count(info_part("counters"), "task_events_lost") > 0);
	assert_matches(run("sysprof report")->err, "were\\s+lost");
	assert_int_equal(ticks_under(stacks_of("first"), "bad"), 0);
	assert_ticks(stacks_of("first"), TWIN "hot", 250);
	assert_int_equal(ticks_under(stacks_of("second"), "hot"), 0);
	assert_ticks(stacks_of("second"), ".*;bad", 80);
}

TEST(slow_unwind_information_spoils_only_its_own_stacks)
{
	record("auto", text("sh -c 'strain costly %u & spin-bfd %u; wait'", test_ms(), test_ms()));

	assert_true(json_count(info_part("stop_reasons"), "too_costly") > enough_ticks());
	assert_ticks(stacks_of("strain"), TRUNCATED ".*;hot", enough_ticks());
	assert_chain(stacks_of("spin-bfd"), "hot", SPIN);
}

TEST(closed_descriptors_do_not_reach_the_file)
{
	shell(text("sysprof record -- spin-bfd %u <&- >&- 2>&-", test_ms()));
	assert_chain(read_stacks(""), "hot", SPIN);
}

TEST(a_recording_can_go_down_a_pipe)
{
	run(text("bash -c 'sysprof record -q -o >(cat >profile.sysprof) -- spin-bfd %u; wait $!'",
		 test_ms()));
	assert_chain(read_stacks(""), "hot", SPIN);
}

LIVE_TESTS(CASE(a_full_buffer_keeps_self_ticks), CASE(a_lost_exec_renames_no_tick),
	   CASE(slow_unwind_information_spoils_only_its_own_stacks),
	   CASE(closed_descriptors_do_not_reach_the_file), CASE(a_recording_can_go_down_a_pipe))
