/* `go tool pprof` and `report` agree: on a real recording and its export, and on Go's own profiles. */
#include <stdlib.h>

#include "live/support/names.h"

/* pprof has one row for a name, where report may have one for each library, and one for its inlined copies.
 */
struct namesakes {
	uint64_t self;
	uint64_t least_total;
	uint64_t most_total;
};

/* Where a row's ticks are not all it has to say, as with nanoseconds, it has weights too. */
static uint64_t amount_of(const json_t *row, const char *key)
{
	const char *weight = text("%s_weight", key);

	return json_count(row, json_object_get(row, weight) ? weight : key);
}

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
		sum->self += amount_of(row, "self");
		sum->least_total = MAX(sum->least_total, amount_of(row, "total"));
		sum->most_total += amount_of(row, "total");
	}
	return sums;
}

static void take_row(GHashTable *sums, const char *line)
{
	char **fields = until_test_ends(g_regex_split_simple("^ *(\\d+)\\w* +\\S+% +\\S+% +(\\d+)\\w* +\\S+% "
							     " (.*?)(?: \\((?:partial-)?inline\\))?$",
							     line, 0, 0),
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

static const char *pprof_top(const char *arguments)
{
	return run(text("env GOCACHE=%s go tool pprof -top -nodefraction=0 %s", built("tests/go-cache"),
			arguments))
		->out;
}

static void assert_same_rows(GHashTable *sums, const char *top)
{
	for (char **line = split_text(top, "\n"); *line; line++)
		take_row(sums, *line);
	assert_int_equal(g_hash_table_size(sums), 0);
}

static void assert_agreement(const char *options)
{
	run(text("sysprof export -q -o out.pb.gz %s", options));

	const json_t *report = read_json(text("report -q --top 0 %s", options));
	GHashTable *sums = sum_by_name(json_object_get(report, "rows"));
	const char *top = pprof_top("-sample_index=samples out.pb.gz");

	assert_in_range(g_hash_table_size(sums), 100, UINT32_MAX);
	assert_matches(top, text("100%% of %lu total", json_count(report, "total_ticks")));
	assert_int_equal(matches(top, "\\(inline\\)"), !g_str_equal(options, "--no-inline"));
	assert_same_rows(sums, top);
	assert_true(json_equal(json_object_get(report, "rows"),
			       json_object_get(read_json("report -q --top 0 out.pb.gz"), "rows")));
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

TEST(report_agrees_with_top_on_gos_profiles)
{
	static const struct {
		const char *file, *ours, *theirs;
	} cases[] = {
		{ "cpu.pprof", "", "-sample_index=samples" },
		{ "cpu.pprof", "--label route=/match", "-sample_index=samples -tagfocus=route=/match" },
		{ "heap.pprof", "--event inuse_space", "-unit=B" },
		{ "heap.pprof", "--event alloc_objects", "-sample_index=alloc_objects" },
		{ "block.pprof", "--event delay", "-unit=ns" },
		{ "mutex.pprof", "--event contentions", "-sample_index=contentions" },
		{ "unpacked", "--event delay", "-unit=ns" },
	};

	run(built("tests/go-cache/profiles"));
	shell("gunzip <mutex.pprof >unpacked");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const json_t *report =
			read_json(text("report -q --top 0 --full-names %s %s", cases[i].ours, cases[i].file));
		GHashTable *sums = sum_by_name(json_object_get(report, "rows"));

		assert_in_range(g_hash_table_size(sums), 2, UINT32_MAX);
		assert_same_rows(sums,
				 pprof_top(text("-symbolize=none %s %s", cases[i].theirs, cases[i].file)));
	}
}

LIVE_TESTS(CASE(top_agrees_with_report), CASE(report_agrees_with_top_on_gos_profiles))
