#include "peer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TOP 10
#define FEWEST_SAMPLES 500
/* By chance, one of a dozen functions is this far off in about one run of a thousand. */
#define DEVIATIONS 4

struct counts {
	GHashTable *by_key;
	double total;
};

struct counts *counts_create(void)
{
	struct counts *counts = until_test_ends(g_new0(struct counts, 1), g_free);

	counts->by_key = until_test_ends(g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
					 (GDestroyNotify)g_hash_table_unref);
	return counts;
}

static size_t count_of(const struct counts *counts, const char *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(counts->by_key, key));
}

void counts_add(struct counts *counts, const char *key, uint64_t samples)
{
	if (!key)
		return;
	g_hash_table_insert(counts->by_key, g_strdup(key), GSIZE_TO_POINTER(count_of(counts, key) + samples));
	counts->total += (double)samples;
}

struct counts *read_self_counts(const char *filters, key_maker *key_of)
{
	struct counts *counts = counts_create();
	json_t *rows = json_object_get(read_json(text("report --no-native --top 0 %s", filters)), "rows");

	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);

		counts_add(counts, key_of(json_text(row, "name"), json_text(row, "library")),
			   json_count(row, "self"));
	}
	return counts;
}

struct counts *read_folded_leaves(const char *path, const char *frame, key_maker *key_of)
{
	struct counts *counts = counts_create();
	const char *pattern = text("^%s [0-9]+$", frame);

	for (char **line = split_text(read_file(path), "\n"); *line; line++) {
		const char *leaf = strrchr(*line, ';') ? strrchr(*line, ';') + 1 : *line;
		g_auto(GStrv) parts = g_regex_split_simple(pattern, leaf, 0, 0);

		if (g_strv_length(parts) > 2)
			counts_add(counts, key_of(parts[1], parts[2]), strtoul(strrchr(leaf, ' '), NULL, 10));
	}
	return counts;
}

static int larger_first(const void *a, const void *b, void *counts)
{
	return (count_of(counts, a) < count_of(counts, b)) - (count_of(counts, a) > count_of(counts, b));
}

static void add_top_ten(GPtrArray *keys, const struct counts *counts)
{
	g_autoptr(GList) all =
		g_list_sort_with_data(g_hash_table_get_keys(counts->by_key), larger_first, (void *)counts);

	for (unsigned int i = 0; i < TOP; i++) {
		char *key = g_list_nth_data(all, i);

		require(key, "a profiler found only %u functions", i);
		if (!g_ptr_array_find_with_equal_func(keys, key, g_str_equal, NULL))
			g_ptr_array_add(keys, key);
	}
}

/* Prints the two shares of a function, and returns how many standard deviations they are apart. */
static double compare_shares(const struct counts *ours, const struct counts *theirs, const char *key)
{
	double a = (double)count_of(ours, key), b = (double)count_of(theirs, key);
	double pooled = (a + b) / (ours->total + theirs->total);
	double deviations = fabs(a / ours->total - b / theirs->total) /
			    sqrt(pooled * (1 - pooled) * (1 / ours->total + 1 / theirs->total));

	printf("  %6.2f%% %6.2f%% %5.1f sd  %s\n", 100 * a / ours->total, 100 * b / theirs->total, deviations,
	       key);
	return deviations;
}

void assert_top_ten_agree(const struct counts *ours, const struct counts *theirs)
{
	GPtrArray *keys = until_test_ends(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
	double worst = 0;

	require(MIN(ours->total, theirs->total) >= FEWEST_SAMPLES, "sysprof has %g samples, and its peer %g",
		ours->total, theirs->total);
	add_top_ten(keys, ours);
	add_top_ten(keys, theirs);
	for (unsigned int i = 0; i < keys->len; i++)
		worst = fmax(worst, compare_shares(ours, theirs, keys->pdata[i]));
	require(worst <= DEVIATIONS, "sysprof's shares (left) and its peer's differ by more than chance");
}
