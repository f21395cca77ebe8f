#include "base/clock.h"
#include "profile/sample_time.h"
#include "unit/support/scene.h"

static struct profile_sample wait_of(struct scene *scene, uint64_t end_ns, uint64_t ticks, uint64_t weight)
{
	return (struct profile_sample){ end_ns, ticks, weight, .event = scene->event };
}

static void a_wait_is_cut_at_the_edges_of_a_range(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	struct profile_sample wait = wait_of(scene, 9 * NS_PER_SECOND, 800, 8 * NS_PER_SECOND);
	struct profile_sample part =
		sample_within(scene->profile, &wait, 2 * NS_PER_SECOND, 5 * NS_PER_SECOND);

	assert_int_equal(sample_first_tick_ns(scene->profile, &wait), 1005 * NS_PER_MS);
	assert_int_equal(part.ticks, 300);
	assert_int_equal(part.weight, 3 * NS_PER_SECOND);
	assert_int_equal(part.time_ns, 5 * NS_PER_SECOND);
	assert_int_equal(sample_within(scene->profile, &wait, 0, NS_PER_SECOND).ticks, 0);
	assert_int_equal(sample_within(scene->profile, &wait, 9 * NS_PER_SECOND, UINT64_MAX).ticks, 0);
}

static void ticks_of_cpu_time_stay_together(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	struct profile_sample sample = wait_of(scene, 900, 800, 800);

	assert_int_equal(sample_first_tick_ns(scene->profile, &sample), 900);
	assert_int_equal(sample_within(scene->profile, &sample, 0, 900).ticks, 0);
	assert_int_equal(sample_within(scene->profile, &sample, 900, 901).ticks, 800);
}

/* Some of the waits begin before their runs, and some have weights near 2^64. */
static void parts_add_up_to_the_whole(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 10000; round++) {
		int shift = g_rand_int_range(random, 0, 54);
		struct profile_sample wait =
			wait_of(scene, (uint64_t)g_rand_int_range(random, 0, 1000) << shift,
				g_rand_int_range(random, 1, 50),
				(uint64_t)g_rand_int_range(random, 0, 1000) << shift);
		uint64_t first = sample_first_tick_ns(scene->profile, &wait);
		struct cost sum = { 0 };

		assert_int_equal(sample_within(scene->profile, &wait, 0, first).ticks, 0);
		assert_true(sample_within(scene->profile, &wait, 0, first + 1).ticks);
		for (uint64_t since = 0, until; since <= wait.time_ns; since = until) {
			until = since + ((uint64_t)g_rand_int_range(random, 1, 20) << shift);

			struct profile_sample part = sample_within(scene->profile, &wait, since, until);

			cost_add(&sum, (struct cost){ part.ticks, part.weight });
			if (part.ticks == 1)
				assert_in_range(part.time_ns, since, until - 1);
		}
		assert_int_equal(sum.ticks, wait.ticks);
		assert_int_equal(sum.weight, wait.weight);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_is_cut_at_the_edges_of_a_range),
		cmocka_unit_test(ticks_of_cpu_time_stay_together),
		cmocka_unit_test(parts_add_up_to_the_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
