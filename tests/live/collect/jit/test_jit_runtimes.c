/* Real runtimes: Node.js and a JVM, or with SYSPROF_TEST_PYTHON set, that CPython. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "live/support/generated.h"

#define RUN_MS 1500
#define BETWEEN ";(.+;)?"
#define PYTHON(function) JIT("py::" function ":[^;]+")

static uint64_t share_of_run(unsigned int percent)
{
	return (uint64_t)test_hz() * RUN_MS / 1000 * percent / 100;
}

/* Workloads get a PATH of their own. */
static const char *find_program(const char *name)
{
	char *path = g_find_program_in_path(name);

	require(path, "%s is not on the PATH", name);
	return until_test_ends(path, g_free);
}

static void assert_mostly_whole_and_named(const struct stacks *stacks)
{
	uint64_t all = ticks_of_chain(stacks, ".*"),
		 flawed = ticks_under(stacks, "(" TRUNCATED "|" UNNAMED_JIT ")");

	if (flawed * 100 > all * 3) {
		show_stacks(stacks, "(.+;)?(" TRUNCATED "|" UNNAMED_JIT ")" ANY_CALLEES);
		fail_because("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
			     " stacks are cut or have unnamed JIT code",
			     flawed, all);
	}
}

/* test_node.c has what is read from its memory. */
static pid_t record_node(const char *flags)
{
	return record_runtime(
		"auto --no-runtimes", "",
		text("%s %s %s %d", find_program("node"), flags, built("tests/workloads/spin.js"), RUN_MS));
}

TEST(node_is_named_from_root_to_leaf)
{
	/* Without inlining, each function stays a frame. */
	pid_t pid = record_node(text("--no-turbo-inlining %s", variant));
	const struct stacks *stacks = read_stacks("");
	const char *report = full_report();

	assert_ticks(stacks, "_start;__libc_start_main" BETWEEN "node::Start" BETWEEN JIT("leaf"),
		     share_of_run(10));
	assert_ticks(stacks, "_start" BETWEEN JIT("digest") BETWEEN "[^;]*(md5|MD5)[^;]*" ANY_CALLEES,
		     share_of_run(5));
	assert_mostly_whole_and_named(stacks);
	assert_matches(report, "JIT [0-9.]+% \\(optimised [1-9]");

	require(!unlink(text("jit-%d.dump", pid)) || !unlink(claim_perf_map(pid)), "node wrote no map");
	assert_string_equal(full_report(), report);
}

static void record_script_after(const char *first_lines)
{
	write_file("edited.js", text("%s%s", first_lines, read_file(built("tests/workloads/spin.js"))));
	record_runtime("auto --no-runtimes", "",
		       text("%s --no-turbo-inlining --perf-basic-prof edited.js %d", find_program("node"),
			    RUN_MS / 3));
}

/* A function that OLD lacks fails any gate, so the limit can be one that noise does not reach. */
TEST(a_comment_line_in_a_script_renames_nothing)
{
	record_script_after("");
	run("mv profile.sysprof old.sysprof");
	record_script_after("// One more line.\n");
	assert_string_equal(json_text(report_row("symbol", "leaf"), "library"), "edited.js");
	assert_matches(finish(start("sysprof diff --fail-above 1000 --cutoff 10 --format json old.sysprof "
				    "profile.sysprof"))
			       ->out,
		       "\"gate\": ?\"(passed|undecided)\"");
}

TEST(node_without_a_map_is_told_the_flag)
{
	record_node("");
	assert_matches(full_report(), "unnamed.* JIT code. Start it with --perf-basic-prof\\.");
}

TEST(node_interpreter_counts_as_interpreted)
{
	record_node("--no-opt --no-sparkplug");
	assert_matches(full_report(), "interpreted [1-9][0-9]");
	assert_mostly_whole_and_named(read_stacks(""));
}

/* The first stack meets V8's builtins before any generated code has shown that the process runs V8. */
TEST(node_is_whole_when_first_seen_in_native_code)
{
	write_file("derive.js",
		   "const { pbkdf2Sync } = require('crypto');\n"
		   "process.kill(process.pid, 'SIGSTOP');\n"
		   "while (process.cpuUsage().user < 700000) pbkdf2Sync('a', 'b', 200000, 32, 'sha256');\n");

	struct child *node =
		start_stopped(text("%s --no-opt --no-sparkplug derive.js", find_program("node")));
	struct child *recorder = attach(node);

	complete(node);
	succeed(recorder);
	assert_ticks(read_stacks(""), "_start" BETWEEN "node::Start" BETWEEN "[^;]*PBKDF2[^;]*" ANY_CALLEES,
		     enough_ticks());
}

