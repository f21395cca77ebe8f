/* The text of `perf script`, in the shapes that its options give it. A live test reads real output. */
#include "read/export/gzip.h"
#include "unit/support/commands.h"

#define HEADER                                                                                               \
	"# ========\n# captured on    : Sat Mar  1 03:05:00 2025\n# hostname : alpha\n"                      \
	"# cmdline : perf record python3 -c import a\n\nprint(a)\n"                                          \
	"# event : name = cpu-clock, , { sample_period, sample_freq } = 1000, freq = 1\n"
#define DATE "# reference time: 2025-03-01 03:05:00.0 = 1740798300.0 (TOD) = 14.0 (monotonic)\n"
#define MAIN "\t            12c6 main+0x79 (/bin/app)\n\n"
#define HOT "\t            11c2 hot+0x1b (/bin/app)\n"
#define GRAPHS                                                                                               \
	"app     7/7     [001]    15.000000:    1000000 cpu-clock:ppp: \n" HOT MAIN                          \
	"web 2     7/8     [000]    15.500000:    1000000 cpu-clock:ppp: \n"                                 \
	"\tffffffff81000010 read+0x10 ([kernel.kallsyms])\n" MAIN                                            \
	"app     9/9     [001]    17.000000:    1000000 cpu-clock:ppp: \n" HOT MAIN
#define GRAPHS_FOLDED "app;main;hot 2\nweb 2;main;read_[k] 1\n"

static void save_bytes(const void *bytes, size_t size)
{
	assert_true(g_file_set_contents("in", bytes, size, NULL));
}

static void assert_folds_to(const char *expected)
{
	succeeds("export --format folded in");
	assert_string_equal(out, expected);
	assert_string_equal(err, "");
}

static void assert_reads_as(const char *text, const char *expected)
{
	save_text("in", text);
	assert_folds_to(expected);
}

static void assert_refused(const char *text, const char *cause)
{
	save_text("in", text);
	fails("report in", 1, cause);
}

static void call_graphs_keep_their_tasks_cpus_and_times(G_GNUC_UNUSED void **state)
{
	assert_reads_as(HEADER DATE GRAPHS, GRAPHS_FOLDED);
	counts("in --pid 7", 2);
	counts("in --comm 'web 2'", 1);
	counts("in --host alpha --library app", 2);
	counts("in --since 0.4 --until 1", 1);
	counts("in --since 2025-03-01T03:05:02Z", 1);
	succeeds("report in --by thread");
	assert_contains(out, "web 2");
	succeeds("report in --by cpu --format csv");
	assert_contains(out, "\"1\",\"\",2,");
	succeeds("merge -o merged in");
	counts("merged --pid 7 --since 0.4", 1);
}

static void a_lone_id_tells_threads_of_one_name_apart(G_GNUC_UNUSED void **state)
{
	save_text("in", "app     7    15.000000:    1000000 cpu-clock: \n" MAIN
			"app     8    15.500000:    1000000 cpu-clock: \n" MAIN);
	succeeds("report in --by thread");
	assert_contains(out, "50.0%  app (7)");
	assert_contains(out, "50.0%  app (8)");
}

static void what_the_text_does_not_say_is_not_shown(G_GNUC_UNUSED void **state)
{
	save_text("in", GRAPHS);
	succeeds("report in");
	assert_contains(out, "spanning 2.0 s, sampled every 1 ms");
	assert_lacks(out, "busy");
	assert_lacks(out, "Hz");
	assert_lacks(out, "lost");

	g_autoptr(json_t) facts = json_from("info in --format json");

	assert_true(json_is_null(json_object_get(facts, "start")));
	assert_true(json_is_null(json_object_get(facts, "duration_ns")));
	assert_true(json_is_null(json_object_get(facts, "hz")));
	succeeds("report in --since 0.4");
	assert_contains(out, "from +0.400s to +2.000s");
	save_text("dated", HEADER DATE GRAPHS);
	fails("report in dated --since 0.4", 1, "no date, unlike the rest");
	fails("report in --since 2025-03-01T03:05:02Z", 2, "no date");
	fails("report in --unit a.service", 1, "no cgroups");
	fails("report in --host alpha", 1, "no host");
	save_text("other", GRAPHS GRAPHS);
	succeeds("report in other --by time");
	assert_lacks(out, "1970");
	succeeds("diff in dated");
	assert_lacks(out, "ms/s");
	succeeds("annotate in");
	assert_contains(out, "another tool's file does not say");
	fails("diff in in --basis second", 1, "does not say how long");
	/* Without -F +pid, the one id may be a thread's. */
	save_text("in", "app     8    15.000000:    1000000 cpu-clock: \n" MAIN);
	fails("report in --pid 8", 1, "no PIDs");
	save_text("in", "app \n" HOT MAIN);
	fails("report in --since 1", 1, "no times");
}

