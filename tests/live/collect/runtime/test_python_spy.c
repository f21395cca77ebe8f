/* Real Python programs, against py-spy watching the same run. `make test-runtimes` sets the two variables. */
#include <math.h>
#include <stdlib.h>

#include "live/support/names.h"

#define TOP 10
/* Both sample, and py-spy by the wall clock. */
#define DEVIATIONS 4

/* py-spy gives plain names, and files by their path in the package. */
static const char *key_of(const char *name, const char *file)
{
	return text("%s in %s", strrchr(name, '.') ? strrchr(name, '.') + 1 : name,
		    strrchr(file, '/') ? strrchr(file, '/') + 1 : file);
}

static void add(GHashTable *counts, const char *key, size_t count)
{
	g_hash_table_insert(counts, (char *)key,
			    GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)) + count));
}

static GHashTable *create_counts(void)
{
	return until_test_ends(g_hash_table_new(g_str_hash, g_str_equal), (GDestroyNotify)g_hash_table_unref);
}

static double count_of(GHashTable *counts, const char *key)
{
	return (double)GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));
}

/* Its lines end with ";NAME (FILE:LINE) COUNT". */
static GHashTable *read_spy(void)
{
	GHashTable *counts = create_counts();

	for (char **line = split_text(read_file("spy.txt"), "\n"); *line; line++) {
		g_auto(GStrv) parts =
			g_regex_split_simple("([^;]+) \\(([^;]+?)(?::[0-9]+)?\\) ([0-9]+)$", *line, 0, 0);

		if (g_strv_length(parts) > 3) {
			add(counts, key_of(parts[1], parts[2]), strtoul(parts[3], NULL, 10));
			add(counts, "", strtoul(parts[3], NULL, 10));
		}
	}
	return counts;
}

static GHashTable *read_ours(GPtrArray *order)
{
	GHashTable *counts = create_counts();
	json_t *rows = json_object_get(read_json("report --no-native --top 0 --comm target"), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);
		const char *key = key_of(json_text(row, "name"), json_text(row, "library"));

		if (!matches(json_text(row, "library"), "\\.py$|^<"))
			continue;
		if (!count_of(counts, key))
			g_ptr_array_add(order, (char *)key);
		add(counts, key, json_count(row, "self"));
		add(counts, "", json_count(row, "self"));
	}
	return counts;
}

static void compare_top(void)
{
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	GHashTable *ours = read_ours(order), *theirs = read_spy();
	double our_all = count_of(ours, ""), their_all = count_of(theirs, ""), worst = 0;

	require(order->len >= TOP && their_all > 500, "py-spy took only %g samples", their_all);
	for (size_t i = 0; i < TOP; i++) {
		const char *key = order->pdata[i];
		double a = count_of(ours, key), b = count_of(theirs, key),
		       pooled = (a + b) / (our_all + their_all);
		double deviations = fabs(a / our_all - b / their_all) /
				    sqrt(pooled * (1 - pooled) * (1 / our_all + 1 / their_all));

		printf("  %6.2f%% %6.2f%% %5.1f sd  %s\n", 100 * a / our_all, 100 * b / their_all, deviations,
		       key);
		worst = MAX(worst, deviations);
	}
	require(worst <= DEVIATIONS, "sysprof's shares (left) and py-spy's differ by more than chance");
}

TEST(agrees_with_py_spy)
{
	const char *python = getenv("SYSPROF_TEST_PYTHON");
	const char *library =
		run(text("%s -c 'import os; print(os.path.dirname(os.__file__), end=\"\")'", python))->out;

	shell(text("ln -s %s target; mkdir lib", python));
	write_file("often.py", "import os, runpy, sys, time\n"
			       "sys.stdout = open(os.devnull, 'w')\n"
			       "sys.argv.pop(0)\n"
			       "while time.process_time() < 10:\n"
			       "    try:\n"
			       "        runpy.run_module(sys.argv[0], run_name='__main__')\n"
			       "    except SystemExit:\n"
			       "        pass\n");
	/* In memory and unkindly, since py-spy counts waits for a disk or a CPU. Now and then it takes its
	 * child's end for an error. */
	finish(start(text("unshare --mount sh -ec 'mount -t tmpfs tmpfs lib; cp %s/*.py lib; "
			  "nice -n -19 sysprof record -q -- %s record -r 199 -F -f raw -o spy.txt -- "
			  "./target often.py %s'",
			  library, getenv("SYSPROF_TEST_PY_SPY"), variant)));

	const struct stacks *stacks = stacks_of("target");
	uint64_t all = ticks_of_chain(stacks, ".*"),
		 whole = ticks_of_chain(stacks, "_start(?!.*_PyEval_EvalFrameDefault|.*unknown).*_\\[j\\].*");

	printf("  %.2f%% of %" G_GUINT64_FORMAT " ticks are whole, with all their Python functions\n",
	       100.0 * (double)whole / (double)all, all);
	assert_true(whole * 100 >= all * 95);
	compare_top();
}

LIVE_TESTS(VARIANT(agrees_with_py_spy, "compileall -fq lib"),
	   VARIANT(agrees_with_py_spy, "ast lib/argparse.py"))
