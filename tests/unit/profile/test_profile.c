#include "unit/support/scene.h"

static void equal_rows_share_an_id_as_tables_grow(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_create();

	for (int round = 0; round < 2; round++) {
		for (profile_id id = 1; id <= 50000; id++)
			assert_int_equal(
				profile_add_stack(profile, &(struct profile_stack){ id - 1, id % 7 }), id);
	}
	assert_int_equal(profile_stack_end(profile), 50001);
	assert_int_equal(profile_stack(profile, 0)->caller, 0);
	assert_int_equal(profile_stack(profile, 40000)->caller, 39999);
}

static void runs_are_never_equal(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_create();
	struct profile_run run = { .cpus = 1 };

	assert_int_equal(profile_add_run(profile, &run), 1);
	assert_int_equal(profile_add_run(profile, &run), 2);
}

static void strings_are_interned_and_cut_at_the_limit(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_create();
	g_autofree char *huge = g_strnfill(PROFILE_MAX_STRING + 5, 'x');

	assert_int_equal(profile_add_string(profile, NULL), 0);
	assert_int_equal(profile_add_string(profile, ""), 0);
	assert_int_equal(profile_add_string(profile, huge), 1);
	assert_int_equal(profile_add_string(profile, huge + 1), 1);
	assert_int_equal(strlen(profile_string(profile, 1)), PROFILE_MAX_STRING);
}

static void an_amended_location_is_found_by_its_new_value_only(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_create();
	struct profile_location before = { .function = 1 };
	struct profile_location after = { .function = 2 };
	profile_id id = profile_add_location(profile, &before);

	profile_amend_location(profile, id, &after);
	assert_int_equal(profile_location(profile, id)->function, 2);
	assert_int_equal(profile_add_location(profile, &after), id);
	assert_int_not_equal(profile_add_location(profile, &before), id);
}

static void a_tally_grows_with_stacks_not_with_ticks_or_cpus(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	size_t count;

	for (scene->next.cpu = 0; scene->next.cpu < 300; scene->next.cpu++)
		scene_ticks(scene, "main;hot", 10);

	const struct tally_entry *entries = tally_entries(scene->tally, &count);

	assert_int_equal(count, 1);
	assert_int_equal(entries->cost.ticks, 3000);
	assert_int_equal(entries->cost.weight, 3000 * scene->next.weight);
	assert_int_equal(tally_cpus(scene->tally, &count)[299].cost.ticks, 10);
	assert_int_equal(count, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_rows_share_an_id_as_tables_grow),
		cmocka_unit_test(runs_are_never_equal),
		cmocka_unit_test(strings_are_interned_and_cut_at_the_limit),
		cmocka_unit_test(an_amended_location_is_found_by_its_new_value_only),
		cmocka_unit_test(a_tally_grows_with_stacks_not_with_ticks_or_cpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
