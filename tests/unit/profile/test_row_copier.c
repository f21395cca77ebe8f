#include "profile/row_copier.h"
#include "unit/support/scene.h"

static const char *leaf_name(const struct profile *profile, profile_id stack)
{
	profile_id function = profile_location(profile, profile_stack(profile, stack)->location)->function;

	return profile_string(profile, profile_function(profile, function)->name);
}

static profile_id add_line(struct scene *scene, const char *inlined, uint32_t number)
{
	return profile_add_line(scene->profile, &(struct profile_line){ .name = scene_string(scene, inlined),
									.number = number });
}

static void rows_are_copied_once_and_only_when_asked_for(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Profile) to = profile_create();
	g_autoptr(RowCopier) copier = row_copier_create(scene->profile, to, LOCATIONS_AMENDABLE);
	profile_id unwanted = scene_stack(scene, "other;unwanted"), first = scene_stack(scene, "main;first");
	profile_id copy = row_copier_copy(copier, RECORD_STACKS, first);

	assert_string_equal(leaf_name(to, copy), "first");
	assert_int_equal(row_copier_copy(copier, RECORD_STACKS, first), copy);
	assert_int_equal(row_copier_find(copier, RECORD_STACKS, unwanted), 0);

	profile_id later = row_copier_copy(copier, RECORD_STACKS, scene_stack(scene, "main;later"));

	assert_string_equal(leaf_name(to, later), "later");
	assert_int_equal(profile_stack(to, later)->caller, profile_stack(to, copy)->caller);
	assert_int_equal(profile_location_end(to) - 1, 3);
	assert_int_equal(profile_function_end(to) - 1, 3);
}

static void a_very_tall_stack_is_copied(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Profile) to = profile_create();
	g_autoptr(RowCopier) copier = row_copier_create(scene->profile, to, LOCATIONS_SHARED);
	profile_id function = scene_function(scene, scene->app, "again", 0x1000), stack = 0;

	for (int depth = 0; depth < 300000; depth++)
		stack = scene_call(scene, stack, function);
	assert_int_equal(row_copier_copy(copier, RECORD_STACKS, stack), 300000);
}

static void a_paired_row_stands_for_its_original(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Profile) to = profile_create();
	g_autoptr(RowCopier) copier = row_copier_create(scene->profile, to, LOCATIONS_SHARED);
	struct profile_run row = copy_run_row(to, scene->profile, scene->run);

	profile_add_run(to, &row);
	row_copier_pair(copier, RECORD_RUNS, scene->run, profile_add_run(to, &row));
	assert_int_equal(profile_event(to, row_copier_copy(copier, RECORD_EVENTS, scene->event))->run, 2);
	assert_int_equal(profile_run_end(to), 3);
	assert_string_equal(profile_string(to, row.host), "alpha");
}

static void without_addresses_only_inlined_calls_tell_locations_apart(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Profile) to = profile_create();
	g_autoptr(RowCopier) copier = row_copier_create(scene->profile, to, LOCATIONS_WITHOUT_ADDRESSES);
	profile_id function = scene_function(scene, scene->app, "f", 0x1000), copies[3];
	const char *inlined[] = { "a", "a", "b" };

	for (uint32_t i = 0; i < G_N_ELEMENTS(copies); i++) {
		struct profile_location row = { function, add_line(scene, inlined[i], 10 + i), i };

		copies[i] =
			row_copier_copy(copier, RECORD_LOCATIONS, profile_add_location(scene->profile, &row));
	}
	assert_int_equal(copies[0], copies[1]);
	assert_int_not_equal(copies[0], copies[2]);
}

static void equal_locations_can_be_amended_differently(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Profile) to = profile_create();
	g_autoptr(RowCopier) copier = row_copier_create(scene->profile, to, LOCATIONS_AMENDABLE);
	struct profile_location row = { .function = scene_function(scene, scene->app, "f", 0x1000) };
	profile_id originals[3], copies[2];

	for (uint32_t i = 0; i < G_N_ELEMENTS(originals); i++)
		originals[i] = profile_add_own_location(scene->profile, &row);
	for (uint32_t i = 0; i < G_N_ELEMENTS(copies); i++)
		copies[i] = row_copier_copy(copier, RECORD_LOCATIONS, originals[i]);
	for (uint32_t i = 0; i < G_N_ELEMENTS(originals); i++) {
		row.line = add_line(scene, NULL, 10 + i);
		profile_amend_location(scene->profile, originals[i], &row);
	}
	row_copier_amend(copier);
	for (uint32_t i = 0; i < G_N_ELEMENTS(copies); i++)
		assert_int_equal(profile_line(to, profile_location(to, copies[i])->line)->number, 10 + i);
	assert_int_equal(row_copier_find(copier, RECORD_LOCATIONS, originals[2]), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_are_copied_once_and_only_when_asked_for),
		cmocka_unit_test(a_very_tall_stack_is_copied),
		cmocka_unit_test(a_paired_row_stands_for_its_original),
		cmocka_unit_test(without_addresses_only_inlined_calls_tell_locations_apart),
		cmocka_unit_test(equal_locations_can_be_amended_differently),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
