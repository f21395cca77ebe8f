/* CPython's own functions in stacks: of the distribution's interpreter, or of SYSPROF_TEST_PYTHON. */
#include <signal.h>
#include <stdlib.h>

#include "live/support/language.h"

/* Python frames may have native ones between them, and the interpreter's own are gone. */
#define NATIVES "(;(?!_PyEval_EvalFrameDefault)[^;]*[^];])*"
#define PY(name) NATIVES ";" JIT(name)
/* A function that Python code calls, and one that is defined in another. See as_shown(). */
#define CALLED(name) "(?#called);" JIT(name)
#define LOCAL(outer, name) "(?#local)" outer "\\.<locals>\\." name
#define MODULE "_start;__libc_start_main" PY("<module>")
#define HOT PY("Worker\\.hot") NATIVES
#define CHAIN PY("chain") CALLED("through_c") ";[^;]+" PY("callback") CALLED("Worker\\.hot") NATIVES
#define CHAIN_ALONE PY("chain") PY("through_c") PY("callback") PY("Worker\\.hot")
/* Any frames but Python's may lie between these. */
#define RECURSION(depth) "((;[^;]++(?<!_\\[j\\]))*+;" JIT("recurse") "){" #depth "}"
#define ANY_PYTHON ".*_\\[j\\].*"

static const struct language cpython = {
	.variable = "SYSPROF_TEST_PYTHON",
	.interpreter = "/usr/bin/python3",
	.options = "-I -S",
	.scenes = "scenes.py",
	/* Before 3.11 a script may end before its method's class has been read. */
	.chain = MODULE PY("chain") PY("through_c") ";[^;]+" PY("callback") PY("(Worker\\.)?hot") NATIVES,
	.calls = "<module>;chain;(through_c;callback;(Worker\\.)?hot|until_spent)",
	.unread = "_PyEval_EvalFrameDefault",
};

/* Only greenlet needs the site module, which a guest may lack. */
static const char *ask(const char *module, const char *expression)
{
	return run(text("%s -I %s -c 'import %s; print(%s, end=\"\")'", interpreter_of(&cpython),
			g_str_equal(module, "greenlet") ? "" : "-S", module, expression))
		->out;
}

static unsigned int minor_version(void)
{
	static unsigned int minor;

	if (!minor)
		minor = strtoul(ask("sys", "sys.version_info[1]"), NULL, 10);
	return minor;
}

/* Before 3.11 every call has native frames, and a local function has only its own name. */
static const char *as_shown(const char *chain)
{
	if (minor_version() >= 11)
		return chain;

	g_autoptr(GRegex) local = g_regex_new("\\(\\?#local\\)\\w+\\\\.<locals>\\\\.", 0, 0, NULL);
	g_autofree char *plain = g_regex_replace_literal(local, chain, -1, 0, "", 0, NULL);

	return until_test_ends(g_strjoinv(NATIVES, split_text(plain, "(?#called)")), g_free);
}

static void assert_hot(const struct stacks *stacks, const char *chain)
{
	assert_chain(stacks, JIT("Worker\\.hot"), as_shown(chain));
}

static const struct stacks *record_scene(const char *name, const char *options)
{
	return record_scene_of(&cpython, name, options);
}

/* The first tick has no Python frames, and a few are spent on the way to the hot function. */
static void assert_mostly(const struct stacks *stacks, const char *chain, uint64_t of_ticks)
{
	assert_ticks(stacks, as_shown(chain), MAX(enough_ticks(), of_ticks * (emulated() ? 80 : 95) / 100));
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
	assert_hot(stacks, MODULE CHAIN);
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

	assert_hot(stacks, THREAD PY(LOCAL("threads", "run")) CHAIN);
	assert_ticks(
		stacks,
		as_shown(THREAD PY(LOCAL("threads", "run")) PY("without_gil") NATIVES ";deflate" ANY_CALLEES),
		enough_ticks());
	assert_mostly(stacks, THREAD PY(LOCAL("threads", "run")) ANY_CALLEES,
		      ticks_of_chain(stacks, THREAD ".*"));
}

TEST(forked_child)
{
	assert_hot(record_scene("forked", ""), MODULE PY("forked") CHAIN);
}

TEST(generators_coroutines_and_wide_names)
{
	assert_hot(record_scene("kinds", ""), MODULE PY("kinds") PY("coroutine") PY("awaited")
						      PY("Café\\.__init__") PY("生成") PY("𠮷") HOT);
}

