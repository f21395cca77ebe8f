/* CPython's own functions in stacks: of the distribution's interpreter, or of SYSPROF_TEST_PYTHON. */
#include "live/support/language.h"

/* Python frames may have native ones between them, and the interpreter's own are gone. */
#define NATIVES "(;(?!_PyEval_EvalFrameDefault)[^;]*[^];])*"
#define PY(name) NATIVES ";" JIT(name)
#define MODULE "_start;__libc_start_main" PY("<module>")
#define HOT PY("Worker\\.hot") NATIVES
#define CHAIN PY("chain") ";" JIT("through_c") ";[^;]+" PY("callback") ";" JIT("Worker\\.hot") NATIVES
#define ANY_PYTHON ".*_\\[j\\].*"

static const struct language cpython = {
	.variable = "SYSPROF_TEST_PYTHON",
	.interpreter = "/usr/bin/python3",
	.options = "-I -S",
	.scenes = "scenes.py",
	.chain = MODULE CHAIN,
	.calls = "<module>;chain;(through_c;callback;Worker\\.hot|until_spent)",
	.unread = "_PyEval_EvalFrameDefault",
};

static const struct stacks *record_scene(const char *name, const char *options)
{
	return record_scene_of(&cpython, name, options);
}

/* The first tick has no Python frames, and a few are spent on the way to the hot function. */
static void assert_mostly(const struct stacks *stacks, const char *chain, uint64_t of_ticks)
{
	assert_ticks(stacks, chain, MAX(enough_ticks(), of_ticks * (emulated() ? 80 : 95) / 100));
}

static uint64_t all_ticks(const struct stacks *stacks)
{
	return ticks_of_chain(stacks, ".*");
}

static json_t *top_row(const char *options)
{
	return json_array_get(json_object_get(read_json(text("report %s", options)), "rows"), 0);
}

static unsigned int line_with(const char *words)
{
	char **lines = split_text(read_file(built("tests/workloads/scenes.py")), "\n");
	unsigned int index = 0;

	while (!strstr(lines[index], words))
		index++;
	return index + 1;
}

TEST(chain_through_a_c_callback)
{
	const struct stacks *stacks = record_scene("chain", text("--unwind %s", variant));
	json_t *line = top_row("--by line --no-native");

	assert_mostly(stacks, MODULE CHAIN, all_ticks(stacks));
	assert_chain(stacks, JIT("Worker\\.hot"), MODULE CHAIN);
	assert_unwound_by(variant);
	assert_string_equal(json_text(line, "file"), built("tests/workloads/scenes.py"));
	assert_int_equal(json_count(line, "line"), line_with("# the hot line"));
	assert_string_equal(json_text(line, "library"), "scenes.py");
	assert_mostly(read_stacks("--no-native"),
		      JIT("<module>") ";" JIT("chain") ";" JIT("through_c") ";" JIT("callback") ";" JIT(
			      "Worker\\.hot"),
		      all_ticks(stacks));
}

TEST(threads_with_and_without_the_gil)
{
	const struct stacks *stacks = record_scene("threads", "");

	assert_chain(stacks, JIT("Worker\\.hot"), THREAD PY("threads\\.<locals>\\.run") CHAIN);
	assert_ticks(stacks,
		     THREAD PY("threads\\.<locals>\\.run") PY("without_gil") NATIVES ";deflate" ANY_CALLEES,
		     enough_ticks());
	assert_mostly(stacks, THREAD PY("threads\\.<locals>\\.run") ANY_CALLEES,
		      ticks_of_chain(stacks, THREAD ".*"));
}

TEST(forked_child)
{
	assert_chain(record_scene("forked", ""), JIT("Worker\\.hot"), MODULE PY("forked") CHAIN);
}

TEST(generators_coroutines_and_wide_names)
{
	assert_chain(record_scene("kinds", ""), JIT("Worker\\.hot"),
		     MODULE PY("kinds") PY("coroutine") PY("awaited") PY("Café\\.__init__") PY("生成")
			     PY("𠮷") HOT);
}

