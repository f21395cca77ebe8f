/* A real program: the TypeScript compiler at SYSPROF_TEST_TSC, which checks its own declarations. */
#include <stdlib.h>

#include "live/support/language.h"
#include "live/support/peer.h"

static const struct language node = { .variable = "SYSPROF_TEST_NODE", .interpreter = "/usr/bin/node" };

static void record_tsc(const char *flags)
{
	const char *tsc = getenv("SYSPROF_TEST_TSC");

	require(tsc, "SYSPROF_TEST_TSC is not set. Run `make test-tsc`");

	g_autofree char *folder = g_path_get_dirname(tsc);

	run(text("sysprof record -q -F %u -- %s %s %s --noEmit --lib esnext,dom %s/typescript.d.ts",
		 test_hz(), interpreter_of(&node), flags, tsc, folder));
}

/* Ticks that pass through no builtin are those of V8's compilers and collectors, and of Node.js's start. */
TEST(stacks_are_whole)
{
	record_tsc("");
	assert_mostly_whole(read_inlined_stacks(""),
			    "(?!.*\\[truncated\\]|.*" UNNAMED_JIT "|.*InterpreterEntryTrampoline_\\[j\\];)"
			    "((?!.*;Builtins_).*|_start;.*;Builtins_JSEntry;.*_\\[j\\].*)");
}

/* A function's own samples. */
struct function {
	/* Another library has its name too, and folded stacks cannot tell the two apart. */
	bool is_ambiguous;
	uint64_t peers;
	/* sysprof's ticks that the peer must count for it, and those that it may. */
	uint64_t certain, possible;
};

/* By name. It has those of tsc that are in any of sysprof's stacks. */
static GHashTable *read_functions(void)
{
	json_t *rows = json_object_get(read_json("report --top 0"), "rows");
	GHashTable *functions = until_test_ends(g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
						(GDestroyNotify)g_hash_table_unref);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);
		char *name = (char *)json_text(row, "name");
		struct function *function = g_hash_table_lookup(functions, name);

		if (!function)
			g_hash_table_insert(functions, name, function = g_new0(struct function, 1));
		function->is_ambiguous |=
			!g_str_equal(json_text(row, "library"), "tsc.js") || g_str_equal(name, "(anonymous)");
	}
	return functions;
}

/* Returns how many samples it has added. */
static uint64_t add_cpu_profile(GHashTable *functions, struct counts *counts, const char *path)
{
	json_t *profile = json_load_file(path, 0, NULL), *nodes = json_object_get(profile, "nodes");
	uint64_t total = 0;

	for (size_t i = 0; i < json_array_size(nodes); i++) {
		json_t *each = json_array_get(nodes, i), *frame = json_object_get(each, "callFrame");
		const char *name = json_text(frame, "functionName");
		struct function *function = g_hash_table_lookup(functions, name);

		if (!*name || !g_str_has_suffix(json_text(frame, "url"), "tsc.js") ||
		    (function && function->is_ambiguous))
			continue;
		counts_add(counts, name, json_count(each, "hitCount"));
		total += json_count(each, "hitCount");
		if (function)
			function->peers += json_count(each, "hitCount");
	}
	json_decref(profile);
	return total;
}

/* @frame has its mark, or is NULL. Returns NULL unless it is one of those that are compared. */
static struct function *function_of(GHashTable *functions, const char *frame)
{
	g_autofree char *name = frame ? g_strndup(frame, strlen(frame) - strlen("_[j]")) : NULL;
	struct function *function = name ? g_hash_table_lookup(functions, name) : NULL;

	return function && !function->is_ambiguous ? function : NULL;
}

/*
 * The peer follows frame pointers. So in a builtin that has made no frame, it skips the function that called
 * the builtin, and counts the tick for that function's caller. Returns how many ticks it has added.
 */
static uint64_t add_stack(GHashTable *functions, char **frames, uint64_t ticks)
{
	const char *innermost = NULL, *its_caller = NULL;
	size_t natives = 0;

	for (; *frames && !g_str_has_suffix(*frames, "_[k]"); frames++) {
		bool has_frame = g_str_has_suffix(*frames, "_[j]");

		its_caller = has_frame ? innermost : its_caller;
		natives = has_frame || (innermost && !natives && g_str_has_suffix(*frames, "_[i]"))
				  ? 0
				  : natives + 1;
		innermost = natives ? innermost : *frames;
	}

	struct function *function = function_of(functions, innermost),
			*caller = function_of(functions, its_caller);
	bool may_skip = innermost && natives == 1 && g_str_has_prefix(frames[-1], "Builtins_");

	if (function)
		*(may_skip ? &function->possible : &function->certain) += ticks;
	if (caller && may_skip)
		caller->possible += ticks;
	return function ? ticks : 0;
}

/* The peer counts the collector's time for no function, and does not see itself. */
static uint64_t add_recording(GHashTable *functions)
{
	const char *folded = run("sysprof export --format folded --ignore "
				 "'Heap::CollectGarbage|IncrementalMarking|HandleProfilerSignal|^exit$'")
				     ->out;
	uint64_t total = 0;

	for (char **line = split_text(folded, "\n"); *line && **line; line++) {
		char *ticks = strrchr(*line, ' ');

		*ticks++ = '\0';
		total += add_stack(functions, split_text(*line, ";"), strtoul(ticks, NULL, 10));
	}
	return total;
}

/* Both watch the same run. A function gets as many of its possible ticks as bring it closest to the peer. */
TEST(top_ten_agree_with_cpu_prof)
{
	record_tsc("--cpu-prof --cpu-prof-name peer.json");

	GHashTable *functions = read_functions();
	struct counts *ours = counts_create(), *theirs = counts_create();
	uint64_t our_total = add_recording(functions),
		 their_total = add_cpu_profile(functions, theirs, "peer.json");
	GHashTableIter each;
	void *name, *value;

	require(their_total, "the peer has no samples in tsc");
	for (g_hash_table_iter_init(&each, functions); g_hash_table_iter_next(&each, &name, &value);) {
		const struct function *function = value;
		uint64_t expected = (function->peers * our_total + their_total / 2) / their_total;

		counts_add(ours, name,
			   CLAMP(expected, function->certain, function->certain + function->possible));
	}
	assert_top_ten_agree(ours, theirs);
}

LIVE_TESTS(CASE(stacks_are_whole), CASE(top_ten_agree_with_cpu_prof))
