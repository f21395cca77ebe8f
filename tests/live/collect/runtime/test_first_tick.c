/*
 * The kernel knows a new process's runtime by itself. In most of these tests the recorder is stopped while
 * that process runs, so user space cannot have told it.
 */
#include "live/support/generated.h"

#define SCRIPT_MS 60

/* Debian's Python is a program at a fixed address, its Perl one that moves, and its Ruby is in a library. */
static const struct script {
	const char *name, *interpreter, *hot, *source;
} scripts[] = {
	{ "python", "/usr/bin/python3 -I -S", JIT("hot"),
	  "import os, sys, time\n"
	  "def hot():\n"
	  "    end = time.process_time() + int(sys.argv[1]) / 1000\n"
	  "    while time.process_time() < end:\n"
	  "        for _ in range(9999): pass\n"
	  "if sys.argv[2:]:\n"
	  "    os.kill(os.getpid(), 19)\n"
	  "    if os.fork(): sys.exit(os.wait()[1])\n"
	  "hot()\n" },
	{ "perl", "/usr/bin/perl", JIT("main::hot"),
	  "sub hot { until ((times)[0] > $ARGV[0] / 1000) { 1 for 1 .. 9999 } }\n"
	  "if ($ARGV[1]) { kill 'STOP', $$; if (fork) { wait; exit !!$? } }\n"
	  "hot();\n" },
	{ "ruby", "/usr/bin/ruby --disable-gems", JIT("Object#hot"),
	  "def now = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)\n"
	  "def hot\n"
	  "  finish = now + ARGV[0].to_f / 1000\n"
	  "  (i = 0; i += 1 while i < 9999) while now < finish\n"
	  "end\n"
	  "if ARGV[1]\n"
	  "  Process.kill(:STOP, Process.pid)\n"
	  "  exit Process.wait2[1].success? if fork\n"
	  "end\n"
	  "hot\n" },
};

static unsigned int script_ms(void)
{
	return emulated() ? 10 * SCRIPT_MS : SCRIPT_MS;
}

static const struct script *write_script(const char *name)
{
	const struct script *script = scripts;

	while (!g_str_equal(script->name, name))
		script++;
	write_file("script", script->source);
	return script;
}

static void assert_read(const struct script *script)
{
	assert_ticks(read_stacks(""), text("_start;.*;%s" ANY_CALLEES, script->hot),
		     script_ms() * test_hz() / 1000 / 4);
}

/* Runs @child to its end behind the recorder's back. */
static void assert_read_unaided(const struct script *script, struct child *recorder, struct child *child)
{
	hold(recorder);
	complete(child);
	kill(recorder->pid, SIGCONT);
	succeed(recorder);
	assert_read(script);
}

TEST(a_child_of_a_process_that_has_had_no_tick)
{
	const struct script *script = write_script(variant);
	struct child *parent = start_stopped(text("%s script %u fork", script->interpreter, script_ms()));

	assert_read_unaided(script, attach(parent), parent);
}

/* The copy has another path and inode, and other ids, as it would in a container. */
TEST(a_copy_of_a_known_program_in_another_namespace)
{
	const struct script *script = write_script(variant);
	char **words = split_text(script->interpreter, " ");

	run(text("cp %s copy", words[0]));

	struct child *idle = start_stopped(text("%s script 0 fork", script->interpreter));
	struct child *shell = start_stopped(text(
		"sh -c 'kill -STOP $$; unshare --pid --fork --mount-proc ./copy %s script %u; kill -KILL %d'",
		script->interpreter + strlen(words[0]), script_ms(), idle->pid));
	struct child *recorder =
		start_recorder(text("sysprof record -F %u -p %d,%d", test_hz(), idle->pid, shell->pid));

	assert_read_unaided(script, recorder, shell);
}

TEST(the_first_process_of_a_command)
{
	const struct script *script = write_script(variant);
	pid_t sampler;

	run("mkfifo go");

	struct child *job =
		start_command_recorder(text("sysprof record -F %u -- sh -c 'cat go; %s script %u; : >done'",
					    test_hz(), script->interpreter, script_ms()),
				       &sampler);

	wait_for_file("profile.sysprof", job);
	kill(sampler, SIGSTOP);
	shell(": >go");
	wait_for_file("done", job);
	kill(sampler, SIGCONT);
	succeed(job);
	assert_read(script);
}

/* Python runs first, and then calls Ruby for twice as long. */
TEST(two_runtimes_take_turns_and_say_so)
{
	write_file("script",
		   text("import ctypes, time\n"
			"def hot():\n"
			"    while time.process_time() < %1$u / 1000:\n"
			"        for _ in range(9999): pass\n"
			"ruby = ctypes.CDLL('%3$s', ctypes.RTLD_GLOBAL)\n"
			"hot()\n"
			"ruby.ruby_setup()\n"
			"ruby.rb_eval_string(b'''def now = Process.clock_gettime(2)\n"
			"def hot = ((i = 0; i += 1 while i < 9999) while now < %2$u / 1000.0)\n"
			"hot''')\n",
			test_ms(), 3 * test_ms(),
			run("ruby -rrbconfig -e 'print RbConfig::CONFIG[\"LIBRUBY_SONAME\"]'")->out));

	const struct stacks *stacks = record("auto", "/usr/bin/python3 -I -S script");

	assert_ticks(stacks, "_start;.*;" JIT("hot") ANY_CALLEES, enough_ticks());
	assert_ticks(stacks, "_start;.*;ffi_call;.*;" JIT("Object#hot") ANY_CALLEES, enough_ticks());
	assert_matches(
		full_report(),
		"lack its runtime's own functions\\..* It runs both (Python and Ruby|Ruby and Python)");
}

#define EACH_SCRIPT(test) VARIANT(test, "python"), VARIANT(test, "perl"), VARIANT(test, "ruby")

LIVE_TESTS(EACH_SCRIPT(a_child_of_a_process_that_has_had_no_tick),
	   EACH_SCRIPT(a_copy_of_a_known_program_in_another_namespace),
	   EACH_SCRIPT(the_first_process_of_a_command), CASE(two_runtimes_take_turns_and_say_so))
