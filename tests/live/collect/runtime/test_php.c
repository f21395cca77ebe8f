/* PHP's own functions in stacks: of the distribution's interpreter, or of SYSPROF_TEST_PHP. */
#include "live/support/lines.h"
#include "live/support/php.h"

#define PLAY "_start;__libc_start_main" PHP(TOP) ";" JIT("play")
#define HOT ";" JIT("hot") NATIVES
#define CHAIN                                                                                                \
	PLAY ";" JIT("chain") ";" JIT("Shop::checkout") ";" JIT("array_map") ";[^;]+" PHP("Shop::" CLOSURE)  \
		HOT

/* All the calls of the script, if its scene makes those of @scene. */
#define CALLS(scene)                                                                                         \
	TOP ";(extension_loaded|dl|getenv|in_array|cpu_ms;getrusage|pause;(in_array|posix_kill|getmypid)|"   \
	    "(fork_and_play;)?(pcntl_fork|pcntl_wait|play;(cpu_ms;getrusage|" scene ")))"

static const struct language php = {
	.variable = "SYSPROF_TEST_PHP",
	.interpreter = "/usr/bin/php",
	.options = PHP_OPTIONS,
	.scenes = "scenes.php",
	.chain = CHAIN,
	.calls = CALLS("chain;Shop::checkout;array_map;Shop::" CLOSURE ";hot"),
	.unread = "execute_ex",
};

static struct language php_in_mode(const char *mode)
{
	struct language language = php;

	language.options = php_options(interpreter_of(&php), mode);
	return language;
}

static const struct stacks *record_scene(const char *mode, const char *scene)
{
	struct language language = php_in_mode(mode);

	return record_scene_of(&language, scene, "");
}

/* 8.0 has no fibers, and some builds cannot fork. @name is a class or a function. */
static void skip_without(const char *name)
{
	if (!*run(text("%1$s -n -r 'echo class_exists(\"%2$s\") || function_exists(\"%2$s\");'",
		       interpreter_of(&php), name))
		      ->out)
		skip();
}

/* Such a scene also works on its way to hot(). A tick that lacks PHP's frames may have been anywhere. */
static void assert_hot_chain(const struct stacks *stacks, const char *chain, const char *calls)
{
	uint64_t hot = ticks_under(stacks, JIT("hot")) + ticks_of_chain(stacks, "(?!.*" JIT(TOP) ").*");

	assert_no_false_frame(stacks, calls);
	assert_ticks(stacks, chain, MAX(enough_ticks(), hot * 97 / 100));
}

TEST(chain_with_lines_and_tiers)
{
	struct language language = php_in_mode(variant);
	struct language *state = &language;
	bool is_compiled = g_str_has_suffix(variant, "jit");

	known_chain((void **)&state);
	assert_unwound_by("auto");

	uint64_t hot = ticks_under(read_stacks(""), JIT("hot"));

	assert_true(ticks_at_mark(&php, "// the closure's call") >= hot);
	assert_true(ticks_at_mark(&php, "// the call of array_map") >= hot);
	assert_matches(full_report(),
		       is_compiled ? "optimised \\d\\d+\\.\\d%" : "interpreted \\d\\d+\\.\\d%");
	if (is_compiled)
		assert_true(ticks_at_mark(&php, "// the hot line") < hot / 20);
	else
		assert_true(ticks_at_mark(&php, "// the hot line") > hot * 9 / 10);
}

TEST(compiled_chain_from_copies)
{
	struct language language = php_in_mode("tracing-jit");
	struct language *state = &language;

	known_chain_from_copies((void **)&state);
}

TEST(a_stale_line_is_left_out)
{
	uint64_t all = ticks_under(record_scene(variant, "stale"), JIT("stale"));

	assert_true(all >= enough_ticks());
	assert_true(ticks_at_mark(&php, "// the saved line") < all / 10);
	if (g_str_equal(variant, "plain"))
		assert_true(ticks_at_mark(&php, "// the unsaved line") > all * 8 / 10);
}

TEST(compiling_has_the_line_of_its_eval)
{
	uint64_t compiling = ticks_under(record_scene("plain", "compiling"), "compile_string");

	assert_true(compiling >= enough_ticks());
	assert_true(ticks_at_mark(&php, "// the compiled line") >= compiling * 95 / 100);
}