static void any_list_of_fields_reads(G_GNUC_UNUSED void **state)
{
	static const char *const starts[] = {
		"app",
		"app     7",
		"app     7/7     [001] ",
		"app     7 cycles:u: ",
		"app     7          1 cycles: ",
		"app     7 [001] U        15.000000123: ",
		"app     7 2025-03-01 03:05:00.250000    15.000000:          1 cpu_core/cycles/P: ",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		g_autofree char *graph = g_strconcat(starts[i], "\n" HOT MAIN, NULL);
		g_autofree char *flat =
			g_strconcat("   ", starts[i], "     55d0c0de11c2 hot (/bin/app)\n", NULL);

		assert_reads_as(graph, "app;main;hot 1\n");
		assert_reads_as(flat, "app;[truncated];hot 1\n");
	}
	assert_reads_as("app     7    15.000000: cycles:                0 [unknown] ([unknown])\n" HOT MAIN,
			"app;main;hot 1\n");
	/* As Android's simpleperf prints it. */
	assert_reads_as("app\t7 [001] 15.25:\t\t1000 task-clock:u:\n        12c6\tmain() (/bin/app)\n\n",
			"app;main() 1\n");
	assert_reads_as("\n\t            11c2 hot\n\t            12c6 main\n\n", "main;hot 1\n");
	assert_reads_as(
		"app     7 [001]    15.000000: sched:sched_switch: prev_comm=a ==> next_pid=12\n" HOT MAIN,
		"app;main;hot 1\n");
}

static void names_may_look_like_other_fields(G_GNUC_UNUSED void **state)
{
	static const char *const comms[] = { "Web Content 2", "a: b 12.5: [3]", "# x",
					     "cafe",          "tmux: server",   "7" };

	for (size_t i = 0; i < G_N_ELEMENTS(comms); i++) {
		g_autofree char *text =
			g_strconcat(comms[i], "     7    15.000000:          1 cycles: \n" MAIN, NULL);
		g_autofree char *expected = g_strconcat(comms[i], ";main 1\n", NULL);

		assert_reads_as(text, expected);
	}
	assert_reads_as(
		"app     7    15.000000:          1 cycles: \n"
		"\t            1305 Box<int, void (*)(int)>::operator()+0x11 (/opt/my app (v2)/a (deleted))\n"
		"\t            1400 _ZN2gc3runEv+0x1 (/lib/libgc.so)\n"
		"\t    7f0000001000 step+0x4 (/tmp/perf-7.map)\n\n",
		"app;step_[j];gc::run;Box<int, void (*)(int)>::operator() 1\n");
	counts("in --library a", 1);
}

static void inlined_calls_and_lines_are_kept(G_GNUC_UNUSED void **state)
{
	assert_reads_as("app     7    15.000000:          1 cycles: \n"
			"\t            11c2 peek+0x1b\n  app.c:4 (inlined)\n" HOT "  app.c:9\n" MAIN,
			"app;main;hot;peek_[i] 1\n");
	succeeds("report in --by line");
	assert_contains(out, "app.c:4");
	assert_reads_as(
		"app     7    15.000000:          1 cycles: \n\t            11c2 peek+0x1b (inlined)\n" HOT
			MAIN,
		"app;main;hot;peek_[i] 1\n");
}

static void events_stay_apart_and_shares_go_by_periods(G_GNUC_UNUSED void **state)
{
	save_text("in", "app     7    15.000000:         30 cycles:u: \n" HOT MAIN
			"app     7    15.100000:         10 cycles:u: \n" MAIN
			"app     7    15.200000:          7 cycles:k: \n" MAIN
			"app     7    15.250000: PERF_RECORD_LOST lost 12\n"
			"app     7    15.300000:          5 page-faults: \n" MAIN);
	succeeds("report in --event cycles:u --format json");
	assert_contains(out, "\"self_percent\": 75.0,");
	assert_contains(err, "perf lost 12 samples");
	counts("in --event cycles:k", 1);
	counts("in --event page-faults", 1);
}

