/* `go tool pprof` reads the export of a real recording as `report` reads the recording. */
#include <stdlib.h>

#include "live/support/names.h"

/* pprof has one row for a name, where report may have one for each library, and one for its inlined copies.
 */
struct namesakes {
	uint64_t self;
	uint64_t least_total;
	uint64_t most_total;
};

static GHashTable *sum_by_name(const json_t *rows)
{
	GHashTable *sums = until_test_ends(g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
					   (GDestroyNotify)g_hash_table_unref);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		struct namesakes *sum = g_hash_table_lookup(sums, json_text(row, "name"));

		if (!sum)
			g_hash_table_insert(sums, (char *)json_text(row, "name"),
					    sum = g_new0(struct namesakes, 1));
		sum->self += json_count(row, "self");
		sum->least_total = MAX(sum->least_total, json_count(row, "total"));
		sum->most_total += json_count(row, "total");
	}
	return sums;
}

static void take_row(GHashTable *sums, const char *line)
{
	char **fields = until_test_ends(
		g_regex_split_simple(
			"^ *(\\d+) +\\S+% +\\S+% +(\\d+) +\\S+%  (.*?)(?: \\((?:partial-)?inline\\))?$", line,
			0, 0),
		(GDestroyNotify)g_strfreev);

	if (g_strv_length(fields) < 4 || g_str_equal(fields[3], "[truncated]"))
		return;

	const struct namesakes *sum = g_hash_table_lookup(sums, fields[3]);
	uint64_t total = strtoull(fields[2], NULL, 10);

	require(sum, "report lacks %s", fields[3]);
	require(strtoull(fields[1], NULL, 10) == sum->self && total >= sum->least_total &&
			total <= sum->most_total,
		"report has %lu and %lu for: %s", sum->self, sum->most_total, line);
	g_hash_table_remove(sums, fields[3]);
}

static void assert_agreement(const char *options)
{
	run(text("sysprof export -q -o out.pb.gz %s", options));

	const json_t *report = read_json(text("report -q --top 0 %s", options));
	GHashTable *sums = sum_by_name(json_object_get(report, "rows"));
	const char *top =
		run(text("env GOCACHE=%s go tool pprof -top -sample_index=samples -nodefraction=0 out.pb.gz",
			 built("tests/go-cache")))
			->out;

	assert_in_range(g_hash_table_size(sums), 100, UINT32_MAX);
	assert_matches(top, text("100%% of %lu total", json_count(report, "total_ticks")));
	assert_int_equal(matches(top, "\\(inline\\)"), !g_str_equal(options, "--no-inline"));
	for (char **line = split_text(top, "\n"); *line; line++)
		take_row(sums, *line);
	assert_int_equal(g_hash_table_size(sums), 0);
}

/* The C++ compiler is large and stripped, libc has inlined calls, and both spend time in the kernel. */
TEST(top_agrees_with_report)
{
	write_file("a.cc", "#include <map>\n#include <string>\nint main() { std::map<std::string, int> m;\n"
			   "for (int i = 0; i < 300000; i++) m[std::to_string(i * 7919L) + std::string(20, "
			   "'x')]++; }\n");
	run("sysprof record -q -- sh -c 'g++ -g -O1 a.cc && ./a.out'");
	run("sysprof symbolize -q");
	assert_agreement("");
	assert_agreement("--no-inline");
}

LIVE_TESTS(CASE(top_agrees_with_report))