/* Leaves it waiting for the file "go", and a recorder running that does not read it. */
static struct child *spin_java(const char *flags, struct child **recorder)
{
	struct child *java = start_stopped(
		text("sh -c 'kill -STOP $$; exec %s -XX:-UsePerfData -XX:-Inline %s -cp %s Spin %d'",
		     find_program("java"), flags, built("tests/workloads"), RUN_MS));

	claim_perf_map(java->pid);
	*recorder = start_recorder(text("sysprof record -F %u --no-runtimes -p %d", test_hz(), java->pid));
	kill(java->pid, SIGCONT);
	wait_for_file("spun", java);
	return java;
}

TEST(jvm_is_named_by_a_late_map)
{
	struct child *recorder, *java = spin_java("-XX:+PreserveFramePointer", &recorder);

	/* The second call writes the file anew. */
	for (int i = 0; i < 2; i++)
		run(text("%s %d Compiler.perfmap", find_program("jcmd"), java->pid));
	stop_recorder(recorder);
	write_file("go", "");
	succeed(java);

	const struct stacks *stacks = read_stacks("");

	assert_ticks(stacks,
		     THREAD BETWEEN JIT("Interpreter")
			     BETWEEN JIT("long Spin.outer\\(long\\)") ";" JIT("long Spin.leaf\\(long\\)"),
		     share_of_run(30));
	assert_ticks(stacks, THREAD BETWEEN JIT("long Spin.outer\\(long\\)") BETWEEN "adler32[^;]*",
		     share_of_run(1));
	assert_mostly_whole_and_named(stacks);
}

TEST(plain_jvm_is_told_both_fixes)
{
	struct child *recorder, *java = spin_java("", &recorder);

	write_file("go", "");
	succeed(java);
	succeed(recorder);
	assert_matches(
		full_report(),
		text("Run `jcmd %d Compiler.perfmap`.* truncated.* -XX:\\+PreserveFramePointer", java->pid));
}

static void remove_dump(void *path)
{
	unlink(path);
}

TEST(python_functions_are_frames)
{
	pid_t pid = record_runtime("auto --no-runtimes", "",
				   text("%s -X %s %s %d", getenv("SYSPROF_TEST_PYTHON"), variant,
					built("tests/workloads/spin.py"), RUN_MS));

	until_test_ends((char *)text("/tmp/jit-%d.dump", pid), remove_dump);

	const struct stacks *stacks = read_stacks("");

	assert_ticks(stacks,
		     "_start" BETWEEN PYTHON("<module>") BETWEEN PYTHON("outer") BETWEEN PYTHON("leaf") ";.+",
		     share_of_run(70));
	assert_mostly_whole_and_named(stacks);
}

TEST(python_is_not_named_twice)
{
	record_runtime("auto", "",
		       text("%s -X %s %s %d", getenv("SYSPROF_TEST_PYTHON"), variant,
			    built("tests/workloads/spin.py"), RUN_MS));
	assert_ticks(read_stacks("--no-native"), JIT("<module>") ";" JIT("outer") ";" JIT("leaf"),
		     share_of_run(70));
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
	static const struct CMUnitTest packaged[] = {
		VARIANT(node_is_named_from_root_to_leaf, "--perf-basic-prof"),
		VARIANT(node_is_named_from_root_to_leaf, "--perf-prof"),
		CASE(a_comment_line_in_a_script_renames_nothing),
		CASE(node_without_a_map_is_told_the_flag),
		CASE(node_interpreter_counts_as_interpreted),
		CASE(node_is_whole_when_first_seen_in_native_code),
		CASE(jvm_is_named_by_a_late_map),
		CASE(plain_jvm_is_told_both_fixes),
	};
	static const struct CMUnitTest python[] = {
		VARIANT(python_functions_are_frames, "perf"),
		VARIANT(python_functions_are_frames, "perf_jit"),
		VARIANT(python_is_not_named_twice, "perf"),
	};

	if (getenv("SYSPROF_TEST_PYTHON"))
		return run_live_tests(argv, python, G_N_ELEMENTS(python));
	return run_live_tests(argv, packaged, G_N_ELEMENTS(packaged));
}