/* From 8.4 in_array() is called with no frame of its own. */
TEST(internal_functions)
{
	const struct stacks *stacks = record_scene(variant, "internal");
	const char *caller = PLAY ";" JIT("internal") ";" JIT("play") ";" JIT(CLOSURE);

	assert_no_false_frame(stacks, CALLS("internal;(str_repeat|range|play;(cpu_ms;getrusage|" CLOSURE
					    ";(in_array|array_map;md5)))"));
	assert_ticks(stacks, text("%s;" JIT("in_array") ";[^;]+" NATIVES, caller), enough_ticks() / 3);
	assert_ticks(stacks,
		     text("%s;" JIT("array_map") NATIVES ";zend_call_function;" JIT("md5") NATIVES
			  ";PHP_MD5Update.*",
			  caller),
		     enough_ticks() / 3);
	assert_string_equal(json_text(report_row("symbol", "md5"), "library"), "[php]");
}

TEST(magic_methods_traits_and_anonymous_classes)
{
	assert_hot_chain(record_scene(variant, "kinds"),
			 PLAY ";" JIT("kinds") PHP("Magic::__call") PHP("Magic::__get")
				 PHP("Magic::__toString") PHP("Magic::help") PHP("class@anonymous::__invoke")
					 PHP(EVAL) HOT,
			 CALLS("kinds;Magic::__call;Magic::__get;Magic::__toString;Magic::help;"
			       "class@anonymous::__invoke;" EVAL ";hot"));
}

TEST(an_error_handler_under_the_cold_part)
{
	assert_hot_chain(record_scene("plain", "warnings"),
			 PLAY ";" JIT("warnings") NATIVES ";zend_error\\w*" PHP("warned") HOT,
			 CALLS("warnings;((set|restore)_error_handler|warned;hot)"));
}

/* The frame of guarded() is gone, so the native frame that ran it keeps its own name. */
TEST(a_destructor_under_a_callback_that_has_returned)
{
	assert_hot_chain(record_scene("plain", "destructors"),
			 PLAY ";" JIT("destructors") ";" JIT("array_map") NATIVES
			 ";execute_ex" NATIVES ";zend_objects_destroy_object" PHP("Guard::__destruct") HOT,
			 CALLS("destructors;array_map;(guarded|Guard::__destruct;hot)"));
}

TEST(generators_that_delegate)
{
	const struct stacks *stacks = record_scene(variant, "generators");
	const char *waiting = PLAY ";" JIT("generators") ";" JIT("outer") ";" JIT("middle");
	const char *running = text("%s" NATIVES ";zend_generator_resume;" JIT("inner") HOT, waiting);
	const char *iterating = text("%s;" JIT("inner") PHP("Counter::next") HOT, waiting);

	assert_hot_chain(stacks, text("%s|%s", running, iterating),
			 CALLS("generators;outer;middle;inner;(hot|ArrayIterator::\\w+|Counter::next;(hot|"
			       "ArrayIterator::next))"));
	assert_ticks(stacks, running, enough_ticks() / 2);
	if (!matches(run(text("%s -v", interpreter_of(&php)))->out, "^PHP 8\\.0"))
		assert_ticks(stacks, iterating, enough_ticks() / 2);
	assert_true(ticks_at_mark(&php, "// the inner delegation") >= ticks_under(stacks, JIT("hot")));
}

TEST(a_long_chain_of_generators)
{
	assert_hot_chain(record_scene("plain", "many_generators"),
			 PLAY ";" JIT("many_generators") "(;" JIT("rising") ";" JIT("falling") "){100}" PHP(
				 "rising") HOT,
			 CALLS("many_generators;(rising;falling;){0,100}rising;hot"));
}

TEST(a_generator_with_two_callers)
{
	const struct stacks *stacks = record_scene("plain", "shared_generator");

	assert_no_false_frame(stacks, CALLS("shared_generator;(ticker|(left;step_left|right;step_right);"
					    "Generator::next;ticker)"));
	assert_ticks(stacks, PLAY ".*" JIT("Generator::next") ".*", enough_ticks() / 2);
}

/* A fiber's native stack is its own, and has the functions that resumed it above its root. */
TEST(nested_fibers)
{
	skip_without("Fiber");
	assert_hot_chain(
		record_scene(variant, "fibers"),
		JIT(TOP) ";" JIT("play") ";" JIT("fibers") ";" JIT("Fiber::start") ";" JIT("task") ";" JIT(
			"Fiber::resume") ";make_fcontext" PHP("nested_task") ";(" JIT("hot") ")" NATIVES,
		CALLS("fibers;(Fiber::__construct|Fiber::start;task;Fiber::(__construct|(start|resume);"
		      "nested_task;"
		      "(Fiber::suspend|hot)))"));
}