TEST(reused_code_lends_no_name)
{
	const struct stacks *stacks = record_scene("reuse", "");

	assert_hot(stacks, MODULE PY("reuse") "(" PY("even") PY("even[0-9]{6}") "|" PY("odd")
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

/* Before 3.11 such methods go without their class, since nothing that the kernel copies tells them apart. */
TEST(reused_code_lends_no_class)
{
	const struct stacks *stacks = record_scene("reuse_of_one_method", "");

	assert_hot(stacks, MODULE PY("reuse_of_one_method") "(" PY("even") PY("(Even\\.)?same") "|" PY("odd")
				   PY("(Odd_\\.)?same") ")" HOT);
}

TEST(methods_have_their_own_class)
{
	record_scene("methods", "");

	const struct stacks *stacks = read_stacks("--no-native");

	assert_mostly(stacks,
		      JIT("<module>") PY("methods") PY("Base\\.inherited") PY("Derived\\.static")
			      PY("Derived\\.of_class") PY("Derived\\.getter") PY(LOCAL("disguise", "wrapper"))
				      PY("Derived\\.decorated") PY("Lazy\\.__get__") PY("Derived\\.lazy")
					      PY("Derived\\.__private") PY("borrowed")
						      PY("Derived\\.Inner\\.nested") CHAIN_ALONE,
		      all_ticks(stacks));
}

/* A frame that is half pushed must not shift the functions by one native frame. */
TEST(brief_calls_stay_in_place)
{
	const struct stacks *stacks = record_scene("brief_calls", "-F 4999");

	assert_no_false_frame(stacks, "<module>;brief_calls;(yielder;second;first|until_spent)");
	assert_chain(stacks, JIT("brief_calls"), MODULE PY("brief_calls") ANY_CALLEES);
	assert_ticks(stacks, MODULE PY("brief_calls") ANY_CALLEES, all_ticks(stacks) * 8 / 10);
}

/* Before 3.11 the native frames pass their limit, and the functions above those are shown without them. */
TEST(deep_recursion)
{
	const struct stacks *stacks = record_scene("deep", "");

	if (minor_version() >= 11)
		assert_hot(stacks, MODULE PY("deep") "(" CALLED("recurse") "){500}" CHAIN);
	else
		assert_hot(stacks, "(_start|" TRUNCATED ")" PY("<module>") PY("deep") RECURSION(500) CHAIN);
}

TEST(recursion_past_the_limit_is_marked)
{
	assert_hot(record_scene("too_deep", ""), minor_version() >= 11 ? TRUNCATED
							 "(" CALLED("recurse") "){1020}" CHAIN
								       : TRUNCATED RECURSION(1020) CHAIN);
	assert_matches(full_report(), "truncated: they pass the limit of 1,024 frames");
}

TEST(function_too_large_to_copy)
{
	assert_hot(record_scene("huge", ""), MODULE PY("huge") PY("long") CHAIN);
}

TEST(exception_thrown_into_a_coroutine)
{
	const struct stacks *stacks = record_scene("thrown", "");

	if (minor_version() >= 10) {
		assert_mostly(stacks, MODULE PY("thrown") PY("passer") PY("catcher") CHAIN,
			      all_ticks(stacks));
	} else if (minor_version() == 8) {
		/* Its own tracebacks leave out the coroutine that passes the exception on. */
		assert_mostly(stacks, MODULE PY("thrown") PY("catcher") CHAIN, all_ticks(stacks));
	} else {
		assert_mostly(stacks,
			      "_start(" NATIVES
			      ";_PyEval_EvalFrameDefault){2}" PY("passer") ";" JIT("catcher") CHAIN,
			      all_ticks(stacks));
		assert_matches(full_report(), "lack its runtime's own functions\\. .*throwing an exception");
	}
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

	assert_mostly(stacks, MODULE PY("shared_lines") "(" CALLED("link") "){101}" CHAIN, all_ticks(stacks));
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

	assert_hot(stacks, THREAD PY(LOCAL("threads", "run")) CHAIN);
}

static uint64_t ticks_of_thread(const char *name, const char *caller)
{
	const struct stacks *stacks = read_stacks(text("--no-native --comm '%s'", name));
	uint64_t ticks = ticks_of_chain(stacks, text(".*;%s_\\[j\\]" CHAIN_ALONE, caller));

	assert_int_equal(ticks, ticks_under(stacks, JIT("Worker\\.hot")));
	return ticks;
}

/* From 3.14 the interpreter tells the kernel, which keeps 15 bytes. */
TEST(threads_have_python_s_names)
{
	const char *first = minor_version() >= 14 ? "even, with a lo" : "even, with a long name: é";
	const struct stacks *stacks = record_scene("named_threads", "");

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++)
		if (matches(row->user, "^_start;.*hot"))
			assert_matches(row->comm, "^python");
	assert_true(ticks_of_thread(first, "even") >= enough_ticks());
	assert_true(ticks_of_thread("odd", "odd") >= enough_ticks());
	assert_true(ticks_of_thread("own", ".*<lambda>") >= enough_ticks());
	assert_matches(run("sysprof report --by thread")->out, text("%s \\([0-9]+/[0-9]+\\)", first));
}

static bool has_old_greenlet(void)
{
	return matches(ask("greenlet", "greenlet.__version__"), "^[01]\\.");
}

/* Returns NULL, once it has checked the hint, if the interpreter has a greenlet that is too old to be read.
 */
static const struct stacks *record_greenlets(const char *scene)
{
	struct language with_packages = cpython;

	with_packages.options = "-I";

	const struct stacks *stacks = record_scene_of(&with_packages, scene, "");

	if (has_old_greenlet()) {
		assert_ticks(stacks, ".*" PY("through_c") ";[^;]+" PY("callback") HOT, enough_ticks());
		assert_matches(full_report(), "lack its runtime's own functions\\. .*greenlet 2 or 3");
		return NULL;
	}
	return stacks;
}

/* A parent's native frames are not on the stack, so its functions follow each other directly. */
TEST(greenlet_has_its_parents_as_callers)
{
	const struct stacks *stacks = record_greenlets("greenlets");

	if (stacks)
		assert_mostly(
			stacks,
			JIT("<module>") ";" JIT("greenlets") ";(" JIT("even") "|" JIT(LOCAL(
				"greenlets",
				"resume")) ";(" JIT("odd") "|" JIT("[^;]*<lambda>") "))" PY(LOCAL("start_"
												  "inner",
												  "inner"))
				CALLED("through_c") ";[^;]+" PY("callback") HOT,
			ticks_under(stacks, JIT("Worker\\.hot")));
}

/* The ticks before sysprof has found the module are the only ones that start in a greenlet's function. */
TEST(switches_mix_no_greenlets)
{
	struct language with_packages = cpython;

	if (has_old_greenlet())
		skip();
	with_packages.options = "-I";

	const struct stacks *stacks = record_scene_of(&with_packages, "switches", "-F 4999");
	const char *ping = as_shown(LOCAL("switches", "ping")), *pong = as_shown(LOCAL("switches", "pong"));

	assert_no_false_frame(
		stacks,
		text("<module>;switches;%1$s;(until_spent|even;%2$s;odd)|%1$s;(even|until_spent)|%2$s;odd",
		     ping, pong));
	assert_ticks(stacks, text(JIT("<module>") ";.*" JIT("%s") ANY_CALLEES, pong), enough_ticks() / 2);
}

TEST(gevent_s_greenlets_are_called_by_its_hub)
{
	/* There is no gevent for the build without a GIL. */
	if (matches(ask("sys", "sys.abiflags"), "t"))
		skip();

	const struct stacks *stacks = record_greenlets("in_gevent");

	if (stacks)
		assert_mostly(stacks,
			      JIT("<module>") ";" JIT("in_gevent") ";" JIT("Hub\\.run") PY("serve")
				      CALLED("through_c") ";[^;]+" PY("callback") HOT,
			      ticks_under(stacks, JIT("Worker\\.hot")));
}

/* @variant has the linker's options. The program's name has the walker loaded before the first tick. */
TEST(linked_statically_with_no_exports)
{
	const char *library = ask("sysconfig", "\"%(LIBPL)s/%(LIBRARY)s\" % sysconfig.get_config_vars()");

	if (!g_file_test(library, G_FILE_TEST_EXISTS) || (minor_version() < 10 && g_str_equal(variant, "-s")))
		skip();
	write_file("main.c", "int Py_BytesMain(int, char **);\n"
			     "int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }\n");
	run(text("cc -no-pie -fno-lto %s -o python_host main.c %s -lexpat -lz -lm", variant, library));
	assert_null(strstr(run("nm -D python_host")->out, "_PyEval"));
	/* Such a program can load no extension, and the scenes' names need unicodedata. */
	write_file("plain.py", text("import posix, time\n"
				    "def spin():\n"
				    "    while time.thread_time() < end:\n"
				    "        sum(range(20000))\n"
				    "posix.kill(posix.getpid(), %d)\n"
				    "end = time.thread_time() + %u / 1000\n"
				    "spin()\n"
				    "posix._exit(0)\n",
				    SIGSTOP, test_ms()));

	const struct stacks *stacks =
		record_stopped(&cpython, start_stopped("./python_host -I -S plain.py"), "");

	assert_mostly(stacks, "[^;]+;__libc_start_main" PY("<module>") CALLED("spin") NATIVES,
		      all_ticks(stacks));
}

static const char *spin_in(const char *function)
{
	return text("'import time\ndef %1$s(end):\n while time.thread_time() < end: sum(range(20000))\n"
		    "%1$s(time.thread_time() + %2$u / 1000)'",
		    function, test_ms());
}

/* Other releases' packages have no shared library, or one that cannot be unloaded. */
TEST(library_reloaded_at_another_address)
{
	if (getenv(cpython.variable))
		skip();

	struct child *host = start_stopped(text("%s %s %s %s", built("tests/workloads/reloader"),
						ask("sysconfig", "sysconfig.get_config_var(\"INSTSONAME\")"),
						spin_in("before"), spin_in("after")));
	const struct stacks *stacks = record_stopped(&cpython, host, "");

	assert_ticks(stacks, ".*" PY("<module>") CALLED("before") NATIVES, enough_ticks());
	assert_ticks(stacks, ".*" PY("<module>") CALLED("after") NATIVES, enough_ticks());
}

TEST(bytecode_histograms)
{
	uint64_t ticks = all_ticks(record_scene("power", ""));
	json_t *row = top_row("--by bytecode"), *pair = top_row("--by bytecode-pair");
	const char *number = ask("dis", text("dis.%s[\"%s\"]", minor_version() >= 11 ? "_all_opmap" : "opmap",
					     json_text(row, "name")));
	const char *power = minor_version() >= 11 ? "BINARY_OP" : "BINARY_POWER";

	assert_matches(json_text(row, "name"), text("^%s(_ADAPTIVE)?$", power));
	assert_string_equal(json_text(row, "opcode"), number);
	assert_in_range(json_count(row, "self"), ticks / 2, ticks);
	assert_matches(json_text(pair, "name"), text("^LOAD_FAST[A-Z_]* -> %s", power));
	assert_matches(run("sysprof report --by bytecode --cutoff 5")->out,
		       "(?s)Ticks per bytecode.* code +name\n.*\nShown: [12] of [0-9]+ rows.*; cutoff 5%\n$");
	assert_matches(run("sysprof annotate --no-native --symbol power")->out,
		       text("base\\*\\*exponent.*\n(.*\n)*.*%% +\\+0x[0-9a-f]+  %s", power));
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
	assert_stand_in_is_unread(text("false_python-%s", command), "_PyEval_EvalFrameDefault", hint);
}

TEST(faulty_structures_give_no_frames)
{
	assert_native_with_hint(text("3.11 %s", variant), "no standard build");
}

TEST(other_releases_give_no_frames)
{
	assert_native_with_hint("3.7 none", "older than 3\\.8");
	assert_native_with_hint("3.10 none", "structures are not those of a release");
	assert_native_with_hint("3.13 none", "does not describe its structures");
	assert_native_with_hint("3.16 none", "-X perf, or upgrade sysprof");
}

LIVE_TESTS(LANGUAGE_CASE(known_chain, cpython), LANGUAGE_CASE(in_a_container, cpython),
	   LANGUAGE_CASE(under_the_agent, cpython), LANGUAGE_CASE(short_scripts, cpython),
	   BOTH_UNWINDERS(chain_through_a_c_callback), CASE(threads_with_and_without_the_gil),
	   CASE(forked_child), CASE(generators_coroutines_and_wide_names), CASE(reused_code_lends_no_name),
	   CASE(reused_code_lends_no_file), CASE(reused_code_lends_no_class),
	   CASE(methods_have_their_own_class), CASE(threads_have_python_s_names),
	   CASE(greenlet_has_its_parents_as_callers), CASE(gevent_s_greenlets_are_called_by_its_hub),
	   VARIANT(linked_statically_with_no_exports, "-g0"),
	   VARIANT(linked_statically_with_no_exports, "-s"), CASE(library_reloaded_at_another_address),
	   CASE(switches_mix_no_greenlets), CASE(brief_calls_stay_in_place), CASE(deep_recursion),
	   CASE(recursion_past_the_limit_is_marked), CASE(function_too_large_to_copy),
	   CASE(exception_thrown_into_a_coroutine), CASE(subinterpreter_and_its_caller),
	   CASE(borrowed_interpreter_is_read_or_counted), CASE(large_line_tables_have_a_budget),
	   CASE(names_that_are_not_text), CASE(frame_pointers_alone_get_a_hint),
	   CASE(venv_in_a_pid_namespace), CASE(bytecode_histograms), CASE(no_runtimes_leaves_the_interpreter),
	   CASE(sound_structures_are_believed), VARIANT(faulty_structures_give_no_frames, "no-thread"),
	   VARIANT(faulty_structures_give_no_frames, "off-stack"),
	   VARIANT(faulty_structures_give_no_frames, "wild-code"),
	   VARIANT(faulty_structures_give_no_frames, "not-code"),
	   VARIANT(faulty_structures_give_no_frames, "cycle"), CASE(other_releases_give_no_frames))
