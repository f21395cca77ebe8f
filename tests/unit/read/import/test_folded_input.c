/* Folded stacks in place of a recording. */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "unit/support/commands.h"

#define EXPORT "export --format folded "

#define OURS                                                                                                 \
	"Web Content;[truncated];run_[j];step_[i];[unknown]_[j] 4\n"                                         \
	"app;_start;main;operator new(unsigned long, int) 30\n"                                              \
	"app;_start;main;outer_[i];inner_[i];libc.so.6+0x1f0;read_[k] 20\n"                                  \
	"app;_start;main;worker 2 1\n"                                                                       \
	"kworker/0:1;ret_from_fork_[k];kthread_[k] 5\n"

/* As py-spy writes them, with no process. */
#define ROOTED "<module> (app.py:9) 2\n<module> (app.py:9);work (app.py:3) 7\n"

static void assert_reads_as(const char *text, const char *expected)
{
	save_text("in", text);
	succeeds(EXPORT "in");
	assert_string_equal(out, expected);
	assert_string_equal(err, "");
}

static void assert_refused(const char *bytes, size_t size, const char *cause)
{
	assert_true(g_file_set_contents("in", bytes, size ?: strlen(bytes), NULL));
	fails("report in", 1, cause);
}

static void our_own_export_comes_back(G_GNUC_UNUSED void **state)
{
	assert_reads_as(OURS, OURS);
	counts("in --kernel", 25);
	counts("in --comm 'Web Content'", 4);
	counts("in --library [jit]", 4);
	succeeds(EXPORT "in --no-inline --focus ^read");
	assert_string_equal(out, "app;_start;main;libc.so.6+0x1f0;read_[k] 20\n");
	succeeds("report in --top 0 --format csv");
	assert_lacks(out, "\"app\"");
	assert_lacks(out, "truncated");
	succeeds("merge -o merged in");
	succeeds(EXPORT "merged");
	assert_string_equal(out, OURS);
	save_text("in", OURS "clone;clone3;start_thread;copy 2\n");
	counts("in --comm clone", 2);
	counts("in --focus '^(app|clone)$'", 0);
}

static void a_first_name_that_may_be_a_function_stays_one(G_GNUC_UNUSED void **state)
{
	assert_reads_as(ROOTED, ROOTED);
	succeeds("report in --format csv");
	assert_contains(out, "\"<module> (app.py:9)\",\"[unknown]\",2,9,");
	assert_reads_as("app;main 3\napp;main;hot 5\n", "app;main 3\napp;main;hot 5\n");
	counts("in --comm app", 8);
	assert_reads_as("_start;__libc_start_main;main 3\n", "_start;__libc_start_main;main 3\n");
	counts("in --focus ^_start", 3);
	assert_reads_as(" 3\na;;b 1\nc_[i];d_[i] 2\n[truncated];e 1\n",
			"[truncated];e 1\n[unknown] 3\na;[unknown];b 1\nc_[i];d_[i] 2\n");
}

static void the_way_it_was_saved_changes_nothing(G_GNUC_UNUSED void **state)
{
	static const char *const forms[] = {
		"\xef\xbb\xbfmain;a b 3\r\n\r\nmain;c 4\r\n",
		"main;a b 3\rmain;c 4",
		"# interval: 100\n\n \t\n  main;a b\t3 \nmain;never 0\nmain;c   004\n\n",
		"main;c 1\nmain;a b 3\n\xef\xbb\xbfmain;c 3\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		assert_reads_as(forms[i], "main;a b 3\nmain;c 4\n");
	save_text("in", forms[0]);
	save_text("copy", forms[1]);
	counts("in copy", 7);
}

static void pipes_and_folders_will_do(G_GNUC_UNUSED void **state)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], OURS, strlen(OURS)), strlen(OURS));
	close(ends[1]);

	g_autofree char *path = g_strdup_printf("/dev/fd/%d", ends[0]);

	counts(path, 60);
	close(ends[0]);
	assert_int_equal(mkdir("folder", 0700), 0);
	save_text("folder/a.folded", OURS);
	save_text("folder/b.folded", ROOTED);
	counts("folder", 69);
}