TEST(reused_code_lends_no_name)
{
	const struct stacks *stacks = record_scene("reuse", "");

	assert_chain(stacks, JIT("Worker\\.hot"),
		     MODULE PY("reuse") "(" PY("even") PY("even[0-9]{6}") "|" PY("odd")
			     PY("odd_[0-9]{6}") ")" HOT);
	/* Most are freed long before their tick is read, and the last ones with their process. */
	assert_mostly(stacks, ANY_PYTHON, all_ticks(stacks));
}

TEST(reused_code_lends_no_file)
{
	record_scene("reuse_of_one_name", "");
	for (const char *const *caller = (const char *[]){ "even", "odd", NULL }; *caller; caller++) {
		const char *libraries =
			run(text("sysprof report --by library --top 0 --focus ^%s$", *caller))->out;

		require(matches(libraries, " even\\.py") == g_str_equal(*caller, "even") &&
				matches(libraries, " odd_\\.py") == g_str_equal(*caller, "odd"),
			"%s calls only its own file:\n%s", *caller, libraries);
	}
}

TEST(deep_recursion)
{
	assert_chain(record_scene("deep", ""), JIT("Worker\\.hot"),
		     MODULE PY("deep") "(;" JIT("recurse") "){500}" CHAIN);
}

TEST(recursion_past_the_limit_is_marked)
{
	assert_chain(record_scene("too_deep", ""), JIT("Worker\\.hot"),
		     TRUNCATED "(;" JIT("recurse") "){1020}" CHAIN);
	assert_matches(full_report(), "truncated: they pass the limit of 1,024 frames");
}

TEST(function_too_large_to_copy)
{
	assert_chain(record_scene("huge", ""), JIT("Worker\\.hot"), MODULE PY("huge") PY("long") CHAIN);
}

TEST(exception_thrown_into_a_coroutine)
{
	const struct stacks *stacks = record_scene("thrown", "");

	assert_mostly(stacks, MODULE PY("thrown") PY("passer") PY("catcher") CHAIN, all_ticks(stacks));
}

TEST(subinterpreter_and_its_caller)
{
	const struct stacks *stacks = record_scene("subinterpreter", "");

	assert_mostly(stacks, MODULE PY("subinterpreter") PY("enter") PY("<module>") PY("inner") NATIVES,
		      ticks_of_chain(stacks, ".*;PyRun_StringFlags;.*"));
}

TEST(borrowed_interpreter_is_read_or_counted)
{
	const struct stacks *stacks = record_scene("borrowed_interpreter", "");

	if (ticks_of_chain(stacks, THREAD ".*" PY("enter") PY("<module>") PY("inner") NATIVES) <
	    enough_ticks())
		assert_matches(full_report(),
			       "[0-9]{2}% of stacks lack its runtime's own.*a sub-interpreter");
}

TEST(large_line_tables_have_a_budget)
{
	const struct stacks *stacks = record_scene("shared_lines", "");

	assert_mostly(stacks, MODULE PY("shared_lines") "(;" JIT("link") "){101}" CHAIN, all_ticks(stacks));
}

TEST(names_that_are_not_text)
{
	assert_ticks(record_scene("odd_names", ""), MODULE PY("odd_names") PY("chain\uFFFD\uFFFDodd") NATIVES,
		     enough_ticks());
	assert_matches(run("sysprof annotate --no-native --symbol chain\uFFFD\uFFFDodd")->out,
		       "# from an odd file");
}

TEST(frame_pointers_alone_get_a_hint)
{
	assert_int_equal(ticks_of_chain(record_scene("chain", "--unwind fp"), ANY_PYTHON), 0);
	assert_matches(full_report(), "lack its runtime's own functions\\. .*not read with --unwind fp");
}

/* There the interpreter knows its threads by other ids than the recorder does. */
TEST(venv_in_a_pid_namespace)
{
	struct language venv = cpython;

	run(text("%s -m venv --without-pip --copies venv", interpreter_of(&cpython)));
	venv.variable = "";
	venv.interpreter = "venv/bin/python";

	/* The first process of a namespace cannot stop itself. */
	const struct stacks *stacks =
		record("auto", text("unshare --pid --fork --mount-proc %s", scene_command(&venv, "threads")));

	assert_chain(stacks, JIT("Worker\\.hot"), THREAD PY("threads\\.<locals>\\.run") CHAIN);
}

