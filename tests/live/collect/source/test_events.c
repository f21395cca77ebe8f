/* Events other than time, whose true counts the workload fixes. */
#include <math.h>

#include "live/support/names.h"

#define ROUNDS 60

static double total_weight(const char *event, const char *function)
{
	json_t *rows =
		json_object_get(read_json(text("report --top 0 --no-inline --event %s", event)), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (g_str_equal(json_text(json_array_get(rows, i), "name"), function))
			return (double)json_count(json_array_get(rows, i), "total_weight");
	return 0;
}

static void assert_weight(const char *event, const char *function, double expected, double tolerance)
{
	double found = total_weight(event, function);

	require(fabs(found - expected) <= tolerance * expected, "%s has %.0f %s, not %.0f", function, found,
		event, expected);
}

TEST(every_event_is_counted_with_c_1)
{
	run(text("sysprof record -q -e page-faults -c 1 -- strain fault_and_nap %d 10", ROUNDS));
	/* Its first calls also fault in a little of libc. */
	assert_weight("page-faults", "thrice_the_faults", ROUNDS * 30, 0.005);
	assert_weight("page-faults", "once_the_faults", ROUNDS * 10, 0);
}

/* The workload touches its pages itself, so all its faults are in user mode. */
TEST(a_modifier_chooses_the_mode)
{
	run(text("sysprof record -q -e page-faults:u,page-faults:k -c 1 -- strain fault_and_nap %d 10",
		 ROUNDS));
	assert_weight("page-faults:u", "once_the_faults", ROUNDS * 10, 0);
	assert_weight("page-faults:k", "once_the_faults", 0, 0);
}

/* The smaller share gets over 1,500 samples, so the tolerance is five standard deviations. */
TEST(thinned_events_are_weighted_to_their_true_counts)
{
	run(text("sysprof record -q -e page-faults -F 20000 -- strain fault_and_nap %d 1500", ROUNDS));

	json_t *info = read_json("info");

	/* The rate is by the wall clock, so the number kept grows with the time that a busy machine takes. */
	assert_in_range(json_count(info, "ticks"), 1,
			MIN(ROUNDS * 6000 - 1, 2 * 20000 * json_count(info, "duration_ns") / 1000000000));
	assert_weight("page-faults", "thrice_the_faults", ROUNDS * 4500, 0.15);
	assert_weight("page-faults", "once_the_faults", ROUNDS * 1500, 0.15);
}

TEST(several_events_are_kept_apart)
{
	const char *screen =
		run(text("sysprof record -e faults,cs -e cpu-clock -- strain fault_and_nap %d 1", ROUNDS))
			->err;
	const struct child *report = run("sysprof report");

	assert_matches(screen, "page-faults +context-switches +% +cpu-clock");
	assert_string_equal(text("%s%s", report->out, report->err), split_text(screen, "Saved ")[0]);
	assert_weight("context-switches", "nap", ROUNDS, 0.1);
	assert_weight("page-faults", "thrice_the_faults", ROUNDS * 3, 0.3);
	assert_true(total_weight("page-faults", "nap") < 5);
}

TEST(a_hardware_event_works_or_is_plainly_refused)
{
	struct child *recorder = finish(start(text("sysprof record -q -e cycles -- spin-bfd %u", test_ms())));

	if (recorder->status)
		assert_refused(recorder, "cannot sample cycles.*cpu-clock");
	else
		assert_true(total_weight("cycles", "hot") > 1e6);
}

TEST(unknown_events_are_refused)
{
	assert_refused(start("sysprof record -e cylces -- true"), "no event 'cylces'");
	assert_refused(start("sysprof record -e cpu-clock:u -- true"), "--user");
	assert_refused(start("sysprof record -c 10 -- true"), "-F");
}

LIVE_TESTS(CASE(every_event_is_counted_with_c_1), CASE(a_modifier_chooses_the_mode),
	   CASE(thinned_events_are_weighted_to_their_true_counts), CASE(several_events_are_kept_apart),
	   CASE(a_hardware_event_works_or_is_plainly_refused), CASE(unknown_events_are_refused))
