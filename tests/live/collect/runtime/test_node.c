/* JavaScript's functions in stacks: of the distribution's Node.js, or of SYSPROF_TEST_NODE. */
#include <unistd.h>

#include "live/support/language.h"

#define JS(name) IN_LANGUAGE(name)
#define PLAY JS("processImmediate") JS("main") JS("playFor")
#define MAIN_THREAD "_start;__libc_start_main" PLAY
/* The compiler leaves no trace of a builtin that it has inlined. */
#define CHAIN JS("chain") "(" JS("forEach") ")?" JS("callback") JS("hot") NATIVE_FRAMES

/* Any functions of Node.js's own, which are not the scenes'. */
#define OF_NODE                                                                                              \
	"(;(?!(hot|callback|chain|left|right|tiny\\w+|even|odds|call[EO]\\w+|squeeze|toJSON)(;|$))[^;]+)*"
#define CHAIN_CALLS "chain;((forEach;)?callback;hot|spent" OF_NODE ")"
#define CALLS(scene) "processImmediate;main;(playFor;(" scene "|used" OF_NODE ")|stop" OF_NODE ")"

static const struct language node = {
	.variable = "SYSPROF_TEST_NODE",
	.interpreter = "/usr/bin/node",
	.scenes = "scenes.js",
	.chain = MAIN_THREAD CHAIN,
	/* Node.js runs JavaScript of its own to start and to end. */
	.calls = CALLS(CHAIN_CALLS) "|(?!processImmediate;main)[^;]+" OF_NODE,
	.unread = "Builtins_JSEntryTrampoline;(Builtins_InterpreterEntryTrampoline|\\[unknown\\])_\\[j\\];[^;"
		  "]+",
	.inlined = true,
};

static const struct stacks *record_with(const char *flags, const char *scene, const char *options)
{
	struct language flagged = node;

	flagged.options = flags;
	return record_scene_of(&flagged, scene, options);
}

/* V8's own threads compile and collect garbage meanwhile, so this counts only ticks under the scene. */
static void assert_mostly(const struct stacks *stacks, const char *chain, unsigned int percent)
{
	uint64_t all = ticks_under(stacks, "Builtins_JSEntry");

	assert_ticks(stacks, chain, MAX(enough_ticks(), all * MIN(percent, emulated() ? 80 : 100) / 100));
}

static void assert_calls(const struct stacks *stacks, const char *scene_calls)
{
	assert_no_false_frame(stacks,
			      text(CALLS("%s") "|(?!processImmediate;main)[^;]+" OF_NODE, scene_calls));
}

static const char *library_of(const char *function)
{
	return json_text(report_row("symbol", function), "library");
}

static unsigned int major_version(void)
{
	return g_ascii_strtoull(run(text("%s -p process.versions.node", interpreter_of(&node)))->out, NULL,
				10);
}

/* Most builds of Node.js 22 lack Maglev, and the others have it off. */
static bool has_maglev(void)
{
	return major_version() >= 24;
}

static const char *without_maglev(const char *flags)
{
	return text("%s %s", flags, has_maglev() ? "--no-maglev" : "");
}

static double percent_after(const char *stats, const char *word)
{
	const char *found = strstr(stats, word);

	return found ? g_ascii_strtod(found + strlen(word), NULL) : 0;
}

static void assert_tier(const char *flags, const char *tier)
{
	const struct stacks *stacks = record_with(flags, "chain", "");

	assert_calls(stacks, CHAIN_CALLS);
	assert_mostly(stacks, MAIN_THREAD CHAIN, 90);

	const char *stats = strstr(full_report(), ", JIT ");

	require(stats && percent_after(stats, tier) >= 0.85 * percent_after(stats, "JIT"),
		"too few are %s: %s", tier, full_report());
}

/* The handlers of bytecodes are not frames, so the time is the function's own. */
TEST(interpreted)
{
	assert_tier(without_maglev("--no-opt --no-sparkplug"), "interpreted");
	assert_string_equal(
		json_text(json_array_get(json_object_get(read_json("report"), "rows"), 0), "name"), "hot");
}

TEST(baseline)
{
	assert_tier(without_maglev("--always-sparkplug --no-opt"), "baseline");
}

TEST(optimised)
{
	assert_tier(without_maglev(""), "optimised");
}

TEST(maglev)
{
	if (!has_maglev())
		skip();
	assert_tier("--maglev --no-turbofan", "optimised");
}

TEST(prologues_and_epilogues)
{
	const char *flags = text("--no-turbo-inlining %s", has_maglev() ? "--no-maglev-inlining" : "");
	const struct stacks *stacks = record_with(flags, "calls", text("--unwind %s", variant));

	assert_calls(stacks, "calls;(many;(left;tinyLeft|right;tinyRight)|spent" OF_NODE ")");
	assert_mostly(stacks, "(?!.*\\[unknown\\])" MAIN_THREAD JS("calls") ANY_CALLEES, 97);
	assert_ticks(stacks, ".*" JIT("tiny(Left|Right)"), enough_ticks() / 20);
}

/* zlib and OpenSSL keep no frame pointers. */
TEST(native_code_and_callbacks)
{
	const struct stacks *stacks = record_with("", "native", text("--unwind %s", variant));
	const char *callback =
		MAIN_THREAD JS("native") JS("stringify") ";.*JsonStringify.*;Builtins_JSEntry" JS("toJSON");

	assert_calls(stacks, "native;(stringify;toJSON;(squeeze|digest)|spent)" OF_NODE);
	assert_mostly(stacks, text("%s" JS("(squeeze|digest)") ANY_CALLEES, callback), 90);
	assert_ticks(stacks, text("%s" JS("squeeze") ";.*deflate.*", callback), enough_ticks() / 10);
	assert_string_equal(library_of("stringify"), "[v8]");
}

