/* Ruby's own methods in stacks: of the distribution's interpreter, or of SYSPROF_TEST_RUBY. */
#include "live/support/lines.h"

/* Ruby's frames may have native ones between them, and the interpreter's own are gone. */
#define UNREAD "rb_vm_exec|vm_exec_core"
#define NATIVES "(;(?!" UNREAD ")[^;]*[^];])*"
#define RB(name) NATIVES ";" JIT(name)
#define THEN(name) ";" JIT(name)
#define SCRIPT "_start;__libc_start_main" RB("<main>")
#define HOT THEN("Object#hot") NATIVES
#define EAT "Zoo::Animal#eat"
/* Native frames lie between a C function and the block that it calls. */
#define CHAIN                                                                                                \
	RB("Object#chain")                                                                                   \
	THEN("Zoo::Animal\\.feed")                                                                           \
	THEN(EAT)                                                                                            \
	THEN("Walking#walk")                                                                                 \
	THEN("Integer#upto")                                                                                 \
	";[^;]*[^];]" RB("block in " EAT) THEN("Array#each_index") RB("block \\(2 levels\\) in " EAT) HOT
#define ANY_RUBY ".*_\\[j\\].*"

/* Calls, as assert_no_false_frame() takes them. An operator is a call until Ruby has learned its operands. */
#define OR_OPERATOR(callees) "(" callees "|(Integer|Float)#([-+>]|>=|pred))"
#define SPENT "Object#spent\\?;" OR_OPERATOR("Process\\.clock_gettime")
#define AROUND(scene)                                                                                        \
	"<main>;" OR_OPERATOR(scene "|Object#pause;Process\\.(kill|pid)|Process\\.clock_gettime")
#define EAT_CALLS                                                                                            \
	EAT ";Walking#walk;Integer#upto;block in " EAT ";Array#each_index;block \\(2 levels\\) in " EAT      \
	    ";Object#hot;Integer#[-+>]"
#define CHAIN_CALLS                                                                                          \
	"Object#chain;(" SPENT "|Zoo::Animal\\.feed;((Class#new;)?BasicObject#initialize|" EAT_CALLS "))"

static const struct language ruby = {
	.variable = "SYSPROF_TEST_RUBY",
	.interpreter = "/usr/bin/ruby",
	.options = "--disable-gems",
	.scenes = "scenes.rb",
	.chain = SCRIPT CHAIN,
	.calls = AROUND(CHAIN_CALLS),
	.unread = UNREAD,
};

static const char *ask(const char *expression)
{
	return run(text("%s --disable-gems -e 'print((%s))'", interpreter_of(&ruby), expression))->out;
}

/* Skips the test if this Ruby was built without @compiler: "interpreter", "yjit", "yjit-perf" or "zjit". */
static const struct language *with_compiler(const char *compiler)
{
	static struct language compiling;
	const char *version = ask("RUBY_VERSION");

	compiling = ruby;
	if (g_str_equal(compiler, "interpreter"))
		return &compiling;
	if (!*ask(text("defined?(RubyVM::%s)", g_str_equal(compiler, "zjit") ? "ZJIT" : "YJIT")) ||
	    (g_str_equal(compiler, "yjit-perf") && strcmp(version, "3.3") < 0))
		skip();
	/* 3.1 fills all the memory that it may use for code, as it starts. */
	compiling.options =
		g_str_equal(compiler, "zjit")
			? "--disable-gems --zjit-call-threshold=2"
			: text("--disable-gems --yjit-call-threshold=1 --yjit-exec-mem-size=16 %s",
			       g_str_equal(compiler, "yjit") ? "" : "--yjit-perf=fp");
	return &compiling;
}

static uint64_t all_ticks(const struct stacks *stacks)
{
	return ticks_of_chain(stacks, ".*");
}

static void assert_callers_have_lines(uint64_t ticks)
{
	for (char **mark = split_text("MAIN CHAINS FEEDS EATS WALKS CALLS", " "); *mark; mark++)
		require(ticks_at_mark(&ruby, text("# %s", *mark)) >= ticks, "the line marked %s lacks ticks",
			*mark);
}

TEST(each_frame_has_its_line)
{
	uint64_t ticks = ticks_of_chain(record_scene_of(&ruby, "chain", ""), ruby.chain);

	assert_true(ticks >= enough_ticks());
	assert_callers_have_lines(ticks);
	assert_true(ticks_at_mark(&ruby, "# HOT") >= ticks * 9 / 10);
	assert_string_equal(json_text(report_row("symbol", "Object#hot"), "library"), "scenes.rb");
	assert_string_equal(json_text(report_row("symbol", "Integer#upto"), "library"), "[ruby]");
	assert_matches(run("sysprof annotate --no-native --symbol Object#hot")->out, "[0-9]% .*# HOT");
}

