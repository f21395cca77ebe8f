/* report, export and info as a user runs them, each in a child process, in a folder of the test's own. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/first_screen.h"
#include "read/render/views.h"
#include "unit/support/commands.h"
#include "unit/support/windows.h"

#define FOLDED "export -q --format folded "

/* 10 ms a tick, from 03:05:00 UTC. */
static struct scene *example(void)
{
	struct scene *scene = scene_create();

	scene_ticks(scene, "main;parse;hash", 100);
	scene_ticks(scene, "main;serve;hash", 200);
	scene_switch(scene, "a-very-long-nam", 200);
	scene_ticks(scene, "main;serve;k:write", 400);
	return scene;
}

static int print_first_screen(G_GNUC_UNUSED int argc, G_GNUC_UNUSED char **argv)
{
	g_autoptr(Scene) scene = example();
	g_autoptr(Events) events = events_split(scene->profile, scene->tally);

	cli_print_first_screen(
		events, (struct screen_request){ .style = { .top = DEFAULT_TOP, .height = SCREEN_HEIGHT } });
	return 0;
}

static void report_prints_what_record_did(G_GNUC_UNUSED void **state)
{
	assert_int_equal(run_function(print_first_screen, "record", RLIM_INFINITY), 0);

	g_autofree char *recorded = g_strdup(out);

	succeeds("report");
	assert_string_equal(out, recorded);
	assert_contains(out, "700 ticks");
	assert_lacks(out, "\033");
	assert_string_equal(err, "");
}

static void filters_choose_ticks(G_GNUC_UNUSED void **state)
{
	counts("--pid 100", 300);
	counts("--pid 100,200", 700);
	counts("--comm a-very-long-name-in-full", 400);
	counts("--comm app --comm nobody", 300);
	counts("--library [kernel]", 400);
	counts("--library /bin/app", 300);
	counts("--user", 300);
	counts("--kernel", 400);
	counts("--focus ^serve$", 600);
	counts("--ignore serve", 100);
	counts("--focus serve --ignore write --event cpu-clock", 200);
	counts("--pid 100 --kernel", 0);
	assert_one_line("No tick passes the filters");
	succeeds("report --by thread --user");
	assert_contains(out, "300 of 700 ticks");
	succeeds("info --kernel");
	assert_contains(out, "filtered out           300\n");
	succeeds(FOLDED "--focus parse");
	assert_string_equal(out, "app;main;parse;hash 100\n");
}

/* The local zone is two hours ahead of UTC. */
#define ID_A "4f1c09b7a2d3aaaa"

static void save_owned(const char *path, bool has_users)
{
	g_autoptr(Scene) scene = scene_create();
	const struct {
		struct scene_owner owner;
		unsigned int ticks;
	} parts[] = {
		{ { "/a.slice/web.service", "web.service", NULL, "root", 0 }, 10 },
		{ { "/a.slice/web.service/workers", "web.service", NULL, "www", 33 }, 40 },
		{ { "/docker/" ID_A, NULL, ID_A, "70000", 70000 }, 30 },
		{ { "/", NULL, NULL, "www", 33 }, 15 },
		{ { "[cgroup 77]", NULL, NULL, "www", 33 }, 5 },
	};

	for (uint32_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		struct scene_owner owner = parts[i].owner;

		owner.user = has_users ? owner.user : NULL;
		owner.uid = has_users ? owner.uid : 0;
		scene_thread(scene, "worker", 101 + i);
		scene_own(scene, owner);
		scene_ticks(scene, "main;work", parts[i].ticks);
	}
	if (!has_users)
		scene_postpone(scene);
	save(scene, path);
}

/* @wanted has each row of `report @arguments`, as "name=self ". */
static void has_rows(const char *arguments, const char *wanted)
{
	g_autofree char *line = g_strconcat("report --format json ", arguments, NULL);
	g_autoptr(GString) found = g_string_new(NULL);
	json_t *table = json_from(line), *row;
	size_t i;

	json_array_foreach(json_object_get(table, "rows"), i, row)
		g_string_append_printf(found, "%s=%lld ", json_string_value(json_object_get(row, "name")),
				       json_integer_value(json_object_get(row, "self")));
	json_decref(table);
	assert_string_equal(found->str, wanted);
}

