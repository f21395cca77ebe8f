/* diff on real recordings. The workload runs for CPU time, so a busy machine changes nothing. */
#include <math.h>

#include "live/support/names.h"

/* A 10% change in half the work is then about 6 standard deviations of independent ticks. */
#define RECORD "sysprof record -q -F 9973 --unwind none "
#define WORK_MS "3000"

static void assert_nothing_marked(const json_t *diff)
{
	const json_t *rows = json_object_get(diff, "rows");

	for (size_t i = 0; i < json_array_size(rows); i++)
		require(!g_str_has_prefix(json_text(json_array_get(rows, i), "name"), "part_") ||
				json_is_false(json_object_get(json_array_get(rows, i), "significant")),
			"%s is marked", json_text(json_array_get(rows, i), "name"));
}

TEST(a_planted_regression_comes_first)
{
	run(RECORD "-o one.sysprof --label build=old -- shares regress " WORK_MS " 0");
	run(RECORD "-o two.sysprof --label build=old -- shares regress " WORK_MS " 0");
	run(text(RECORD "-o slow.sysprof -- %s regress " WORK_MS " 10", place("shares", "renamed")));

	const json_t *diff = read_json("diff one.sysprof slow.sysprof");
	const json_t *first = json_array_get(json_object_get(diff, "rows"), 0);
	double growth = json_real_value(json_object_get(first, "change_percent"));

	assert_string_equal(json_text(diff, "basis"), "run");
	assert_string_equal(json_text(first, "name"), "part_b");
	assert_string_equal(json_text(first, "verdict"), "more");
	require(fabs(growth - 10) < 4, "it grew by %.1f%%", growth);

	const struct child *gate = finish(start("sysprof diff one.sysprof slow.sysprof --fail-above 5"));

	assert_int_equal(gate->status, 1);
	assert_matches(gate->err, "part_b grew by");
	assert_nothing_marked(read_json("diff one.sysprof two.sysprof --top 0 --label build=old"));
	/* The smallest part has too few ticks to show a change of 5%. */
	assert_int_equal(
		finish(start("sysprof diff one.sysprof two.sysprof --fail-above 5 --cutoff 5"))->status, 3);
	run("sysprof diff one.sysprof two.sysprof --fail-above 25 --cutoff 5");
}

TEST(a_command_that_was_cut_short_is_compared_by_the_second)
{
	run("sysprof record -q -d 0.2 -- spin-bfd 60000");
	assert_string_equal(json_text(read_json("diff profile.sysprof profile.sysprof"), "basis"), "second");
}

LIVE_TESTS(CASE(a_planted_regression_comes_first),
	   CASE(a_command_that_was_cut_short_is_compared_by_the_second))