static void a_bad_line_is_named(G_GNUC_UNUSED void **state)
{
	assert_refused("a 1\r\n\r\na;b\r\n", 0, "line 3: it should end in a space and a number");
	assert_refused("a 1\nb -2\n", 0, "line 2");
	assert_refused("a 1\nb 1.5\033\n", 0, "ends in '1.5\\x1b'");
	assert_refused("a 1,000\n", 0, "or folded stacks. On line 1");
	assert_refused("a 1\nb 99999999999999999999999\n", 0, "limit of 2^48");
	assert_refused("\n\n", 0, "holds no folded stack");
	assert_refused("a 1 2\nb 3 4\nc 5 6\n", 0, "two counts");
	assert_refused("Attaching 1 probe...\n\n@[\n    main+12\n]: 5\n", 0, "bpftrace");
	assert_refused("\0m\0 \0\x31", 6, "UTF-16");
}

static void fractions_keep_their_shares(G_GNUC_UNUSED void **state)
{
	static const char *const quarters[] = { "a 31.23\nb 10.41\n",    "a 0.3\nb .1\n",
						"a 7.5e-07\nb 2.5E-7\n", "a 3.0\nb 1.\n",
						"a 3e+06\nb 1e6\n",      "a 1\nb 0.33333333333333331\n",
						"a 3\nb 1\nc 1e-300\n" };

	for (size_t i = 0; i < G_N_ELEMENTS(quarters); i++) {
		save_text("in", quarters[i]);
		succeeds("report in --format json");
		assert_contains(out, "\"self_percent\": 75.0,");
		assert_contains(out, "\"self_percent\": 25.0,");
	}
	assert_reads_as("a 3.0\nb 1.000\n", "a 3\nb 1\n");
	save_text("in", "a 0.05\nb 31.2\n");
	succeeds(EXPORT "in");
	assert_string_equal(out, "a 0.05\nb 31.20\n");
	counts("in", 3125);
	assert_contains(err, "multiplied by 100.");
	succeeds("report -q in");
	assert_contains(out, "3125 samples (the counts times 100)");
	succeeds("report -q in --format json");
	assert_contains(out, "\"folded_scale\": 100,");
	assert_refused("a 1e-12\nb 3e-12\n", 0, "limit of 9 decimals");
	assert_refused("a 1\nb 1e999\n", 0, "limit of 2^48");
	assert_refused("a 1\nb 1.2.3\n", 0, "ends in '1.2.3'");
	assert_refused("a 1\nb 1,5\n", 0, "ends in '1,5'");
	assert_refused("a 1\nb 0x10\n", 0, "ends in '0x10'");
	assert_refused("a 1\nb nan\n", 0, "ends in 'nan'");
}

static void files_with_different_decimals_add_up(G_GNUC_UNUSED void **state)
{
	static const char *const lines[] = { EXPORT "whole tenths fine", EXPORT "merged" };

	save_text("whole", "a 2\n");
	save_text("tenths", "a 0.5\nb 1.5\n");
	save_text("fine", "b 0.125\n");
	succeeds("merge -o merged fine whole tenths");
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		succeeds(lines[i]);
		assert_string_equal(out, "a 2.500\nb 1.625\n");
	}
	save_text("alike", "a 0.25\nb 1.25\n");
	counts("tenths alike", 350);
	save_text("huge", "a 100000000000000\n");
	fails("report huge fine", 1, "limit of 2^48");
}

static void a_method_is_one_function_in_all_its_tiers(G_GNUC_UNUSED void **state)
{
	assert_reads_as("run_[0];bar_[1] 10\nrun_[0];bar_[j] 10\nrun_[j];bar_[0] 5\n",
			"run_[j];bar_[j] 25\n");
	counts("in --comm run", 25);
	assert_reads_as("a;get_[i]_[j] 1\na;get_[j]_[i] 2\n", "a;get_[i] 3\n");
	assert_reads_as("a;_[0];table_[2];wake_[w] 1\n", "a;_[0];table_[2];wake_[w] 1\n");
}

static void a_semicolon_after_every_stack_is_no_frame(G_GNUC_UNUSED void **state)
{
	assert_reads_as("main; 2\nmain;work; 7\n", "main 2\nmain;work 7\n");
	assert_reads_as("main; 2\nmain;work 7\n", "main;[unknown] 2\nmain;work 7\n");
}

