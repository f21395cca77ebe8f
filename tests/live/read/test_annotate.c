/* annotate, inspect and the histograms, on real recordings. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "live/support/generated.h"

#define SLOW_LINE "slow_line\\.c:19"
#define HOTTEST_CHECKED 5

static json_t *first(const json_t *object, const char *key)
{
	json_t *element = json_array_get(json_object_get(object, key), 0);

	require(element, "\"%s\" is empty", key);
	return element;
}

static uint64_t sum_of_self(const json_t *object, const char *key)
{
	const json_t *array = json_object_get(object, key);
	uint64_t sum = 0;

	for (size_t i = 0; i < json_array_size(array); i++)
		sum += json_count(json_array_get(array, i), "self");
	return sum;
}

static void assert_views_agree(const char *arguments)
{
	static const char *const keys[] = { "line", "line --no-inline", "opcode", "opcode-pair" };
	const json_t *report = read_json(text("report --no-inline --top 0 %s", arguments));
	const json_t *annotated =
		json_object_get(read_json(text("annotate --all %s", arguments)), "functions");
	const json_t *inspected = read_json(text("inspect --all %s", arguments));
	uint64_t total = json_count(report, "total_ticks"), sum = 0;

	assert_true(total > 0);
	for (size_t i = 0; i < json_array_size(annotated); i++) {
		const json_t *function = json_array_get(annotated, i);
		const json_t *row = json_array_get(json_object_get(report, "rows"), i);

		assert_string_equal(json_text(function, "name"), json_text(row, "name"));
		assert_int_equal(json_count(function, "self"), json_count(row, "self"));
		assert_int_equal(sum_of_self(function, "instructions"), json_count(row, "self"));
		sum += json_count(row, "self");
	}
	assert_int_equal(sum, total);
	assert_int_equal(sum_of_self(inspected, "functions"), total);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const json_t *table = read_json(text("report --top 3 --by %s %s", keys[i], arguments));

		assert_int_equal(json_count(table, "total_ticks"), total);
		assert_int_equal(sum_of_self(table, "rows") + json_count(table, "omitted_ticks"), total);
	}
}

static void assert_slow_line_is_on_top(void)
{
	const char *listing = run("sysprof annotate --unfold")->out;

	assert_matches(json_text(first(read_json("report --by line"), "rows"), "name"), SLOW_LINE "$");
	assert_matches(listing, "^planted in gone: ");
	assert_matches(listing,
		       "hottest lines\n +[0-9]+ +([6-9][0-9]|100)\\.[0-9]%  " SLOW_LINE " .*the slow line");
	assert_matches(listing, "\\+0x[0-9a-f]+  u?div");
	assert_matches(listing, "(call|bl) +<free@plt>");
	assert_false(matches(listing, "no line"));
	assert_matches(json_text(first(read_json("report --by opcode-pair"), "rows"), "name"), "div");
}

TEST(slow_line_is_found_with_the_binary_deleted)
{
	const struct child *recorder =
		run(text("sysprof record -- %s planted 500", place("slow_line", "gone")));

	assert_return_code(unlink("gone"), 0);
	assert_matches(recorder->err, "Next: sysprof annotate --symbol planted\n$");
	assert_slow_line_is_on_top();
	assert_views_agree("");
	assert_refused(start("sysprof annotate --symbol plant"), "Did you mean 'planted'");
}

static bool has_code_and_lines(void)
{
	const char *listing = run("sysprof annotate -q --unfold")->out;

	return matches(listing, "native [^ ]+ code, .*\n +slow_line\\.c:") && !matches(listing, "no line");
}

TEST(killed_recorder_leaves_code)
{
	struct child *workload = start(text("%s planted 60000", place("slow_line", "gone")));
	struct child *recorder = start_recorder(text("sysprof record -q -p %d", workload->pid));

	wait_for_file("profile.sysprof", recorder);
	assert_return_code(unlink("gone"), 0);
	for (unsigned int give_up = 0; !has_code_and_lines(); g_usleep(G_USEC_PER_SEC / 4))
		keep_waiting(&give_up, "a chunk with code and lines");
	kill(recorder->pid, SIGKILL);
	finish(recorder);
	assert_slow_line_is_on_top();
}

static void assert_boundaries(const json_t *function, const json_t *measures, const char *path)
{
	const json_t *instructions = json_object_get(function, "instructions");
	uint64_t start = json_count(function, "start"), count = 0;
	const char *dump = run(text("objdump -dz --no-show-raw-insn --start-address=%" PRIu64
				    " --stop-address=%" PRIu64 " %s",
				    start, start + json_count(measures, "bytes"), path))
				   ->out;

	for (char **line = split_text(dump, "\n"); *line; line++)
		if (matches(*line, "^ *[0-9a-f]+:\t"))
			assert_int_equal(start + json_count(json_array_get(instructions, count++), "offset"),
					 g_ascii_strtoull(*line, NULL, 16));
	assert_int_equal(json_array_size(instructions), count);
	assert_int_equal(json_count(measures, "instructions"), count);
}

TEST(libc_has_objdumps_instructions)
{
	run("sysprof record -q -e cpu-clock -e page-faults -- slow_line in_libc 700");

	const char *path = json_text(report_row("library", "libc.so.6"), "path");
	const json_t *annotated = read_json("annotate --library libc.so.6 --all");
	const json_t *inspected = read_json("inspect --library libc.so.6 --all");

	for (size_t i = 0; i < HOTTEST_CHECKED; i++)
		assert_boundaries(json_array_get(json_object_get(annotated, "functions"), i),
				  json_array_get(json_object_get(inspected, "functions"), i), path);
	assert_matches(run("sysprof annotate")->out, "cpu-clock +% +page-faults +%");
	assert_views_agree("--event cpu-clock");
	run("cp profile.sysprof copy.sysprof");
	assert_views_agree("--event cpu-clock --focus '^qsort' --user profile.sysprof copy.sysprof");
}

/* Node.js 20 writes a script's path to its jitdump from freed memory, unless that is one flat string. */
static const char flat_path_loader[] =
	"const [path] = process.argv.splice(2, 1);\n"
	"globalThis.require = require;\n"
	"require('vm').runInThisContext(require('fs').readFileSync(path, 'utf8'),\n"
	"  { filename: Buffer.from(path).toString('latin1') });\n";