TEST(lines_of_a_long_method)
{
	static const unsigned int lines[] = { 2, 30, 150, 400 };
	uint64_t found = 0;
	uint64_t ticks =
		ticks_of_chain(record_scene_of(&ruby, "long", ""), ".*" THEN("Object#long_method") HOT);

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		assert_true(ticks_at("long.rb", lines[i]) > 0);
		found += ticks_at("long.rb", lines[i]);
	}
	assert_true(found >= ticks);
}

/* The innermost frame's pc is stale in compiled code, so it has no line. */
TEST(compiled_chain)
{
	known_chain(&(void *){ (void *)with_compiler(variant) });

	uint64_t ticks = ticks_of_chain(read_stacks(""), ruby.chain);

	assert_unwound_by("auto");
	assert_callers_have_lines(ticks);
	assert_true(ticks_at_mark(&ruby, "# HOT") < ticks / 2);
	assert_matches(full_report(), "optimised [5-9][0-9]\\.|optimised 100");
}

#define LEAF(side, methods) "Object#" side "_leaf;" OR_OPERATOR("Integer#(" methods ")")
#define LOOP(side, loop) "Integer#" loop ";" OR_OPERATOR("block in Object#" side "_branch;Integer#[-+]")
#define BRANCH(side, methods, loop)                                                                          \
	"Object#" side "_branch;" OR_OPERATOR(LEAF(side, methods) "|" LOOP(side, loop))
#define BRANCHES BRANCH("left", "pow", "upto") "|" BRANCH("right", "gcd|bit_length", "downto")

/* Many of its ticks find a frame half pushed, or a JIT compiler's stub half run. */
TEST(short_calls_give_no_false_frame)
{
	const struct stacks *stacks = record_scene_of(with_compiler(variant), "calling", "-F 4999");

	assert_no_false_frame(stacks, AROUND("Object#calling;" OR_OPERATOR(SPENT "|" BRANCHES)));
	assert_mostly_whole(stacks, SCRIPT RB("Object#calling") ".*");
}

TEST(kinds_of_method_and_block)
{
	static const char *const paths[] = {
		"Kinds::Loud#prepended;Kinds#prepended",
		"Kinds#original",
		"Kinds#method_missing",
		"Kinds#matching;Array#each_index;block in Kinds#matching",
		"Kinds#evaluating;Kernel#eval;(Kinds#evaluating|<compiled>)",
		"block in Kinds\\.make",
		"Kinds#rescuing;rescue in Kinds#rescuing",
		"Late#named_late",
		"Tools\\.tool",
		"unnamed",
		"alone",
	};

	record_scene_of(&ruby, "kinds", "");

	const struct stacks *stacks = read_stacks("--no-native");
	uint64_t unexplained = ticks_under(stacks, JIT("Object#hot"));

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		g_autofree char *marked = g_strjoinv(JIT("") ";", split_text(paths[i], ";"));
		const char *chain = text(JIT("<main>") THEN("Object#kinds") THEN("%s") HOT, marked);

		assert_ticks(stacks, chain, 1);
		unexplained -= ticks_of_chain(stacks, chain);
	}
	assert_int_equal(unexplained, 0);
	assert_true(ticks_at("made.rb", 7) > 0);
}

/* A thread has a megabyte of Ruby's stack in its native one, which a stack copy may not get past. */
TEST(threads)
{
	const struct stacks *stacks = record_scene_of(&ruby, "threads", "");

	assert_chain(stacks, JIT("Object#hot"),
		     "(" THREAD "|" TRUNCATED ")" RB("block in Object#threads")
			     THEN("Object#in_(first|second)") HOT);
	assert_ticks(stacks, THREAD ".*" THEN("Object#in_first") HOT, 1);
	assert_ticks(stacks, THREAD ".*" THEN("Object#in_second") HOT, 1);
}

/* These are coroutines, which share a native thread. */
TEST(threads_that_ruby_schedules)
{
	struct language sharing = { .variable = "", .options = ruby.options, .scenes = ruby.scenes };

	if (strcmp(ask("RUBY_VERSION"), "3.3") < 0)
		skip();
	sharing.interpreter = text("env RUBY_MN_THREADS=1 %s", interpreter_of(&ruby));
	assert_chain(record_scene_of(&sharing, "threads", ""), JIT("Object#hot"),
		     "(co_start|libruby[^;]*)" RB("block in Object#threads") THEN("Object#in_(first|second)")
			     HOT);
}

#define TURNS "Object#take_turns"
#define FIBER "(fiber_entry|libruby[^;]*)" RB("block in " TURNS)

TEST(a_fiber_is_a_whole_stack)
{
	const struct stacks *stacks = record_scene_of(&ruby, "fibers", text("--unwind %s", variant));

	assert_chain(stacks, JIT("Object#hot"), FIBER THEN("Object#in_(left|right)") HOT);
	assert_ticks(stacks, FIBER THEN("Object#in_left") HOT, 1);
	assert_ticks(stacks, FIBER THEN("Object#in_right") HOT, 1);
	assert_unwound_by(variant);
}

