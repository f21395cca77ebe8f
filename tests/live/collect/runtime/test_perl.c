/* Perl's own subs in stacks: of the distribution's interpreter, or of SYSPROF_TEST_PERL. */
#include "live/support/container.h"
#include "live/support/language.h"

/* Perl's frames may have native ones between them, and the loop that runs them is gone. */
#define NATIVES "(;(?!Perl_runops_standard)[^;]*[^];])*"
#define CALLS(name) ";" JIT(name)
#define SUB(name) CALLS("main::" name)
#define PROGRAM "_start;__libc_start_main" NATIVES ";perl_run" CALLS("\\(main program\\)")
#define HOT CALLS("Worker::hot") NATIVES
/* List::Util's own function has a name only if its file has symbols. */
#define CHAIN SUB("chain") SUB("through_c") "(;[^;]*[^];]){2}" SUB("__ANON__") SUB("callback") HOT

/* The same without marks and native frames. A script that was not stopped also starts and ends in a
 * recording. */
#define TOP "\\(main program\\);"
#define CHAIN_CALLS "main::chain;(main::through_c;main::__ANON__;main::callback;Worker::hot|main::spent)"

static const struct language perl = {
	.variable = "SYSPROF_TEST_PERL",
	.interpreter = "/usr/bin/perl",
	.scenes = "scenes.pl",
	.chain = PROGRAM CHAIN,
	.calls = TOP CHAIN_CALLS,
	.unread = "Perl_runops_standard",
};

static const struct stacks *record_scene(const char *name)
{
	return record_scene_of(&perl, name, "");
}

static void assert_nearly_all_are_read(const struct stacks *stacks)
{
	assert_mostly_whole(stacks, WHOLE_WITH_LANGUAGE("Perl_runops_standard"));
}

static unsigned int line_with(const char *words)
{
	char **lines = split_text(read_file(built("tests/workloads/scenes.pl")), "\n");
	unsigned int index = 0;

	while (!strstr(lines[index], words))
		index++;
	return index + 1;
}

static json_t *rows_of(const char *options)
{
	return json_object_get(read_json(text("report --no-native --top 0 %s", options)), "rows");
}

/* Debian's program has the interpreter linked in, and this one of its programs takes it from libperl. */
TEST(interpreter_in_libperl)
{
	struct language shared = perl;

	shared.variable = "";
	shared.interpreter = g_strchomp((char *)run("sh -c 'ls /usr/bin/perl5*-linux-gnu'")->out);
	known_chain(&(void *){ &shared });
}

TEST(every_kind_of_call)
{
	static const char *const kinds[] = {
		SUB("in_sort_block") NATIVES ";Perl_sortsv_flags" NATIVES CALLS("\\(sort block\\)"),
		SUB("in_sort_sub") NATIVES ";Perl_sortsv_flags" NATIVES SUB("by_heat"),
		SUB("in_regex") NATIVES ";Perl_regexec_flags" NATIVES CALLS("\\(regex block\\)"),
		SUB("in_defer") NATIVES ";Perl_leave_scope" NATIVES CALLS("\\(defer block\\)"),
		SUB("in_eval_string") CALLS("\\(eval\\)"),
		SUB("in_eval_block"),
		SUB("in_try"),
		SUB("in_file") CALLS("\\(require\\)"),
		SUB("in_begin") CALLS("\\(eval\\)") NATIVES ";Perl_call_list;Perl_call_sv" SUB("BEGIN"),
		SUB("in_lexical") CALLS("lexical"),
		SUB("by_heat"),
		SUB("in_wide_names") CALLS("Café::生成"),
		SUB("in_signal") NATIVES ";Perl_call_sv" SUB("by_heat"),
		SUB("in_destructor") NATIVES ";Perl_call_sv" CALLS("Odd::DESTROY"),
		SUB("in_format") SUB("REPORT"),
		SUB("in_second_loop") "(;[^;]*[^];]){2}" SUB("__ANON__") SUB("after_evals"),
		SUB("in_idle_block") NATIVES ";Perl_amagic_call" SUB("by_heat"),
		NULL,
	};
	const struct stacks *stacks =
		record_stopped(&perl,
			       start_stopped(text("%s %s kinds 1000", interpreter_of(&perl),
						  built("tests/workloads/scenes.pl"))),
			       text("--unwind %s", variant));
	g_autofree char *any = g_strjoinv("|", (char **)kinds);

	for (const char *const *kind = kinds; *kind; kind++)
		assert_ticks(stacks, text(PROGRAM SUB("kinds") "%s" HOT, *kind), 1);
	assert_chain(stacks, JIT("Worker::hot"), text(PROGRAM SUB("kinds") "(%s)" HOT, any));
	assert_nearly_all_are_read(stacks);
}

TEST(lines_and_source)
{
	record_scene("chain");

	json_t *line = json_array_get(rows_of("--by line"), 0);

	assert_string_equal(json_text(line, "file"), built("tests/workloads/scenes.pl"));
	assert_int_equal(json_count(line, "line"), line_with("# the hot line"));
	assert_string_equal(json_text(line, "function"), "Worker::hot");
	assert_matches(run("sysprof annotate --no-native --symbol Worker::hot")->out, "# the hot line");
}

