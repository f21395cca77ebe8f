/* What the export for the Firefox Profiler holds, read as that reads it. */
#include <zlib.h>

#include "unit/support/commands.h"

static json_t *export(const char *arguments)
{
	static char text[1 << 20];
	g_autofree char *line = g_strconcat("export -o out.json.gz ", arguments, NULL);

	succeeds(line);

	gzFile file = gzopen("out.json.gz", "rb");
	int size = gzread(file, text, sizeof(text));

	assert_false(gzdirect(file));
	assert_int_equal(gzclose(file), Z_OK);

	json_t *profile = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);

	assert_non_null(profile);
	return profile;
}

/* Fails unless the table has that column, with a cell for each of its rows. */
static json_t *cell(const json_t *holder, const char *table, const char *column, size_t row)
{
	const json_t *columns = json_object_get(holder, table), *cells = json_object_get(columns, column);

	assert_int_equal(json_array_size(cells), json_integer_value(json_object_get(columns, "length")));
	assert_in_range(row + 1, 1, json_array_size(cells));
	return json_array_get(cells, row);
}

static size_t index_at(const json_t *holder, const char *table, const char *column, size_t row)
{
	return json_integer_value(cell(holder, table, column, row));
}

static const char *string_at(const json_t *shared, size_t index)
{
	return json_string_value(json_array_get(json_object_get(shared, "stringArray"), index));
}

static size_t length_of(const json_t *holder, const char *table)
{
	return json_integer_value(json_object_get(json_object_get(holder, table), "length"));
}

static void append_stack(GString *text, const json_t *profile, size_t stack)
{
	const json_t *shared = json_object_get(profile, "shared");
	const json_t *categories = json_object_get(json_object_get(profile, "meta"), "categories");
	size_t category =
		index_at(shared, "frameTable", "category", index_at(shared, "stackTable", "frame", stack));
	size_t start = text->len, offset;

	do {
		size_t frame = index_at(shared, "stackTable", "frame", stack);
		size_t function = index_at(shared, "frameTable", "func", frame);

		offset = index_at(shared, "stackTable", "prefixOffset", stack);
		g_string_insert(text, start,
				string_at(shared, index_at(shared, "funcTable", "name", function)));
		g_string_insert(text, start, offset ? ";" : "");
		stack -= offset;
	} while (offset);
	g_string_append_printf(
		text, " (%s)\n",
		json_string_value(json_object_get(json_array_get(categories, category), "name")));
}

static void append_markers(GString *text, const json_t *shared, const json_t *thread)
{
	for (size_t i = 0; i < length_of(thread, "markers"); i++) {
		const json_t *waker = json_object_get(cell(thread, "markers", "data", i), "waker");

		g_string_append_printf(text, " %g to %g %s %s\n",
				       json_number_value(cell(thread, "markers", "startTime", i)),
				       json_number_value(cell(thread, "markers", "endTime", i)),
				       string_at(shared, index_at(thread, "markers", "name", i)),
				       waker ? string_at(shared, json_integer_value(waker)) : "-");
	}
}

/* Each thread, then the time, weight, stack and category of each of its samples, and then its markers. */
static void assert_threads(const json_t *profile, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const json_t *thread;
	size_t index;

	json_array_foreach(json_object_get(profile, "threads"), index, thread) {
		g_string_append_printf(text, "%s/%s %s/",
				       json_string_value(json_object_get(thread, "processName")),
				       json_string_value(json_object_get(thread, "name")),
				       json_string_value(json_object_get(thread, "pid")));
		text_append_json(text, json_object_get(thread, "tid"), JSON_ENCODE_ANY);
		g_string_append_c(text, '\n');
		for (size_t i = 0; i < length_of(thread, "samples"); i++) {
			g_string_append_printf(text, " %g %g ",
					       json_number_value(cell(thread, "samples", "time", i)),
					       json_number_value(cell(thread, "samples", "weight", i)));
			append_stack(text, profile, index_at(thread, "samples", "stack", i));
		}
		append_markers(text, json_object_get(profile, "shared"), thread);
	}
	assert_string_equal(text->str, expected);
}

static double meta_number(const json_t *profile, const char *key)
{
	return json_number_value(json_object_get(json_object_get(profile, "meta"), key));
}

static const json_t *first_thread(const json_t *profile)
{
	return json_array_get(json_object_get(profile, "threads"), 0);
}

