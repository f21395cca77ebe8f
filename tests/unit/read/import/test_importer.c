/* What every imported file has in common, and what a profile derives when a run or an event enters it. */
#include <unistd.h>

#include "read/import/importer.h"
#include "unit/support/commands.h"

static bool add_ticks(void *ticks, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	*(uint64_t *)ticks += sample->ticks;
	return true;
}

/* The first line is shorter than the head that importers are shown, and then longer. */
static void choosing_an_importer_takes_nothing_from_a_pipe(G_GNUC_UNUSED void **state)
{
	for (size_t length = 1; length < 5000; length *= 8) {
		g_autofree char *name = g_strnfill(length, 'x');
		g_autofree char *text = g_strdup_printf("%s 3\nmain;b 4\n", name);
		g_autoptr(Profile) profile = profile_create();
		uint64_t ticks = 0;
		int ends[2];

		assert_int_equal(pipe(ends), 0);
		assert_int_equal(write(ends[1], text, strlen(text)), strlen(text));
		close(ends[1]);

		g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", ends[0]);
		g_autoptr(Recording) recording = recording_open(path, profile, NULL);

		close(ends[0]);
		assert_non_null(recording);
		assert_true(recording_read_samples(recording, add_ticks, &ticks, NULL));
		assert_int_equal(ticks, 7);
		assert_int_equal(recording_facts(recording)->imported_bytes, strlen(text));
		assert_string_equal(profile_string(profile, profile_function(profile, 1)->name), name);
	}
}

/* The first release knows only the lowest flag, and takes it to mean that a run lacks everything. */
static void a_recording_keeps_what_each_run_lacks(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(Profile) stored = profile_create();
	profile_id partial =
		profile_add_run(scene->profile, &(struct profile_run){ .lacks = RUN_CODE | RUN_COUNTERS });
	profile_id older = profile_add_run(scene->profile, &(struct profile_run){ .flags = 1 });

	assert_false(run_has(scene->profile, partial, RUN_CODE));
	assert_true(run_has(scene->profile, partial, RUN_TIMES | RUN_TASKS));
	save(scene, "partial");
	recording_close(recording_open("partial", stored, NULL));
	assert_true(run_has(stored, scene->run, RUN_EVERYTHING));
	assert_int_equal(profile_run(stored, partial)->flags & 1, 1);
	assert_int_equal(profile_run(stored, partial)->lacks, RUN_CODE | RUN_COUNTERS);
	assert_int_equal(profile_run(stored, older)->lacks, RUN_EVERYTHING);
}

static void an_event_gets_its_kind_as_it_enters_a_profile(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *name, *unit;
		enum event_kind kind;
		enum event_quantity quantity;
	} cases[] = {
		{ "cpu-clock", "nanoseconds", EVENT_CPU_CLOCK, QUANTITY_NANOSECONDS },
		{ "task-clock", "", EVENT_CPU_CLOCK, QUANTITY_NANOSECONDS },
		{ "stalls", "nanoseconds", EVENT_OCCURRENCES, QUANTITY_NANOSECONDS },
		{ "cycles", "events", EVENT_OCCURRENCES, QUANTITY_COUNT },
	};
	g_autoptr(Profile) profile = profile_create();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct profile_event row = { .name = profile_add_string(profile, cases[i].name),
					     .unit = profile_add_string(profile, cases[i].unit) };
		const struct profile_event *event = profile_event(profile, profile_add_event(profile, &row));

		assert_int_equal(event->kind, cases[i].kind);
		assert_int_equal(event->quantity, cases[i].quantity);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(choosing_an_importer_takes_nothing_from_a_pipe),
		cmocka_unit_test(a_recording_keeps_what_each_run_lacks),
		cmocka_unit_test(an_event_gets_its_kind_as_it_enters_a_profile),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