TEST(every_kind_of_name)
{
	assert_mostly(record_with("", "names", ""),
		      MAIN_THREAD JS("names") JS("Shape") JS("method") JS("crowded") JS("evaluated")
			      JS("someLibrary\\.innerNamespace\\.inferred") JS("größe𝒳") JS("\\(anonymous\\)")
				      CHAIN,
		      90);
	assert_string_equal(json_text(report_row("symbol", "hot"), "path"),
			    built("tests/workloads/scenes.js"));
	assert_string_equal(library_of("hot"), "scenes.js");
	assert_string_equal(library_of("evaluated"), "[eval]");
	assert_matches(library_of("crowded"), "^x{500,}…$");
}

/* Coverage puts an object of its own between a function and its script. */
TEST(module_under_coverage)
{
	write_file("a module.mjs",
		   "function spin() { while (process.cpuUsage().user < 500000); }\nspin();\n");
	record("auto",
	       text("/usr/bin/env NODE_V8_COVERAGE=coverage %s 'a module.mjs'", interpreter_of(&node)));
	assert_matches(json_text(report_row("symbol", "spin"), "path"), "^/.*/a module\\.mjs$");
}

TEST(churn_lends_no_name)
{
	const struct stacks *stacks = record_with("--stress-compaction", "churn", "");

	assert_calls(stacks, "churn;(callEven;even|callOdds;odds|fresh|spent)" OF_NODE);
	assert_mostly(stacks, "(?!.*\\[unknown\\])" MAIN_THREAD JS("churn") ANY_CALLEES, 95);
	assert_ticks(stacks, ".*" JIT("(even|odds)") ".*", enough_ticks() / 10);
	assert_string_equal(library_of("even"), "even.js");
	assert_string_equal(library_of("odds"), "odds.js");
}

TEST(workers)
{
	const struct stacks *stacks = record_with("", "workers", "");

	assert_calls(stacks, CHAIN_CALLS);
	assert_ticks(stacks, THREAD PLAY CHAIN, enough_ticks());
}

#define WASM_CHAIN(name)                                                                                     \
	MAIN_THREAD JS("wasm") "(;.+)?;" JIT(name) "((;.+)?;" JIT("callback") ANY_CALLEES ")?"

TEST(webassembly_is_marked)
{
	assert_mostly(record_with(variant, "wasm", ""), WASM_CHAIN("\\(WebAssembly\\)"), 90);
	assert_string_equal(library_of("(WebAssembly)"), "[wasm]");
}

TEST(regular_expressions_are_marked)
{
	assert_mostly(record_with("", "regexp", ""), MAIN_THREAD JS("regexp") "(;.+)?;" JIT("\\(RegExp\\)"),
		      90);
}

static const struct stacks *record_with_map(const char *flag, const char *scene)
{
	struct language flagged = node;

	flagged.options = flag;

	struct child *child = start_stopped(scene_command(&flagged, scene));

	claim_perf_map(child->pid);
	return record_stopped(&flagged, child, "");
}

TEST(a_map_changes_no_name)
{
	const struct stacks *stacks = record_with_map(variant, "chain");

	assert_calls(stacks, CHAIN_CALLS);
	assert_mostly(stacks, MAIN_THREAD CHAIN, 90);
	assert_string_equal(library_of("hot"), "scenes.js");
}

TEST(a_map_names_what_is_only_marked)
{
	assert_mostly(record_with_map("--perf-basic-prof", "regexp"), ".*;" JIT("/\\^[^;]*/"), 90);
}

/* The copy of its file lacks one of the symbols that describe V8's heap. */
TEST(another_build_keeps_native_frames)
{
	const char *program = interpreter_of(&node);
	const char *library =
		run(text("%s -e \"process.stdout.write(process.report.getReport().sharedObjects.find("
			 "(path) => /libnode[.]/.test(path)) ?? '')\"",
			 program))
			->out;
	struct language changed = node;

	shell(text(
		"LC_ALL=C sed s/v8dbg_off_fp_function/v8dbg_off_fp_changed_/ %s >changed; chmod +x changed",
		*library ? library : program));
	changed.variable = "SYSPROF_TEST_NONE";
	changed.interpreter = *library ? text("/usr/bin/env LD_PRELOAD=./changed %s", program) : "./changed";
	assert_mostly(record_scene_of(&changed, "chain", ""), "_start;.*;Builtins_JSEntry;(?!.*hot).*", 95);
	assert_matches(full_report(), "lack its runtime's own functions\\..*standard build of Node\\.js");
}

LIVE_TESTS(LANGUAGE_CASES(node), CASE(interpreted), CASE(baseline), CASE(optimised), CASE(maglev),
	   BOTH_UNWINDERS(prologues_and_epilogues), BOTH_UNWINDERS(native_code_and_callbacks),
	   CASE(every_kind_of_name), CASE(module_under_coverage), CASE(churn_lends_no_name), CASE(workers),
	   VARIANT(webassembly_is_marked, "--no-wasm-tier-up"),
	   VARIANT(webassembly_is_marked, "--no-liftoff"), CASE(regular_expressions_are_marked),
	   VARIANT(a_map_changes_no_name, "--perf-basic-prof"),
	   VARIANT(a_map_changes_no_name, "--perf-prof --interpreted-frames-native-stack"),
	   CASE(a_map_names_what_is_only_marked), CASE(another_build_keeps_native_frames))
