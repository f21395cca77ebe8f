/* What `perf script` really prints is read as `perf report` reads the perf.data. */
#include <stdlib.h>

#include "live/support/names.h"

/* It ends in a number, as if that were the PID. */
#define PROGRAM "my app 2"

static void record_with_perf(const char *options)
{
	if (finish(start("sh -c 'perf --version'"))->status)
		skip_because("there is no perf for this kernel");
	run(text("cp %s '" PROGRAM "'", place("frames", "frames")));
	run(text("perf record -q -N --no-bpf-event -F 999 %s -- './" PROGRAM "' threads 100 2", options));
}

static uint64_t self_in(const json_t *report, const char *name)
{
	const json_t *rows = json_object_get(report, "rows");
	uint64_t ticks = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		if (g_str_equal(json_text(row, "name"), name) &&
		    g_str_equal(json_text(row, "library"), PROGRAM))
			ticks += json_count(row, "self");
	}
	return ticks;
}

/* @table is of one event. Returns its samples. */
static uint64_t assert_agreement(const char *table, const char *options)
{
	const json_t *report = read_json(text("report -q --top 0 --full-names %s", options));
	uint64_t samples = 0;

	for (char **line = split_text(table, "\n"); *line; line++) {
		char **cells = split_text(*line, "|");

		if (**line == '#' || g_strv_length(cells) < 4)
			continue;

		uint64_t count = strtoull(cells[1], NULL, 10);
		const char *name = g_strstrip(cells[3]) + strlen("[.] ");

		samples += count;
		/* Code with no name is a row for each address in perf. */
		if (g_str_equal(g_strstrip(cells[2]), PROGRAM) && !g_str_has_prefix(name, "0x"))
			require(self_in(report, name) == count, "report has %lu for: %s",
				self_in(report, name), *line);
	}
	assert_int_equal(json_count(report, "total_ticks"), samples);
	return samples;
}

static char **perf_tables(void)
{
	const char *report =
		run("perf report --stdio -n --no-children --no-inline -g none -t | --sort dso,sym")->out;

	return split_text(report, "# Samples:") + 1;
}

TEST(symbols_agree_with_perf_report)
{
	static const char *const options[] = { "", "--header --ns -F +pid,+misc --show-task-events",
					       "-F comm,ip,sym,dso", "-F comm,tid,period,event,ip,sym,dso" };

	record_with_perf(text("-e cpu-clock %s", g_str_equal(variant, "graphs") ? "-g" : ""));

	const char *table = *perf_tables();

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		write_file("perf.txt", run(text("perf script --no-inline %s", options[i]))->out);
		assert_in_range(assert_agreement(table, "perf.txt"), 20, UINT32_MAX);
	}
}

TEST(the_command_for_a_perf_data_keeps_all_events)
{
	record_with_perf("-g -e cpu-clock -e page-faults/period=1/");

	const char *advice =
		assert_refused(start("sysprof report perf.data"), "perf script .* > perf.data.txt")->err;
	char **tables = perf_tables();

	shell(strstr(advice, "perf script"));
	assert_int_equal(g_strv_length(tables), 2);
	assert_in_range(assert_agreement(tables[0], "--no-inline --event cpu-clock perf.data.txt"), 20,
			UINT32_MAX);
	assert_in_range(assert_agreement(tables[1], "--no-inline --event page-faults perf.data.txt"), 5,
			UINT32_MAX);
	assert_matches(run("sysprof report --by thread perf.data.txt")->out, PROGRAM " \\(\\d+/\\d+\\)");
}

LIVE_TESTS(VARIANT(symbols_agree_with_perf_report, "flat"), VARIANT(symbols_agree_with_perf_report, "graphs"),
	   CASE(the_command_for_a_perf_data_keeps_all_events))
