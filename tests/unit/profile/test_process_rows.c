/* One process is one row over any number of runs, and two processes are two. */
#include <zlib.h>

#include "unit/support/commands.h"
#include "unit/support/windows.h"

#define HOUR 3600
#define BOOT_S (WINDOWS_START_S - HOUR)

#define AT(minute, ...)                                                                                      \
	((struct window_facts){ .start_s = WINDOWS_START_S + 60 * (uint64_t)(minute), __VA_ARGS__ })
#define DB(...)                                                                                              \
	{                                                                                                    \
		.name = "db", .pid = 700, __VA_ARGS__                                                        \
	}
#define SAVE(folder, window, ...)                                                                            \
	window_save_tasks(folder, window, (struct task_facts[]){ __VA_ARGS__, { 0 } })

/* @ticks are those of each row, in order, with spaces between them. */
static void assert_rows(const char *by, const char *files, const char *ticks)
{
	g_autofree char *line = g_strdup_printf("report -q --top 0 --format json --by %s %s", by, files);
	g_autoptr(json_t) table = json_from(line);
	g_autoptr(GString) found = g_string_new(NULL);
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(table, "rows"), i, row)
		g_string_append_printf(found, "%s%lld", i ? " " : "",
				       json_integer_value(json_object_get(row, "self")));
	if (!g_str_equal(found->str, ticks))
		fail_msg("%s: the rows have %s ticks, not %s", line, found->str, ticks);
}

/* Merging must change nothing. */
static void assert_processes(const char *files, const char *ticks)
{
	g_autofree char *merge = g_strconcat("merge -o merged ", files, NULL);

	assert_rows("process", files, ticks);
	succeeds(merge);
	assert_rows("process", "merged", ticks);
}

static unsigned int occurrences(const char *text, const char *part)
{
	g_auto(GStrv) pieces = g_strsplit(text, part, 0);

	return g_strv_length(pieces) - 1;
}

/* Leaves the JSON that is packed into the page of @files as the output. */
static void read_page_data(const char *files)
{
	g_autofree char *line = g_strconcat("export --format html ", files, NULL);
	uLongf room = 1 << 16;
	size_t size;

	succeeds(line);

	const char *start = strchr(strstr(out, "<script id=\"data\""), '>') + 1;
	g_autofree char *text = g_strndup(start, strcspn(start, "<"));
	g_autofree uint8_t *packed = g_base64_decode(text, &size);

	g_free(out);
	out = g_malloc0(room + 1);
	assert_int_equal(uncompress((uint8_t *)out, &room, packed, size), Z_OK);
}

static void save_daemon(const char *folder, uint64_t boot)
{
	for (int minute = 0; minute < 6; minute++) {
		uint32_t agent = 1 + minute / 3;
		g_autoptr(Scene) window = window_scene(AT(minute, .agent = agent, .boot = boot));

		for (uint32_t tid = 700; tid <= 701; tid++) {
			window_switch(window, (struct task_facts)DB(.serial = 10 * agent, .tid = tid,
								    .start_s = boot));
			scene_ticks(window, tid == 700 ? "main;work" : "main;?", tid == 700 ? 3 : 1);
		}
		g_free(window_save(window, folder));
	}
}

static void a_daemon_is_one_row_in_every_view(G_GNUC_UNUSED void **state)
{
	for (uint64_t boot = 0; boot <= 1; boot++) {
		save_daemon("daemon", boot);
		assert_processes("daemon", "24");
		assert_rows("thread", "daemon", "18 6");
		assert_rows("thread", "merged", "18 6");
		succeeds("report daemon");
		assert_contains(out, "db (700)");
		assert_contains(err, "db (700): 25% of ticks are unnamed");
		read_page_data("daemon");
		assert_int_equal(occurrences(out, "\"pid\":700"), 2);
		assert_contains(out, "db (700): 25%");
	}
}