static void a_label_is_a_key(G_GNUC_UNUSED void **state)
{
	static const char *const labels[] = { "env=prod\nversion=41\n", "version=42\n", "version=41\n",
					      "version_2=41\n" };

	for (uint64_t i = 0; i < G_N_ELEMENTS(labels); i++) {
		g_autoptr(Scene) window = window_scene((struct window_facts){
			.start_s = WINDOWS_START_S + 60 * i, .labels = labels[i], .agent = 1 });

		scene_ticks(window, "main;work", 1 << i);
		g_free(window_save(window, "labelled"));
	}
	has_rows("labelled --by label:version", "[none]=8 41=5 42=2 ");
	assert_contains(out, "\"label:version\"");
	assert_string_equal(err, "");
	has_rows("labelled --by label:version --label env=prod", "41=1 ");
	has_rows("labelled --by label:ver", "[none]=15 ");
	assert_contains(err, "no run has the label ver.");
}

static void units_containers_and_users_are_keys_and_filters(G_GNUC_UNUSED void **state)
{
	assert_int_equal(mkdir("owned", 0700), 0);
	save_owned("owned/new.sysprof", true);
	has_rows("owned --by unit", "web.service=50 [none]=45 [unknown]=5 ");
	has_rows("owned --by container", "[none]=65 " ID_A "=30 [unknown]=5 ");
	has_rows("owned --by user", "www=60 70000=30 root=10 ");
	assert_string_equal(err, "");
	has_rows("owned --by user --unit web", "www=40 root=10 ");
	succeeds("report owned --by container");
	assert_contains(out, "30.0%  4f1c09b7a2d3 ");
	counts("owned -u www", 60);
	counts("owned -u 33 -u 70000", 90);
	counts("owned --tid 101,103", 40);

	/* A thread whose user is unknown has the uid 0, but is not root's. */
	save_owned("owned/old.sysprof", false);
	has_rows("owned --by unit", "web.service=100 [none]=90 [unknown]=10 ");
	has_rows("owned --by user", "[unknown]=100 www=60 70000=30 root=10 ");
	assert_contains(err, "the user of 100 ticks is unknown");
	counts("owned -u 0", 10);
	assert_contains(err, "the user of 100 ticks is unknown");
	counts("owned --tid 101,103", 80);
	succeeds("merge owned -o owned.sysprof");
	counts("owned.sysprof -u www", 60);
	assert_contains(err, "the user of 100 ticks is unknown");
}

static void times_are_offsets_clock_times_or_dates(G_GNUC_UNUSED void **state)
{
	counts("--since 1 --until 1500ms", 50);
	counts("--since 0.1m", 100);
	counts("--since 05:05:01 --until 5:05:03.5", 250);
	counts("--since 05:00 --until 05:20", 700);
	counts("--since 23:00 --until 06:00", 700);
	counts("--until 05:20", 700);
	counts("--since 05:20", 0);
	counts("--until 05:00", 0);
	counts("--since '2025-03-01 05:05:06'", 100);
	counts("--until 2025-03-01T03:05:02Z", 200);
	counts("--since 2025-03-01T04:05+01:00 --until 2025-03-02", 700);
}

static void ticks_of_different_events_are_never_added(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();

	scene->next.event = profile_add_event(
		scene->profile,
		&(struct profile_event){ .run = scene->run, .name = scene_string(scene, "page-faults") });
	scene_ticks(scene, "main", 5);
	save(scene, "events");
	counts("events", 700);
	assert_string_equal(err, "");
	succeeds("report events --event page-faults");
	assert_contains(out, "(page-faults): 5 samples for about 50.0M events\n");
	succeeds("export --format folded events");
	assert_one_line("cpu-clock, page-faults");
	counts("events --event page-faults", 5);
	fails("report events --event cycles", 1, "one of: cpu-clock, page-faults");
}

static void only_folded_stacks_mind_mixed_rates(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();
	struct profile_event faster = *profile_event(scene->profile, scene->event);

	faster.period /= 2;
	profile_add_event(scene->profile, &faster);
	save(scene, "mixed");
	counts("mixed", 700);
	assert_string_equal(err, "");
	succeeds("export --format folded mixed");
	assert_one_line("rates differ");
}