static void each_tick_keeps_its_time_and_thread(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene->next.time_ns = 20500000;
	scene_ticks(scene, "main;serve;k:write", 2);
	scene_thread(scene, "old name", 101);
	scene_ticks(scene, "main;/app.py!run", 1);
	scene_thread(scene, "\"\033]0;", 101);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "serve", 1);
	/* Samples are only nearly in order. */
	scene_switch(scene, "app", 100);
	scene->next.time_ns = 1000000;
	scene_ticks(scene, "serve", 1);
	save(scene, "in");

	g_autoptr(json_t) profile = export("in"), part = export("in --since 0.03 --until 0.04");

	assert_threads(profile, "app/app 100/100\n"
				" 1 1 [truncated];serve (Native)\n"
				" 20.5 1 main;serve;write (Kernel)\n"
				" 30.5 1 main;serve;write (Kernel)\n"
				"app/\"\\x1b]0; 100/101\n"
				" 40.5 1 main;run (Python)\n"
				" 50.5 1 [truncated];serve (Native)\n");
	assert_int_equal(meta_number(profile, "startTime"), SCENE_START_NS / 1000000);
	assert_int_equal(meta_number(profile, "profilingEndTime"), 10000);
	assert_int_equal(meta_number(profile, "interval"), 10);
	assert_int_equal(index_at(first_thread(profile), "samples", "threadCPUDelta", 1), 10000000);
	assert_threads(part, "app/app 100/100\n 0.5 1 main;serve;write (Kernel)\n");
	assert_int_equal(meta_number(part, "startTime"), SCENE_START_NS / 1000000 + 30);
}

static void a_wait_is_spread_over_its_time_and_marked(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create_wall();
	profile_id timer = scene_waker(scene, WAKER_TIMER, 0, NULL);

	scene->next.time_ns = 100000000;
	scene_wait(scene, "main;k:do_nanosleep", 3, STATE_SLEEPING, timer);
	scene_wait(scene, "main;k:do_nanosleep", 2, STATE_RUNNABLE, 0);
	scene->next.time_ns = 155000000;
	scene_ticks(scene, "main", 1);
	save(scene, "in");

	g_autoptr(json_t) profile = export("in");

	assert_threads(profile, "app/app 100/100\n"
				" 105 1 main;do_nanosleep (Sleeping)\n"
				" 115 1 main;do_nanosleep (Sleeping)\n"
				" 125 1 main;do_nanosleep (Sleeping)\n"
				" 135 1 main;do_nanosleep (Runnable)\n"
				" 145 1 main;do_nanosleep (Runnable)\n"
				" 155 1 main (Native)\n"
				" 100 to 130 sleeping [timer]\n"
				" 130 to 150 runnable -\n");
	assert_int_equal(index_at(first_thread(profile), "samples", "threadCPUDelta", 4), 0);
	assert_int_equal(index_at(first_thread(profile), "samples", "threadCPUDelta", 5), 10000000);
}

static void processes_that_share_a_pid_stay_apart(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene->next.time_ns = 0;
	scene_ticks(scene, "main", 1);
	save(scene, "one");
	save_text("two", "# hostname : beta\n# reference time: x = 1740798301.0 (TOD) = 5.0 (monotonic)\n"
			 "app   100/100       5.000000:    2500000 cpu-clock: \n\t            12c6 main "
			 "(/bin/app)\n\n");

	g_autoptr(json_t) profile = export("one two");

	/* The rates differ, so the weights are milliseconds. */
	assert_threads(profile, "app on alpha/app 100/100\n 0 10 main (Native)\n"
				"app on beta/app 100.1/\"100.1\"\n 1000 2.5 main (Native)\n");
}

static void stacks_without_times_are_given_none(G_GNUC_UNUSED void **state)
{
	save_text("in", "app;main;a 2.5\napp;main;b 1\n");

	g_autoptr(json_t) profile = export("in");

	assert_threads(profile, "app/app ?/\"?\"\n 0 2.5 app;main;a (Native)\n 0 1 app;main;b (Native)\n");
	assert_null(json_object_get(json_object_get(first_thread(profile), "samples"), "threadCPUDelta"));
	assert_contains(err, "all are at time 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_tick_keeps_its_time_and_thread),
		cmocka_unit_test(a_wait_is_spread_over_its_time_and_marked),
		cmocka_unit_test(processes_that_share_a_pid_stay_apart),
		cmocka_unit_test(stacks_without_times_are_given_none),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