static void a_diff_of_any_length_is_told_from_names_with_numbers(G_GNUC_UNUSED void **state)
{
	static const char *const diffs[] = { "a;b 10 20\n", "a;b 10 20\na;c 5 0\na;d 1 3\n", "a;b 10 0\n",
					     "a;b 0.5 1.25\r\na;c\t2\t3\r\n",
					     "# two columns\n 3 4\nworker 1 5 6\nworker 2 5 6\n" };

	for (size_t i = 0; i < G_N_ELEMENTS(diffs); i++)
		assert_refused(diffs[i], 0, "two counts");
	assert_reads_as("a 1\na;worker 2 5\n", "a 1\na;worker 2 5\n");
	assert_reads_as("worker 1 5\nworker 2 6\nworker 3 7\n", "worker 1 5\nworker 2 6\nworker 3 7\n");
	assert_reads_as("worker 1 5\nnone 0\n", "worker 1 5\n");
	assert_reads_as("a;sha256 5\na;7 2\n", "a;7 2\na;sha256 5\n");
}

static void limits_are_named(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *piece;
		unsigned int most;
		const char *cause;
	} limits[] = { { ";f", 8191, "8,192 frames" },
		       { ";f_[i]", 1023, "limit of 1,024" },
		       { "x", 65535, "65,536 bytes" } };

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		g_autoptr(GString) line = g_string_new("m 1\n");

		for (unsigned int piece = 0; piece < limits[i].most; piece++)
			g_string_insert(line, line->len - 3, limits[i].piece);
		save_text("in", line->str);
		succeeds("merge -o merged in");
		counts("merged", 1);
		assert_refused(g_string_insert(line, line->len - 3, limits[i].piece)->str, 0,
			       limits[i].cause);
	}
}

static void nothing_is_invented(G_GNUC_UNUSED void **state)
{
	static const char *const lines[] = {
		"report in",        "report in --by thread",  "report in --by cpu",
		"report in --tree", "export in --format dot", "info in",
		"diff in in"
	};
	static const char *const inventions[] = { "0.0 s", "Hz",   "0 CPU", "CPU 0",        "(0)", "(0/0)",
						  "busy",  "lost", "1970",  "whole stacks", "ms" };

	save_text("in", OURS);
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		succeeds(lines[i]);
		for (size_t j = 0; j < G_N_ELEMENTS(inventions); j++)
			assert_lacks(out, inventions[j]);
	}
	succeeds("report in --by thread --format json");
	assert_contains(out, "\"pid\": null, \"tid\": null");
	succeeds("info in --format json");
	assert_contains(out, "\"duration_ns\": null");
	fails("report in --since 1", 1, "no PIDs or times");
	fails("report in --pid 0", 1, "no PIDs or times");
	fails("diff in in --basis second", 1, "no time or rate");
	fails("annotate in", 1, "no addresses");
	fails("symbolize in", 1, "no addresses");
}

static void they_compare_by_share_but_never_add_to_ticks(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;a", 500);
	scene_ticks(scene, "main;b", 500);
	save(scene, "recording");
	save_text("in", "app;main;a 7000\napp;main;b 3000\n");
	counts("recording in", 1000);
	succeeds("diff recording in --format csv");
	assert_contains(out, "\n\"a\",\"\",\"more\",true,20.0,40.0,");
	save_text("in", "main;a 7007007\nmain;b 3003003\n");
	save_text("other", "main;a 5005005\nmain;b 5005005\n");
	assert_int_equal(run_within("diff other in --fail-above 1", RLIM_INFINITY), 3);
	assert_contains(err, "sums of periods");
	/* Decimals are no further samples, and do not change the unit of a cost. */
	save_text("in", "main;a 7.001\nmain;b 3\n");
	save_text("other", "main;a 5\nmain;b 5.5\n");
	succeeds("diff other in --basis run --format csv");
	assert_contains(out, "\n\"a\",\"\",\"noise\",false,2.001,");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(our_own_export_comes_back),
		cmocka_unit_test(a_first_name_that_may_be_a_function_stays_one),
		cmocka_unit_test(the_way_it_was_saved_changes_nothing),
		cmocka_unit_test(pipes_and_folders_will_do),
		cmocka_unit_test(a_bad_line_is_named),
		cmocka_unit_test(fractions_keep_their_shares),
		cmocka_unit_test(files_with_different_decimals_add_up),
		cmocka_unit_test(a_method_is_one_function_in_all_its_tiers),
		cmocka_unit_test(a_semicolon_after_every_stack_is_no_frame),
		cmocka_unit_test(a_diff_of_any_length_is_told_from_names_with_numbers),
		cmocka_unit_test(limits_are_named),
		cmocka_unit_test(nothing_is_invented),
		cmocka_unit_test(they_compare_by_share_but_never_add_to_ticks),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