TEST(bytecode_histograms)
{
	uint64_t ticks = all_ticks(record_scene("power", ""));
	json_t *row = top_row("--by bytecode"), *pair = top_row("--by bytecode-pair");
	const char *number = run(text("%s -c 'import dis; print(dis._all_opmap[\"%s\"], end=\"\")'",
				      interpreter_of(&cpython), json_text(row, "name")))
				     ->out;

	assert_matches(json_text(row, "name"), "^BINARY_OP(_ADAPTIVE)?$");
	assert_string_equal(json_text(row, "opcode"), number);
	assert_in_range(json_count(row, "self"), ticks / 2, ticks);
	assert_matches(json_text(pair, "name"), "^LOAD_FAST[A-Z_]* -> BINARY_OP");
	assert_matches(run("sysprof report --by bytecode --cutoff 5")->out,
		       "(?s)Ticks per bytecode.* code +name\n.*\nShown: [12] of [0-9]+ rows.*; cutoff 5%\n$");
	assert_matches(run("sysprof annotate --no-native --symbol power")->out,
		       "base\\*\\*exponent.*\n(.*\n)*.*% +\\+0x[0-9a-f]+  BINARY_OP");
}

TEST(no_runtimes_leaves_the_interpreter)
{
	const struct stacks *stacks = record_scene("chain", "--no-runtimes");

	assert_int_equal(ticks_of_chain(stacks, ANY_PYTHON), 0);
	assert_ticks(stacks, "_start;.*;_PyEval_EvalFrameDefault" ANY_CALLEES, enough_ticks());
}

/* It shows that the faults below are all that is wrong with the pretence. */
TEST(sound_structures_are_believed)
{
	assert_ticks(record("auto", text("false_python-3.11 none %u", test_ms())),
		     MAIN ";" JIT("pretended") ";hot", enough_ticks());
}

static void assert_native_with_hint(const char *command, const char *hint)
{
	const struct stacks *stacks = record("auto", text("false_python-%s %u", command, test_ms()));

	assert_chain(stacks, "hot", MAIN ";_PyEval_EvalFrameDefault;hot");
	assert_matches(full_report(),
		       text("[0-9]{2}%% of stacks lack its runtime's own functions\\..*%s", hint));
}

TEST(faulty_structures_give_no_frames)
{
	assert_native_with_hint(text("3.11 %s", variant), "no standard build");
}

TEST(other_releases_give_no_frames)
{
	assert_native_with_hint("3.10 none", "older than 3\\.11");
	assert_native_with_hint("3.13 none", "does not describe its structures");
	assert_native_with_hint("3.15 none", "-X perf, or upgrade sysprof");
}

LIVE_TESTS(LANGUAGE_CASE(known_chain, cpython), LANGUAGE_CASE(in_a_container, cpython),
	   LANGUAGE_CASE(under_the_agent, cpython), LANGUAGE_CASE(short_scripts, cpython),
	   BOTH_UNWINDERS(chain_through_a_c_callback), CASE(threads_with_and_without_the_gil),
	   CASE(forked_child), CASE(generators_coroutines_and_wide_names), CASE(reused_code_lends_no_name),
	   CASE(reused_code_lends_no_file), CASE(deep_recursion), CASE(recursion_past_the_limit_is_marked),
	   CASE(function_too_large_to_copy), CASE(exception_thrown_into_a_coroutine),
	   CASE(subinterpreter_and_its_caller), CASE(borrowed_interpreter_is_read_or_counted),
	   CASE(large_line_tables_have_a_budget), CASE(names_that_are_not_text),
	   CASE(frame_pointers_alone_get_a_hint), CASE(venv_in_a_pid_namespace), CASE(bytecode_histograms),
	   CASE(no_runtimes_leaves_the_interpreter), CASE(sound_structures_are_believed),
	   VARIANT(faulty_structures_give_no_frames, "no-thread"),
	   VARIANT(faulty_structures_give_no_frames, "off-stack"),
	   VARIANT(faulty_structures_give_no_frames, "wild-code"),
	   VARIANT(faulty_structures_give_no_frames, "not-code"),
	   VARIANT(faulty_structures_give_no_frames, "cycle"), CASE(other_releases_give_no_frames))