TEST(fibers_lend_each_other_no_frames)
{
	const struct stacks *stacks = record_scene_of(&ruby, "switching", "-F 4999");

	assert_ticks(stacks, FIBER ".*", enough_ticks());
	assert_ticks(stacks, SCRIPT RB("Object#switching") ".*", enough_ticks());
	assert_int_equal(ticks_of_chain(stacks, "_start;.*Object#in_(left|right).*"), 0);
	assert_int_equal(ticks_of_chain(stacks, "(?!_start|" TRUNCATED ").*" JIT("<main>") ".*"), 0);
}

TEST(forked_child)
{
	assert_chain(record_scene_of(&ruby, "forking", ""), JIT("Object#hot"),
		     SCRIPT RB("Object#forking") THEN("Kernel#fork") RB("block in Object#forking") CHAIN);
}

TEST(recursion_past_the_limit_is_marked)
{
	assert_ticks(record_scene_of(&ruby, "deep", ""), TRUNCATED "(" THEN("Object#descend") "){1023}" HOT,
		     enough_ticks());
}

/* Every name of a round has its number, and the method that began it has that number's last digit. */
TEST(churn_lends_no_name)
{
	const struct stacks *stacks = record_scene_of(&ruby, variant, "-F 4999");
	const char *in_round = ".*Object#ending_in_([0-9])_";

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++) {
		g_auto(GStrv) parts = g_regex_split_simple(in_round, row->user, 0, 0);
		g_auto(GStrv) numbers = g_regex_split_simple("(?:Class|method)([0-9]{5,})", row->user, 0, 0);

		for (size_t i = 1; i < g_strv_length(numbers); i += 2)
			require(parts[1] && g_str_has_suffix(numbers[i], parts[1]) &&
					g_str_equal(numbers[i], numbers[1]),
				"a name is of another round in %s", row->user);
	}
	for (int digit = 0; digit < 10; digit++) {
		const char *files =
			run(text("sysprof report --by library --top 0 --focus ending_in_%d", digit))->out;

		require(!matches(files, text("round[0-9]*[^%d]\\.rb", digit)) &&
				matches(files, "round[0-9]+\\.rb"),
			"rounds that end in %d are in:\n%s", digit, files);
	}
	assert_chain(stacks, JIT("Object#hot"),
		     SCRIPT ".*(" THEN("Class[0-9]+#method[0-9]+") THEN("Integer#upto")
			     RB("block in Class[0-9]+#method[0-9]+") "|" THEN("<class:Class[0-9]+>")
				     THEN("Integer#upto") RB("block in <class:Class[0-9]+>") ")" HOT);
}

/* Records a copy of Ruby's library that claims to be @version. */
static void assert_native_with_hint(const char *version, const char *hint)
{
	const char *library = ask("File.read(\"/proc/self/maps\")[/\\S+libruby\\S+/]");
	struct language claiming = ruby;

	ask(text("File.binwrite(\"libruby.so\", File.binread(\"%s\").gsub(\"ruby #{RUBY_VERSION}\", \"ruby "
		 "%s\" + "
		 "RUBY_VERSION[3..]))",
		 library, version));
	claiming.interpreter = text("env LD_PRELOAD=./libruby.so %s", interpreter_of(&ruby));
	claiming.variable = "";

	const struct stacks *stacks = record_scene_of(&claiming, "chain", "");

	assert_int_equal(ticks_of_chain(stacks, ANY_RUBY), 0);
	assert_ticks(stacks, "_start;.*;ruby_run_node;.*", MAX(all_ticks(stacks) / 2, enough_ticks()));
	assert_matches(full_report(),
		       text("[0-9]{2}%% of stacks lack its runtime's own functions\\..*%s", hint));
}

TEST(unknown_version_keeps_native_frames)
{
	assert_native_with_hint("4.1", "Only releases of Ruby 3\\.1 to 4\\.0");
}

TEST(structures_of_another_version_give_no_frames)
{
	assert_native_with_hint(strcmp(ask("RUBY_VERSION"), "3.3") < 0 ? "3.4" : "3.1", "no standard build");
}

#define EACH_COMPILER(test) VARIANT(test, "yjit"), VARIANT(test, "yjit-perf"), VARIANT(test, "zjit")

LIVE_TESTS(LANGUAGE_CASES(ruby), CASE(each_frame_has_its_line), CASE(lines_of_a_long_method),
	   EACH_COMPILER(compiled_chain), VARIANT(short_calls_give_no_false_frame, "interpreter"),
	   EACH_COMPILER(short_calls_give_no_false_frame), CASE(kinds_of_method_and_block), CASE(threads),
	   CASE(threads_that_ruby_schedules), BOTH_UNWINDERS(a_fiber_is_a_whole_stack),
	   CASE(fibers_lend_each_other_no_frames), CASE(forked_child),
	   CASE(recursion_past_the_limit_is_marked), VARIANT(churn_lends_no_name, "evals"),
	   VARIANT(churn_lends_no_name, "compacting"), CASE(unknown_version_keeps_native_frames),
	   CASE(structures_of_another_version_give_no_frames))
