/* `diff DIR OLD NEW`, whose sides are times or labels within one folder. */
#include <stdlib.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

/* From 03:00 UTC: ten minutes of version 41, then five of version 42, in which `grown` costs double. */
static int enter_folder(void **state)
{
	if (commands_enter_folder(state) || setenv("TZ", "UTC", true))
		return -1;
	for (uint64_t i = 0; i < 15; i++) {
		g_autoptr(Scene) window = window_scene(
			(struct window_facts){ .start_s = WINDOWS_START_S + 60 * i,
					       .labels = i < 10 ? "version=41\n" : "version=42\n",
					       .agent = 1 });

		scene_ticks(window, "main;steady", 600);
		scene_ticks(window, "main;grown", i < 10 ? 300 : 600);
		g_free(window_save(window, "w"));
	}
	return 0;
}

static double side_figure(const json_t *diff, const char *side, const char *key)
{
	return json_number_value(json_object_get(json_object_get(diff, side), key));
}

static void times_and_labels_choose_the_same_windows(G_GNUC_UNUSED void **state)
{
	static const char *const lines[] = {
		"diff w 03:00..03:10 03:10..03:15 --format json",
		"diff w ..03:10 03:10.. --format json",
		"diff w version=41 version=42 --format json",
		"diff w version=41 +10m..+15m --format json",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		g_autoptr(json_t) diff = json_from(lines[i]);
		const json_t *first = json_array_get(json_object_get(diff, "rows"), 0);

		assert_int_equal(side_figure(diff, "old", "seconds"), 600);
		assert_int_equal(side_figure(diff, "old", "total_ticks"), 9000);
		assert_int_equal(side_figure(diff, "new", "seconds"), 300);
		assert_int_equal(side_figure(diff, "new", "total_ticks"), 6000);
		assert_string_equal(json_string_value(json_object_get(first, "name")), "grown");
		assert_int_equal(json_number_value(json_object_get(first, "change_percent")), 100);
	}
}

static void the_heading_has_only_each_sides_own_windows(G_GNUC_UNUSED void **state)
{
	succeeds("diff w version=41 version=42");
	assert_contains(out, "Old (version=41): 600.0 s in 10 runs");
	assert_contains(out, "New (version=42): 300.0 s in 5 runs");
	assert_lacks(out, " of 15000 ticks");
}

static void a_pages_title_names_no_folder_that_it_need_not(G_GNUC_UNUSED void **state)
{
	assert_int_equal(g_mkdir_with_parents("private/old", 0700), 0);
	assert_int_equal(g_mkdir_with_parents("private/new", 0700), 0);
	succeeds("merge w -o private/old/cpu.sysprof");
	succeeds("merge w -o private/new/cpu.sysprof");
	succeeds("export --format html private/old/cpu.sysprof --comm a/b");
	assert_contains(out, ": cpu.sysprof --comm a/b</title>");
	succeeds("diff --format html private/old/cpu.sysprof private/new/cpu.sysprof");
	assert_contains(out, ": old/cpu.sysprof → new/cpu.sysprof</title>");
	succeeds("diff --format html private/old/ version=41 03:10..");
	assert_contains(out, ": old, version=41 → 03:10..</title>");
}

static void one_recording_has_sides_too(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;early", 500);
	scene_ticks(scene, "main;late", 500);
	save(scene, "one");

	g_autoptr(json_t) diff = json_from("diff one 0s..5s 5s..10s --format json");
	const json_t *first = json_array_get(json_object_get(diff, "rows"), 0);

	assert_string_equal(json_string_value(json_object_get(first, "name")), "late");
	assert_int_equal(json_integer_value(json_object_get(first, "old_self")), 0);
	assert_int_equal(json_integer_value(json_object_get(first, "new_self")), 500);
}

static void a_side_that_cannot_be_had_is_named(G_GNUC_UNUSED void **state)
{
	fails("diff w version=41 version=43", EXIT_FAILURE, "version=43: no run has those labels");
	fails("diff w 03:00..03:10 04:00..04:10", EXIT_FAILURE, "04:00..04:10: nothing was recorded from");
	fails("diff 03:00..03:10 03:10..03:15", EXIT_USAGE, "name a folder or a recording first");
	fails("diff w 03:00 03:10", EXIT_USAGE, "times such as 03:00..03:20");
	fails("diff w w w", EXIT_USAGE, "name two folders");
	fails("diff - version=41 version=42", EXIT_USAGE, "a pipe cannot be read");
	fails("diff w --since 03:00 03:00..03:10 03:10..03:15", EXIT_USAGE, "OLD and NEW are labels");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_and_labels_choose_the_same_windows),
		cmocka_unit_test(the_heading_has_only_each_sides_own_windows),
		cmocka_unit_test(one_recording_has_sides_too),
		cmocka_unit_test(a_pages_title_names_no_folder_that_it_need_not),
		cmocka_unit_test(a_side_that_cannot_be_had_is_named),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
