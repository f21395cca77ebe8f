/* RDoc, against rbspy watching the same run. `make test-runtimes` sets the two variables. */
#include <sched.h>
#include <stdlib.h>

#include "live/support/language.h"
#include "live/support/peer.h"

static const struct language ruby = { .variable = "SYSPROF_TEST_RUBY" };

/* rbspy names C functions only if Ruby has its symbols, and classes only from 3.3. */
static bool has_c_functions, has_classes;

/* It also gives some blocks the names of their methods. */
static const char *key_of(const char *name)
{
	g_autoptr(GRegex) prefix =
		g_regex_new(has_classes ? "^.* in " : "^(.* in )?([A-Z][\\w:]*[#.])?", 0, 0, NULL);

	return until_test_ends(g_regex_replace_literal(prefix, name, -1, 0, "", 0, NULL), g_free);
}

/* Its frames are "NAME - FILE:LINE" or "NAME [c function] - (unknown)". One with no name counts for its
 * caller. */
static struct counts *read_theirs(const char *folded)
{
	struct counts *counts = counts_create();

	for (char **line = split_text(folded, "\n"); *line && **line; line++) {
		g_auto(GStrv) parts = g_regex_split_simple(
			"^(?:.*;)?([^;(][^;]*?)(?: \\[c function\\])? - [^;]*(?:;\\(unknown\\)[^;]*)*$",
			*line, 0, 0);

		if (g_strv_length(parts) > 1)
			counts_add(counts, key_of(parts[1]), strtoul(strrchr(*line, ' '), NULL, 10));
	}
	return counts;
}

/* Some share a name with a C function, which they wrap. */
static GHashTable *list_ruby_functions(void)
{
	GHashTable *names = until_test_ends(g_hash_table_new(g_str_hash, g_str_equal),
					    (GDestroyNotify)g_hash_table_unref);
	json_t *rows = json_object_get(read_json("report --no-native --top 0 --comm target"), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (!g_str_equal(json_text(json_array_get(rows, i), "library"), "[ruby]"))
			g_hash_table_add(names, (char *)json_text(json_array_get(rows, i), "name"));
	return names;
}

static struct counts *read_ours(void)
{
	const struct stacks *stacks = read_stacks("--no-native --comm target");
	GHashTable *in_ruby = list_ruby_functions();
	struct counts *counts = counts_create();

	for (const struct stack *row = stacks->rows; row < stacks->rows + stacks->count; row++) {
		const char *leaf = NULL;

		for (char **frame = split_text(row->user, ";"); *frame; frame++) {
			if (!g_str_has_suffix(*frame, "_[j]"))
				continue;
			*g_strrstr(*frame, "_[j]") = '\0';
			if (has_c_functions || g_hash_table_contains(in_ruby, *frame))
				leaf = *frame;
		}
		counts_add(counts, leaf ? key_of(leaf) : NULL, row->ticks);
	}
	return counts;
}

TEST(rdoc_agrees_with_rbspy)
{
	const char *interpreter = interpreter_of(&ruby);
	/* rbspy refuses a patch release that is newer than itself. */
	const char *version =
		run(text("%s -e 'print RUBY_VERSION.sub(/^4.0.*/, \"4.0.1\")'", interpreter))->out;

	shell(text("ln -s %s target", interpreter));
	/*
	 * rbspy samples by the clock, also while Ruby waits for a CPU. At a higher rate it would count one
	 * place many times over on a busy machine, and its samples would not be independent.
	 * On Ruby's own CPU it reads a stack that stands still, without the delays of stopping the process.
	 */
	finish(start(text("nice -n -19 sysprof record -q -- taskset -c %d %s record --silent --no-drop-root "
			  "--nonblocking "
			  "--force-version %s -r 49 -o collapsed -f spy.txt --raw-file raw.gz -- ./target %s",
			  sched_getcpu(), getenv("SYSPROF_TEST_RBSPY"), version,
			  built("tests/workloads/scenes_rdoc.rb"))));
	assert_mostly_whole(stacks_of("target"), WHOLE_WITH_LANGUAGE("rb_vm_exec|vm_exec_core"));

	const char *folded = read_file("spy.txt");

	has_c_functions = matches(folded, "gsub \\[c function\\]");
	has_classes = matches(folded, "RDoc::RDoc#document");
	assert_top_ten_agree(read_ours(), read_theirs(folded));
}

LIVE_TESTS(CASE(rdoc_agrees_with_rbspy))