static void the_way_it_was_saved_does_not_matter(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) text = g_string_new(BYTE_ORDER_MARK GRAPHS);
	g_autoptr(GString) packed = g_string_new(NULL);
	size_t size;

	g_string_replace(text, "\n", "  \r\n", 0);
	g_string_replace(text, "\t", "    ", 0);
	assert_reads_as(g_strchomp(text->str), GRAPHS_FOLDED);

	g_autofree char *utf16 = g_convert(text->str, -1, "UTF-16LE", "UTF-8", NULL, &size, NULL);

	save_bytes(utf16, size);
	assert_folds_to(GRAPHS_FOLDED);
	/* Two members, as `cat a.gz b.gz` makes. */
	gzip_append(packed, utf16, 101);
	gzip_append(packed, utf16 + 101, size - 101);
	save_bytes(packed->str, packed->len);
	assert_folds_to(GRAPHS_FOLDED);
}

static void a_file_that_is_cut_off_says_so(G_GNUC_UNUSED void **state)
{
	save_text("in", GRAPHS "app     7/7     [001]    18.000000:    1000000 cpu-clock:ppp: \n" HOT
			       "\t   12c6 ma");
	succeeds("export --format folded in");
	assert_string_equal(out, "app;[truncated];hot 1\n" GRAPHS_FOLDED);
	assert_contains(err, "cut off");
	fails("report in --strict", 1, "cut off");
}

static void a_bad_line_is_named(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) deep = g_string_new("app     7    15.000000: cycles: \n");
	g_autofree char *name = g_strnfill(1 << 20, 'x');
	g_autofree char *long_line = g_strconcat(GRAPHS, name, "x\n", NULL);

	assert_refused(GRAPHS "Segmentation fault\033\n",
		       "line 13: it should be a frame, or a sample with a time");
	assert_contains(err, "'Segmentation fault\\x1b'");
	assert_refused(GRAPHS HOT, "line 13: it should be the start of a sample");
	assert_refused("app     7    15.000000: cycles: \n\tmain (/bin/app)\n",
		       "line 2: it should be a frame");
	assert_refused("app cycles: \n" MAIN "# x cycles: \n" MAIN, "line 5: a frame follows a comment");
	assert_refused(HEADER "Warning: 3 events were out of order\n" GRAPHS,
		       "line 8: it should be a sample with a time");
	assert_refused(HEADER, "no samples");
	assert_refused(long_line, "line 13: the line is over the limit of 1 MiB");
	for (int i = 0; i <= 8192; i++)
		g_string_append(deep, HOT);
	assert_refused(deep->str, "line 8194: a stack is over the limit of 8,192 frames");
}

static void a_perf_data_gets_the_command_that_converts_it(G_GNUC_UNUSED void **state)
{
	save_text("my run.data", "PERFILE2 and so on");
	fails("report 'my run.data'", 1,
	      "perf script --header --show-lost-events -F +pid,+ip,+sym,+dso -i 'my run.data' > 'my "
	      "run.data'.txt");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(call_graphs_keep_their_tasks_cpus_and_times),
		cmocka_unit_test(a_lone_id_tells_threads_of_one_name_apart),
		cmocka_unit_test(what_the_text_does_not_say_is_not_shown),
		cmocka_unit_test(any_list_of_fields_reads),
		cmocka_unit_test(names_may_look_like_other_fields),
		cmocka_unit_test(inlined_calls_and_lines_are_kept),
		cmocka_unit_test(events_stay_apart_and_shares_go_by_periods),
		cmocka_unit_test(the_way_it_was_saved_does_not_matter),
		cmocka_unit_test(a_file_that_is_cut_off_says_so),
		cmocka_unit_test(a_bad_line_is_named),
		cmocka_unit_test(a_perf_data_gets_the_command_that_converts_it),
	};

	return cmocka_run_group_tests(tests, commands_enter_folder, commands_remove_folder);
}