TEST(node_function_is_annotated)
{
	write_file("loader.js", flat_path_loader);

	pid_t pid = record_runtime("auto", "",
				   text("node --no-turbo-inlining %s loader.js %s 700", variant,
					built("tests/workloads/spin.js")));

	require(!unlink(text("jit-%d.dump", pid)) || !unlink(claim_perf_map(pid)), "node wrote no map");

	const char *name = json_text(first(read_json("report --library spin.js"), "rows"), "name");
	const char *listing = run(text("sysprof annotate --symbol '%s'", name))->out;

	assert_matches(name, "leaf");
	/* The loop's bound, 200000, which arm64 loads in halves. */
	assert_matches(run(text("sysprof annotate --unfold --symbol '%s'", name))->out, "0x(30d40|d40)\\b");
	assert_matches(listing, "JIT (x86-64|arm64) code");
	assert_false(matches(listing, "inside an instruction"));
	if (g_str_equal(variant, "--perf-prof"))
		assert_matches(listing, "hottest lines\n.* spin\\.js:9  for \\(let i");
	assert_views_agree("");
}

TEST(kernel_code_is_shown_or_explained)
{
	record("auto", text("kernel system_call %u", test_ms()));

	const char *listing = run("sysprof annotate --library [kernel] --top 5 --unfold")->out;

	if (access("/proc/kcore", R_OK) == 0 || matches(listing, "kernel (x86-64|arm64) code"))
		assert_matches(listing, "(call|bl) +<[a-z_]");
	else
		assert_matches(
			listing,
			"vmlinux \\(build id [0-9a-f]+\\).*\n\n.* offset\n +[0-9]+ .*\\+0x[0-9a-f]+\n");
	assert_views_agree("--kernel");
}

LIVE_TESTS(CASE(slow_line_is_found_with_the_binary_deleted), CASE(killed_recorder_leaves_code),
	   CASE(libc_has_objdumps_instructions), VARIANT(node_function_is_annotated, "--perf-prof"),
	   VARIANT(node_function_is_annotated, "--perf-basic-prof"), CASE(kernel_code_is_shown_or_explained))