static void files_and_folders_add_up(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();

	assert_int_equal(mkdir("spool", 0700), 0);
	fails("report spool", 1, "holds no *.sysprof file");
	scene_postpone(scene);
	save(scene, "spool/a.sysprof");
	scene_postpone(scene);
	save(scene, "spool/b b.sysprof");
	scene_postpone(scene);
	save(scene, "spool/a.sysprof.old");
	assert_true(g_file_set_contents("spool/._a.sysprof", "junk", -1, NULL));
	counts("spool", 1400);
	counts("spool/ -i spool/a.sysprof profile.sysprof", 2100);
	succeeds(FOLDED "--focus parse spool");
	assert_string_equal(out, "app;main;parse;hash 200\n");
}

static void a_cut_file_is_read_with_a_warning(G_GNUC_UNUSED void **state)
{
	g_autofree char *bytes = NULL;
	size_t size;

	assert_true(g_file_get_contents(DEFAULT_RECORDING, &bytes, &size, NULL));
	assert_true(g_file_set_contents("cut", bytes, size - 1, NULL));
	counts("cut", 700);
	assert_one_line("cut is incomplete");
	counts("cut -q", 700);
	assert_string_equal(err, "");
}

static void call_graphs_are_reached_by_their_options(G_GNUC_UNUSED void **state)
{
	counts("--tree", 700);
	succeeds("report --callers hash --cutoff 20");
	assert_contains(out, "serve");
	assert_lacks(out, "parse");
	succeeds("report --callees serve --top 1");
	assert_contains(out, "write");
	assert_lacks(out, "hash");
	fails("report --callers Hashe", 1, "Did you mean: hash.");
	fails("report --callees nothing", 1, "The busiest are: write, hash");
	succeeds("export -o graph.gv");
	read_into(&out, "graph.gv");
	assert_true(g_str_has_prefix(out, "digraph"));
}

static json_int_t figure(const json_t *object, const char *key)
{
	assert_true(json_is_integer(json_object_get(object, key)));
	return json_integer_value(json_object_get(object, key));
}

static void assert_every_byte_counted(const char *line, json_int_t size, json_int_t samples)
{
	succeeds(line);

	g_autoptr(json_t) info = json_loads(out, 0, NULL);
	json_t *encoding = json_object_get(info, "encoding"), *records = json_object_get(encoding, "records");
	json_int_t bytes = 0;

	for (void *at = json_object_iter(records); at; at = json_object_iter_next(records, at))
		bytes += figure(json_object_iter_value(at), "bytes");
	assert_int_equal(bytes, figure(encoding, "unpacked_bytes"));
	assert_int_equal(bytes - figure(encoding, "zstd_saved_bytes") + figure(encoding, "header_bytes") +
				 figure(encoding, "cut_bytes"),
			 size);
	assert_int_equal(figure(json_object_get(records, "samples"), "rows"), samples);
	assert_int_equal(figure(encoding, "cut_bytes") == 0, json_is_true(json_object_get(info, "complete")));
}

static void info_accounts_for_every_byte(G_GNUC_UNUSED void **state)
{
	g_autofree char *bytes = NULL;
	size_t size;

	assert_true(g_file_get_contents(DEFAULT_RECORDING, &bytes, &size, NULL));
	assert_true(g_file_set_contents("short", bytes, size - 3, NULL));
	assert_every_byte_counted("info --format json --kernel", size, 700);
	assert_every_byte_counted("info --format json short " DEFAULT_RECORDING, 2 * size - 3, 1400);
	/* The run's start and duration, the period, 5 functions' starts and sizes, and 700 times and threads.
	 */
	succeeds("info");
	assert_contains(out, "64-bit                       1413 ");
	assert_contains(out, " 11304  ");
}

static void bad_usage_is_one_line_and_status_2(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "report --by colour", "symbol|library|process" },
		{ "report --by label", "label:KEY" },
		{ "report --by label:env=prod", "the key of a label" },
		{ "report --top -1", "whole number" },
		{ "report --top 99999999999999999999", "whole number" },
		{ "report --top", "requires an argument" },
		{ "report --cutoff nan", "percentage" },
		{ "report --cutoff 101", "percentage" },
		{ "report --frobnicate", "--frobnicate" },
		{ "report --pid 1,,2", "--pid" },
		{ "report --pid ''", "--pid" },
		{ "report --focus '('", "regular expression" },
		{ "report --since 1e3", "such as 5m" },
		{ "report --since .", "such as 5m" },
		{ "report --since 9999999999h", "100 years" },
		{ "report --since 25:00", "03:00" },
		{ "report --since 2025-02-30", "03:00" },
		{ "report --since 2 --until 1", "later than" },
		{ "report --user --kernel", "both" },
		{ "info --format 'c\nsv'", "text|json, not 'c\\x0asv'" },
		{ "report --tree --callers main", "only one" },
		{ "report --tree --by thread", "--by" },
		{ "report --callers ''", "take a symbol" },
		{ "export --format folded --cutoff 1", "--format dot" },
		{ "export", "--format html" },
		{ "export -o flame.png", "--format html" },
		{ "export --format dot --title calls", "--format firefox, html and svg" },
		{ "export --format svg --source-dir .", "--format html" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		fails(cases[i][0], EXIT_USAGE, cases[i][1]);
}