static void new_recordings_tell_processes_apart_exactly(G_GNUC_UNUSED void **state)
{
	SAVE("exact", AT(0, .agent = 1, .boot = 5), DB(.serial = 1, .start_s = 9));
	SAVE("exact", AT(1, .agent = 2, .boot = 5), DB(.serial = 2, .start_s = 9));
	/* The PID is used again, there is an exec, the machine boots again, and a clone of it has another
	 * name. */
	SAVE("exact", AT(2, .agent = 3, .boot = 5), DB(.serial = 1, .start_s = 99));
	SAVE("exact", AT(3, .agent = 4, .boot = 5), DB(.serial = 1, .start_s = 99, .exec_id = 1));
	SAVE("exact", AT(4, .agent = 5, .boot = 6), DB(.serial = 1, .start_s = 9));
	SAVE("exact", AT(5, .agent = 6, .boot = 6, .host = "beta"), DB(.serial = 1, .start_s = 9));
	assert_processes("exact", "2 1 1 1 1");
	succeeds("report exact");
	assert_contains(out, "db x5");
	read_page_data("exact");
	assert_int_equal(occurrences(out, "\"pid\":700"), 5);
}

static void a_tick_before_the_exec_id_is_raised_is_no_process(G_GNUC_UNUSED void **state)
{
	SAVE("exec", AT(0, .agent = 1, .boot = 5), DB(.serial = 1), DB(.serial = 1, .exec_id = 1));
	assert_processes("exec", "2");
	SAVE("exec", AT(1, .agent = 1, .boot = 5), DB(.serial = 1, .exec_id = 1));
	assert_processes("exec", "3");
}

static void old_windows_link_only_the_last_holder_of_a_pid(G_GNUC_UNUSED void **state)
{
	SAVE("before", AT(0, .agent = 1), DB(.serial = 1));
	SAVE("before", AT(1, .agent = 1), DB(.serial = 2), DB(.serial = 2));
	SAVE("after", AT(2, .agent = 2), DB(.serial = 1), DB(.serial = 1), DB(.serial = 1), DB(.serial = 1));
	SAVE("after", AT(3, .agent = 2), DB(.serial = 2), DB(.serial = 2), DB(.serial = 2));
	assert_processes("before after", "6 3 1");
	assert_processes("after before", "6 3 1");
}

static void old_windows_stay_apart_where_they_differ(G_GNUC_UNUSED void **state)
{
	const struct {
		struct window_facts window;
		struct task_facts task;
		const char *ticks;
	} cases[] = {
		{ AT(1, .agent = 2, .kernel = "6.1"), DB(.container = "aa"), "2" },
		{ AT(1, .agent = 2, .kernel = "6.1", .labels = "a=b\n"), DB(), "2" },
		/* `record` may run beside an agent, but two agents at once are two hosts of one name. */
		{ AT(0, .seconds = 9, .kernel = "6.1"), DB(), "2" },
		{ AT(0, .seconds = 9, .agent = 2, .kernel = "6.1"), DB(), "1 1" },
		{ AT(1, .agent = 2, .kernel = "6.2"), DB(), "1 1" },
		{ AT(1, .agent = 2, .kernel = "6.1", .host = "beta"), DB(), "1 1" },
		{ AT(1, .agent = 2, .kernel = "6.1"), DB(.container = "bb"), "1 1" },
		{ AT(1, .agent = 2, .kernel = "6.1"), { .name = "web", .pid = 700 }, "1 1" },
		{ AT(1, .kernel = "6.1", .target = "the command with pid 700"), DB(), "1 1" },
		/* After an upgrade, the start time says whether it was there before. */
		{ AT(9, .agent = 2, .kernel = "6.1", .boot = 5, .boot_s = BOOT_S), DB(.start_s = 10), "2" },
		{ AT(9, .agent = 2, .kernel = "6.1", .boot = 5, .boot_s = BOOT_S), DB(.start_s = HOUR + 300),
		  "1 1" },
	};

	SAVE("first", AT(0, .agent = 1, .kernel = "6.1"), DB(.serial = 7, .container = "aa"));
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *folder = g_strdup_printf("second%zu", i);
		g_autofree char *both = g_strconcat("first ", folder, NULL);

		SAVE(folder, cases[i].window, cases[i].task);
		assert_processes(both, cases[i].ticks);
	}
}

static void a_restart_continues_its_own_host_among_namesakes(G_GNUC_UNUSED void **state)
{
	for (int minute = 0; minute < 4; minute++) {
		SAVE("one", AT(minute, .agent = minute < 2 ? 1 : 2), DB());
		SAVE("other", AT(minute, .agent = 3), DB(), DB());
	}
	assert_processes("one other", "8 4");
}