TEST(fibers_that_keep_switching)
{
	skip_without("Fiber");

	const struct stacks *stacks = record_scene("plain", "switches");

	assert_no_false_frame(
		stacks,
		CALLS("switches;Fiber::(__construct|isTerminated|(start|resume);bounce;Fiber::suspend)"));
	assert_int_equal(
		ticks_of_chain(stacks, "_start;.*" JIT("bounce") ".*|.*make_fcontext.*" JIT("play") ".*"), 0);
	assert_ticks(stacks, ".*" JIT("switches") ".*", enough_ticks());
}

TEST(deep_recursion_keeps_its_innermost_frames)
{
	const struct stacks *stacks = record_scene("plain", "deep");

	assert_chain(stacks, JIT("hot"), TRUNCATED "(;" JIT("descend") "){1023}" HOT);
}

TEST(freed_code_lends_no_file)
{
	const char *const files[][2] = { { "even", "scenes.php : eval()'d code" },
					 { "odd", "scenes_included.php" } };

	assert_no_false_frame(record_scene("plain", "evals"),
			      CALLS("evals;(even;" EVAL "|odd;" TOP ");" CLOSURE ";hot"));
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		const char *libraries =
			run(text("sysprof report --by library --top 0 --focus ^%s$", files[i][0]))->out;

		assert_non_null(strstr(libraries, files[i][1]));
		assert_null(strstr(libraries, files[!i][1]));
	}
}

TEST(requests_lend_no_name)
{
	struct child *server =
		start(text("sh -c 'exec %s %s -d opcache.enable=0 -S 127.0.0.1:0 %s 2>log'",
			   interpreter_of(&php), php.options, built("tests/workloads/scenes.php")));
	const char *url = wait_for_log("log", "http://127\\.0\\.0\\.1:\\d+(?=\\))", server);
	struct child *recorder = start_recorder(text("sysprof record -F %u -p %d", test_hz(), server->pid));

	make_requests(url);
	stop_recorder(recorder);
	assert_requests(read_stacks(""), "_start;__libc_start_main");
}

/* A forked child has no page of opcache's shared memory until it touches that page. */
TEST(names_that_a_worker_has_not_touched)
{
	struct language language = php_in_mode("opcache");

	skip_without("pcntl_fork");

	struct child *child =
		start_stopped(text("env SCENE_IN_CHILD=1 %s", scene_command(&language, "chain")));
	const struct stacks *stacks = record_stopped(&language, child, "");

	assert_no_false_frame(stacks, php.calls);
	assert_ticks(stacks, ".*" JIT("fork_and_play") ".*" JIT("hot") NATIVES,
		     ticks_of_chain(stacks, ".*") * 8 / 10);
}

TEST(an_unknown_build_keeps_native_frames)
{
	const struct stacks *stacks = record("auto", text("false_php-%s %u", variant, test_ms()));

	assert_chain(stacks, "hot", MAIN ";execute_ex;hot");
	assert_matches(full_report(), g_str_equal(variant, "zts")   ? "thread-safe\\s+\\(ZTS\\)"
				      : g_str_equal(variant, "7.4") ? "no\\s+release\\s+from\\s+8\\.0"
								    : "no\\s+standard\\s+build");
}

#define EACH_MODE(test)                                                                                      \
	VARIANT(test, "plain"), VARIANT(test, "opcache"), VARIANT(test, "function-jit"),                     \
		VARIANT(test, "tracing-jit")
#define WITH_AND_WITHOUT_JIT(test) VARIANT(test, "plain"), VARIANT(test, "tracing-jit")

LIVE_TESTS(LANGUAGE_CASES(php), EACH_MODE(chain_with_lines_and_tiers), CASE(compiled_chain_from_copies),
	   WITH_AND_WITHOUT_JIT(a_stale_line_is_left_out), CASE(compiling_has_the_line_of_its_eval),
	   WITH_AND_WITHOUT_JIT(internal_functions),
	   WITH_AND_WITHOUT_JIT(magic_methods_traits_and_anonymous_classes),
	   CASE(an_error_handler_under_the_cold_part), CASE(a_destructor_under_a_callback_that_has_returned),
	   WITH_AND_WITHOUT_JIT(generators_that_delegate), CASE(a_long_chain_of_generators),
	   CASE(a_generator_with_two_callers), WITH_AND_WITHOUT_JIT(nested_fibers),
	   CASE(fibers_that_keep_switching), CASE(deep_recursion_keeps_its_innermost_frames),
	   CASE(freed_code_lends_no_file), CASE(requests_lend_no_name),
	   CASE(names_that_a_worker_has_not_touched), VARIANT(an_unknown_build_keeps_native_frames, "zts"),
	   VARIANT(an_unknown_build_keeps_native_frames, "7.4"),
	   VARIANT(an_unknown_build_keeps_native_frames, "8.2"))