static void help_opens_with_examples(G_GNUC_UNUSED void **state)
{
	static const char *const lines[] = { "report --help", "export --help", "info --help" };

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		succeeds(lines[i]);
		assert_contains(out, "[FILE]...\nExamples:\n  sysprof ");
	}
}

static void failures_are_one_line_and_status_1(G_GNUC_UNUSED void **state)
{
	fails("report 'no\033such'", 1, "cannot open no\\x1bsuch");
	fails("info /dev/zero", 1, "not a sysprof recording");
	fails(FOLDED "-o missing/out", 1, "cannot write missing/out");
	fails(FOLDED "-o /dev/full", 1, g_strerror(ENOSPC));
	assert_int_equal(run_within("report", 200), 1);
	assert_one_line("cannot write the output");
}

static void export_replaces_a_file_whole_and_never_a_recording(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autofree char *name = g_strnfill(5000, 'f');
	g_autofree char *text = NULL;

	assert_int_equal(symlink(DEFAULT_RECORDING, "link"), 0);
	fails(FOLDED "-o " DEFAULT_RECORDING, 1, "it is a recording");
	fails(FOLDED "-o link", 1, "it is a recording");
	succeeds("export --focus parse -o out.folded");
	scene_ticks(scene, name, 1);
	save(scene, "large");
	assert_int_equal(run_within("export large -o out.folded", 1000), 1);
	assert_one_line("cannot write");
	read_into(&text, "out.folded");
	assert_string_equal(text, "app;main;parse;hash 100\n");
}

/* Exits with 0 or 1 for whether the command had a child, which would have left its usage behind. */
static int run_and_tell_if_it_forked(int argc, char **argv)
{
	struct rusage children;

	if ((g_str_equal(argv[0], "export") ? command_export : command_report)(argc, argv) ||
	    getrusage(RUSAGE_CHILDREN, &children))
		abort();
	return children.ru_minflt > 0;
}

static bool forks(const char *line)
{
	return run_function(run_and_tell_if_it_forked, line, RLIM_INFINITY);
}

static void only_views_that_look_for_code_start_the_fork_server(G_GNUC_UNUSED void **state)
{
	assert_true(forks("export --format html"));
	assert_true(forks("report --by opcode"));
	assert_true(forks("report --by line"));
	assert_false(forks("export --format svg"));
	assert_false(forks("export --format pprof"));
	assert_false(forks("export --format folded"));
	assert_false(forks("report --by bytecode"));
}

static int enter_folder(void **state)
{
	g_autoptr(Scene) scene = example();

	if (commands_enter_folder(state))
		return -1;
	save(scene, DEFAULT_RECORDING);
	return setenv("TZ", "EET-2", true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(report_prints_what_record_did),
		cmocka_unit_test(filters_choose_ticks),
		cmocka_unit_test(units_containers_and_users_are_keys_and_filters),
		cmocka_unit_test(a_label_is_a_key),
		cmocka_unit_test(times_are_offsets_clock_times_or_dates),
		cmocka_unit_test(ticks_of_different_events_are_never_added),
		cmocka_unit_test(only_folded_stacks_mind_mixed_rates),
		cmocka_unit_test(files_and_folders_add_up),
		cmocka_unit_test(a_cut_file_is_read_with_a_warning),
		cmocka_unit_test(call_graphs_are_reached_by_their_options),
		cmocka_unit_test(info_accounts_for_every_byte),
		cmocka_unit_test(bad_usage_is_one_line_and_status_2),
		cmocka_unit_test(help_opens_with_examples),
		cmocka_unit_test(failures_are_one_line_and_status_1),
		cmocka_unit_test(export_replaces_a_file_whole_and_never_a_recording),
		cmocka_unit_test(only_views_that_look_for_code_start_the_fork_server),
	};

	return cmocka_run_group_tests(tests, enter_folder, commands_remove_folder);
}