static void one_pid_on_two_hosts_is_told_apart_in_text(G_GNUC_UNUSED void **state)
{
	SAVE("pair", AT(0, .agent = 1), DB(), DB());
	succeeds("report pair --by process");
	assert_lacks(out, "host");
	SAVE("pair", AT(0, .agent = 2, .host = "beta"), DB());
	succeeds("report pair --by process");
	assert_contains(out, "host alpha\n       1");
	assert_contains(out, "host beta\n");
	succeeds("report pair --by thread");
	assert_contains(out, "host beta\n");
}

static void pprof_gives_each_tick_the_labels_of_its_own_run(G_GNUC_UNUSED void **state)
{
	SAVE("labelled", AT(0, .agent = 1, .labels = "version=early\n"), DB());
	SAVE("labelled", AT(1, .agent = 2, .labels = "version=late\n"), DB());
	succeeds("export labelled -o labelled.pb.gz");

	int status;

	assert_true(g_spawn_command_line_sync(
		"sh -c 'zgrep -q early labelled.pb.gz && zgrep -q late labelled.pb.gz'", NULL, NULL, &status,
		NULL));
	assert_int_equal(status, 0);
}

static void folded_files_share_their_processes(G_GNUC_UNUSED void **state)
{
	save_text("a.folded", "app;_start;main;a 1\n");
	save_text("b.folded", "app;_start;main;b 2\n");
	assert_rows("process", "a.folded b.folded", "3");
}

/* Each of 70,000 compilers has a tick in two windows. A service starts only after them. */
static void pooled_processes_are_still_counted_once(G_GNUC_UNUSED void **state)
{
	for (int minute = 0; minute < 2; minute++) {
		g_autoptr(Scene) window = window_scene(AT(minute, .agent = 1, .boot = 5));
		profile_id stack = scene_stack(window, "main;?");

		for (uint32_t pid = 1000; pid < 71000; pid++) {
			window_switch(window,
				      (struct task_facts){ .name = "cc1", .pid = pid, .serial = pid });
			scene_ticks_at(window, stack, 1);
		}
		window_switch(window, (struct task_facts)DB());
		scene_ticks(window, "main", 5);
		g_free(window_save(window, "busy"));
	}
	succeeds("report busy");
	assert_contains(out, "cc1 x70000");
	assert_contains(out, "db (700)");
	assert_contains(err, "cc1 x70000: 100% of ticks are unnamed");
	succeeds("report busy --by process --top 1 --format json");
	assert_contains(out, "\"omitted_rows\": 70000");
	succeeds("report busy --pid 70999");
	assert_contains(out, "cc1 (70999)");
	succeeds("export busy -o busy.pb.gz");
	assert_contains(err, "--unlimited keeps them all apart");
}

static void a_service_is_linked_across_any_number_of_short_processes(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) window = window_scene(AT(0, .agent = 1));

	window_switch(window, (struct task_facts)DB());
	scene_ticks(window, "main", 1);
	for (uint32_t pid = 1000; pid < 140000; pid++)
		window_switch(window, (struct task_facts){ .name = "cc1", .pid = pid, .serial = pid });
	g_free(window_save(window, "builder"));
	SAVE("builder", AT(1, .agent = 2), DB());
	assert_rows("process", "builder", "2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_daemon_is_one_row_in_every_view),
		cmocka_unit_test(new_recordings_tell_processes_apart_exactly),
		cmocka_unit_test(a_tick_before_the_exec_id_is_raised_is_no_process),
		cmocka_unit_test(old_windows_link_only_the_last_holder_of_a_pid),
		cmocka_unit_test(old_windows_stay_apart_where_they_differ),
		cmocka_unit_test(a_restart_continues_its_own_host_among_namesakes),
		cmocka_unit_test(one_pid_on_two_hosts_is_told_apart_in_text),
		cmocka_unit_test(pprof_gives_each_tick_the_labels_of_its_own_run),
		cmocka_unit_test(folded_files_share_their_processes),
		cmocka_unit_test(pooled_processes_are_still_counted_once),
		cmocka_unit_test(a_service_is_linked_across_any_number_of_short_processes),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
