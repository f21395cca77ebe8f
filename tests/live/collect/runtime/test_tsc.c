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

static const char *key_of(const char *name, const char *file)
{
	return g_str_has_suffix(file, "tsc.js") && *name && !g_str_equal(name, "(anonymous)") ? name : NULL;
}

static struct counts *read_cpu_profile(const char *path)
{
	json_t *profile = json_load_file(path, 0, NULL), *nodes = json_object_get(profile, "nodes");
	struct counts *counts = counts_create();

	for (size_t i = 0; i < json_array_size(nodes); i++) {
		json_t *each = json_array_get(nodes, i), *frame = json_object_get(each, "callFrame");

		counts_add(counts, key_of(json_text(frame, "functionName"), json_text(frame, "url")),
			   json_count(each, "hitCount"));
	}
	json_decref(profile);
	return counts;
}

/* Both watch the same run. The peer gives the collector's time to no function, and its own to none either. */
TEST(top_ten_agree_with_cpu_prof)
{
	record_tsc("--cpu-prof --cpu-prof-name peer.json");
	assert_top_ten_agree(
		read_self_counts("--ignore 'Heap::CollectGarbage|IncrementalMarking|HandleProfilerSignal'",
				 key_of),
		read_cpu_profile("peer.json"));
}

LIVE_TESTS(CASE(stacks_are_whole), CASE(top_ten_agree_with_cpu_prof))