/* Between a call and the callee's first statement, Perl's current line is still the caller's. */
TEST(no_sub_gets_the_line_of_another)
{
	static const char *const marks[][2] = { { "main::tiny", "# the tiny line" },
						{ "main::small", "# the small line" },
						{ "main::fibonacci", "# the recursive line" },
						{ "main::calls", "# the calling line" } };
	const struct stacks *stacks = record_scene("calls");

	assert_no_false_frame(
		stacks,
		TOP "main::calls;(main::spent|main::small;main::tiny|main::fibonacci(;main::fibonacci){14})");
	assert_nearly_all_are_read(stacks);
	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
		json_t *function = json_array_get(
			json_object_get(read_json(text("annotate --no-native --symbol %s", marks[i][0])),
					"functions"),
			0);
		json_t *lines = json_object_get(function, "lines");

		assert_int_equal(json_array_size(lines), 1);
		assert_int_equal(json_count(json_array_get(lines, 0), "line"), line_with(marks[i][1]));
	}
}

TEST(line_directive_names_the_template)
{
	record_scene("templated");

	json_t *line = json_array_get(rows_of("--by line"), 0);

	assert_string_equal(json_text(line, "name"), "page.tt:7");
	assert_string_equal(json_text(line, "function"), "main::templated");
}

TEST(anonymous_subs_are_told_apart)
{
	record_scene("namesakes");

	json_t *rows = rows_of("--by symbol");

	for (size_t i = 0; i < 2; i++) {
		assert_string_equal(json_text(json_array_get(rows, i), "name"), "main::__ANON__");
		assert_int_equal(json_count(json_array_get(rows, i), "line"),
				 line_with(i ? "# the second closure" : "# the first closure"));
	}
}

/* The script is at that path only for the container's processes. */
TEST(source_from_a_container)
{
	struct child *child =
		start_in_container(text("%s " CONTAINER_FILES "%s chain %u", interpreter_of(&perl),
					built("tests/workloads/scenes.pl"), test_ms()));

	wait_until_stopped(child);

	struct child *recorder = start_recorder(text("sysprof record -F %u -p %d", test_hz(), child->pid));

	advance(child);
	stop_recorder(recorder);

	json_t *line = json_array_get(rows_of("--by line"), 0);

	assert_false(g_file_test(json_text(line, "file"), G_FILE_TEST_EXISTS));
	assert_matches(json_text(line, "source"), "# the hot line$");
	assert_matches(run("sysprof annotate --no-native")->out, "# the hot line");
	complete(child);
	assert_matches(run("sysprof annotate --no-native")->out, "was not found|container that has ended");
}

TEST(source_by_a_relative_path)
{
	run(text("install -m 644 %s near.pl", built("tests/workloads/scenes.pl")));
	record("auto", text("%s near.pl chain %u nonstop", interpreter_of(&perl), test_ms()));
	assert_matches(run("sysprof report --by line --no-native")->out,
		       " near\\.pl:[0-9]+ +Worker::hot .* for 1 \\.\\. ");
}

#define MAKERS                                                                                               \
	"main::(evaluated(;main::evaluate(;\\(eval\\))?)?|(evaluate|packaged|in_own_file)(;\\(eval\\))?|"    \
	"renamed|spent)"

static void assert_churn_lends_no_name(const char *scene, const char *even, const char *odd)
{
	const struct stacks *stacks = record_scene(scene);

	assert_no_false_frame(stacks, text(TOP "main::%s;(\\(require\\).*|main::churn;(" MAKERS
					       "|(main::even;%s|main::odd_;%s);Worker::hot))",
					   scene, even, odd));
	assert_ticks(stacks, text(".*" SUB("even") CALLS("%s") HOT, even), 1);
	assert_ticks(stacks, text(".*" SUB("odd_") CALLS("%s") HOT, odd), 1);
	assert_nearly_all_are_read(stacks);
}

TEST(reused_subs_lend_no_name)
{
	assert_churn_lends_no_name(variant, "Made::Even", "Made::Odd_");
}

TEST(reused_packages_lend_no_name)
{
	assert_churn_lends_no_name("packages", "Even::run", "Odd_::run");
}

TEST(reused_subs_lend_no_file)
{
	assert_churn_lends_no_name("files", "main::__ANON__", "main::__ANON__");
	for (const char *const *caller = (const char *[]){ "even", "odd_", NULL }; *caller; caller++) {
		const char *libraries =
			run(text("sysprof report --by library --top 0 --focus ^main::%s$", *caller))->out;

		require(matches(libraries, " even\\.pl") == g_str_equal(*caller, "even") &&
				matches(libraries, " odd_\\.pl") == g_str_equal(*caller, "odd_"),
			"%s calls only its own file:\n%s", *caller, libraries);
	}
}

TEST(each_thread_has_its_own_subs)
{
	const struct stacks *stacks = record_scene("threaded");

	assert_no_false_frame(stacks, TOP "main::threaded(;.*)?|main::in_thread;" CHAIN_CALLS);
	assert_chain(stacks, JIT("Worker::hot"), THREAD NATIVES ";Perl_call_sv" SUB("in_thread") CHAIN);
}

TEST(ended_threads_lend_no_name)
{
	const struct stacks *stacks = record_scene("short_threads");

	assert_no_false_frame(stacks, TOP "main::short_threads(;.*)?|"
					  "main::in_(even|odd)_thread;main::evaluate;\\(eval\\)|"
					  "main::in_even_thread;main::even;Made::Even;Worker::hot|"
					  "main::in_odd_thread;main::odd_;Made::Odd_;Worker::hot");
	assert_ticks(stacks, THREAD ".*" HOT, 1);
	/* A thread that clones the interpreter has made the clone its current one. */
	assert_ticks(stacks, PROGRAM SUB("short_threads") NATIVES ";perl_clone" NATIVES,
		     MAX(1, ticks_of_chain(stacks, ".*;perl_clone(;.*)?") / 2));
}

TEST(forked_child)
{
	assert_chain(record_scene("forked"), JIT("Worker::hot"), PROGRAM SUB("forked") CHAIN);
}

TEST(deep_recursion)
{
	assert_chain(record_scene("deep"), JIT("Worker::hot"),
		     PROGRAM SUB("deep") "(" SUB("recurse") "){500}" CHAIN);
}

TEST(recursion_past_the_limit_is_marked)
{
	assert_chain(record_scene("too_deep"), JIT("Worker::hot"),
		     TRUNCATED "(" SUB("recurse") "){1019}" CHAIN);
	assert_matches(full_report(), "truncated: they pass the limit of 1,024 frames");
}

/* From its first instruction to its last, on the manual of a module that comes with it. */
TEST(pod2man)
{
	const char *interpreter = interpreter_of(&perl);
	const char *manual = run(text("%s -MPod::Man -e 'print $INC{\"Pod/Man.pm\"}'", interpreter))->out;
	g_autofree char *folder = g_path_get_dirname(interpreter);
	g_autoptr(GString) files = g_string_new(NULL);

	for (int i = 0; i < 40; i++)
		g_string_append_printf(files, " %s page", manual);
	run(text("sysprof record -q -F %u -- %s %s/pod2man%s", test_hz(), interpreter, folder, files->str));

	const struct stacks *stacks = read_stacks("");

	assert_nearly_all_are_read(stacks);
	assert_chain(stacks, JIT("Pod::Simple::BlackBox::parse_lines"),
		     PROGRAM "(" SUB("format_file") ")?(" CALLS(
			     "Pod::(Man|Simple)::parse_(from_file|file|"
			     "lines)") ")+" CALLS("Pod::Simple::BlackBox::parse_lines") ANY_CALLEES);
}

/* It also shows that the faults below are all that is wrong with the pretence. */
TEST(build_without_threads)
{
	assert_ticks(record("auto", text("false_perl-5.36 none %u", test_ms())),
		     MAIN CALLS("\\(main program\\)") CALLS("Some::sub") ";hot", enough_ticks());
	assert_string_equal(json_text(json_array_get(rows_of("--by line"), 0), "name"), "/app/false.pl:3");
}

static void assert_native_with_hint(const char *command, const char *hint)
{
	assert_stand_in_is_unread(text("false_perl-%s", command), "Perl_runops_standard", hint);
}

TEST(faulty_structures_give_no_frames)
{
	assert_native_with_hint(text("5.36 %s", variant), "runs them in its own way");
}

TEST(other_releases_give_no_frames)
{
	assert_native_with_hint("5.34 none", "older than 5\\.36");
	assert_native_with_hint("5.37 none", "no stable release");
	assert_native_with_hint("5.46 none", "upgrade sysprof");
}

LIVE_TESTS(LANGUAGE_CASES(perl), CASE(interpreter_in_libperl), BOTH_UNWINDERS(every_kind_of_call),
	   CASE(lines_and_source), CASE(no_sub_gets_the_line_of_another),
	   CASE(line_directive_names_the_template), CASE(anonymous_subs_are_told_apart),
	   CASE(source_from_a_container), CASE(source_by_a_relative_path),
	   VARIANT(reused_subs_lend_no_name, "evals"), VARIANT(reused_subs_lend_no_name, "redefinitions"),
	   VARIANT(reused_subs_lend_no_name, "renamings"), CASE(reused_packages_lend_no_name),
	   CASE(reused_subs_lend_no_file), CASE(each_thread_has_its_own_subs),
	   CASE(ended_threads_lend_no_name), CASE(forked_child), CASE(deep_recursion),
	   CASE(recursion_past_the_limit_is_marked), CASE(pod2man), CASE(build_without_threads),
	   VARIANT(faulty_structures_give_no_frames, "no-sub"),
	   VARIANT(faulty_structures_give_no_frames, "wild-name"),
	   VARIANT(faulty_structures_give_no_frames, "cycle"), CASE(other_releases_give_no_frames))
