/*
 * A recorded command behaves as it does without sysprof. Where a test has the variant "bare", that runs the
 * same steps with no sysprof, which shows that what the test expects is the command's own behaviour.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live/support/generated.h"
#include "live/support/mounts.h"
#include "live/support/wrapped.h"

/* It sees every signal that can be caught, and logs its number, or "done" for SIGRTMAX. */
static const char signal_logger[] =
	"import os, signal\n"
	"signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
	"log = open('log', 'w', buffering=1)\n"
	"print(os.getpid(), file=open('pid', 'w', buffering=1))\n"
	"while True:\n"
	"    number = signal.sigwait(signal.valid_signals())\n"
	"    print('done' if number == signal.SIGRTMAX else int(number), file=log)\n";

/* The shell gives its id, and waits for the file `go`. */
#define WAIT_FOR_GO "echo $$ >pid; until [ -e go ]; do sleep .02; done"

static void wait_for_text(const char *path, const char *pattern)
{
	for (unsigned int give_up = 0; access(path, F_OK) || !matches(read_file(path), pattern);)
		keep_waiting(&give_up, text("%s in %s", pattern, path));
}

static pid_t command_pid(void)
{
	wait_for_text("pid", "\n");
	return (pid_t)strtol(read_file("pid"), NULL, 10);
}

static struct child *start_script(const char *wrapper, const char *script)
{
	write_file("script", script);
	return start(text("%s sh script", wrapper));
}

static struct child *start_logger(const char *wrapper)
{
	write_file("logger.py", signal_logger);

	struct child *job = start(text("%s python3 logger.py", wrapper));

	command_pid();
	return job;
}

/* Signals are forwarded lowest first, so any copy of an earlier one has arrived before SIGRTMAX does. */
static void assert_logged_once(pid_t wrapper, int signal, GString *expected)
{
	g_string_append_printf(expected, "%d\n", signal);
	wait_for_text("log", text("^%s", expected->str));
	kill(wrapper, SIGRTMAX);
	g_string_append(expected, "done\n");
	wait_for_text("log", "done\n\\z");
	assert_string_equal(read_file("log"), expected->str);
}

/* The child of @parent whose name is @name. */
static pid_t child_named(pid_t parent, const char *name)
{
	const char *children = read_file(text("/proc/%d/task/%d/children", parent, parent));

	for (char **child = split_text(children, " "); *child && **child; child++)
		if (g_str_equal(read_file(text("/proc/%s/comm", *child)), text("%s\n", name)))
			return (pid_t)strtol(*child, NULL, 10);
	fail_because("process %d has no child called %s", parent, name);
}

static void wait_until_gone(pid_t pid)
{
	for (unsigned int give_up = 0; !kill(pid, 0);)
		keep_waiting(&give_up, "the end of a process");
}

static void assert_complete(void)
{
	assert_true(json_is_true(json_object_get(read_json("info"), "complete")));
}

static void assert_killed_by(struct child *job, int signal)
{
	siginfo_t end;

	finish(job);
	assert_int_equal(waitid(P_PID, job->pid, &end, WEXITED | WNOWAIT), 0);
	assert_int_not_equal(end.si_code, CLD_EXITED);
	assert_int_equal(end.si_status, signal);
}

TEST(every_signal_arrives_once)
{
	struct child *job = start_logger(wrapper_for(variant));
	g_autoptr(GString) expected = g_string_new(NULL);

	for (int signal = 1; signal <= SIGRTMIN; signal++) {
		if (signal == SIGKILL || signal == SIGSTOP || (signal > SIGSYS && signal < SIGRTMIN))
			continue;
		kill(-job->pid, signal);
		assert_logged_once(job->pid, signal, expected);
		kill(job->pid, signal);
		assert_logged_once(job->pid, signal, expected);
	}
	assert_false(has_ended(job));
}

/* As timeout does it. The wrapper is held, so that it cannot act between the two. */
TEST(a_signal_to_the_child_and_its_group_arrives_once)
{
	struct child *job = start_logger(RECORD);

	suspend(job);
	kill(job->pid, SIGTERM);
	kill(-job->pid, SIGTERM);
	wait_for_text("log", "\n");
	kill(job->pid, SIGCONT);
	kill(job->pid, SIGRTMAX);
	wait_for_text("log", "done\n");
	assert_string_equal(read_file("log"), text("%d\n%d\ndone\n", SIGTERM, SIGCONT));
}

/* SIGALRM tells timeout that its time is up. It does not know its child until it has gone to sleep. */
TEST(a_command_outside_the_group_gets_its_parents_signal)
{
	write_file("apart.py", "import os, signal\n"
			       "os.setpgid(0, 0)\n"
			       "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])\n"
			       "print(os.getpid(), file=open('pid', 'w', buffering=1))\n"
			       "signal.sigwait([signal.SIGTERM])\n"
			       "os._exit(7)\n");

	struct child *job =
		start(text("timeout --preserve-status 600 %s python3 apart.py", wrapper_for(variant)));

	command_pid();
	wait_for_text(text("/proc/%d/stat", job->pid), "\\) S ");
	kill(job->pid, SIGALRM);
	assert_int_equal(finish(job)->status, 7);
}

/* An X server reports so that it is ready. The second signal shows that no copy of the first came back. */
TEST(a_signal_for_the_parent_reaches_the_parent)
{
	write_file("logger.py", text("import os, signal\n"
				     "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
				     "os.kill(os.getppid(), signal.SIGUSR1)\n%s",
				     signal_logger));

	start_script("", text("trap 'echo $! >told' USR1; %s python3 logger.py & wait; wait",
			      wrapper_for(variant)));
	command_pid();
	wait_for_text("told", "\n");
	kill((pid_t)strtol(read_file("told"), NULL, 10), SIGRTMAX);
	wait_for_text("log", "done\n");
	assert_string_equal(read_file("log"), "done\n");
}

/* As `pkill sysprof` or `pkill -f sysprof` would, but only among the test's own processes. */
TEST(a_signal_by_name_arrives_once)
{
	struct child *job = start_logger(RECORD);
	g_autoptr(GString) expected = g_string_new(NULL);
	const char *children = read_file(text("/proc/%d/task/%d/children", job->pid, job->pid));

	for (char **child = split_text(children, " "); *child && **child; child++)
		if (!finish(start(text("grep -q sysprof /proc/%s/comm /proc/%s/cmdline", *child, *child)))
			     ->status)
			kill((pid_t)strtol(*child, NULL, 10), SIGTERM);
	kill(job->pid, SIGTERM);
	assert_logged_once(job->pid, SIGTERM, expected);
	wait_for_file("profile.sysprof", job);
	assert_false(json_is_true(json_object_get(read_json("info"), "complete")));
}

TEST(a_slow_shutdown_is_sampled_and_waited_for)
{
	struct child *job = start_script(
		RECORD, text("trap 'sleep 2.1; spin-bfd %u; exit 7' TERM; " WAIT_FOR_GO, test_ms()));

	command_pid();
	kill(job->pid, SIGTERM);
	assert_int_equal(finish(job)->status, 7);
	assert_chain(read_stacks(""), "hot", SPIN);
	assert_complete();
}

TEST(death_by_a_signal_is_seen_as_such)
{
	static const int signals[] = { SIGINT, SIGKILL, SIGSEGV, SIGPIPE };

	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		assert_killed_by(
			start_script(wrapper_for(variant), text("ulimit -c 0; kill -%d $$", signals[i])),
			signals[i]);
}

TEST(a_stop_is_seen_by_the_parent)
{
	struct child *job = start_script(wrapper_for(variant), "echo $$ >pid; kill -STOP $$; echo >resumed; "
							       "kill -STOP $$; exit 5");

	wait_until_stopped(job);
	kill(job->pid, SIGCONT);
	wait_for_text("resumed", "\n");
	wait_until_stopped(job);
	kill(command_pid(), SIGCONT);
	assert_int_equal(finish(job)->status, 5);
}

TEST(a_stopped_group_is_continued_through_its_leader)
{
	struct child *job =
		start_script(wrapper_for(variant), "echo $$ >pid; until [ -e go ]; do :; done; exit 5");

	command_pid();
	kill(-job->pid, SIGSTOP);
	wait_until_stopped(job);
	write_file("go", "");
	kill(job->pid, SIGCONT);
	assert_int_equal(finish(job)->status, 5);
}

static bool change_all_that_is_inherited(void)
{
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGCHLD, SIGXFSZ, SIGTSTP };
	struct rlimit files;
	sigset_t blocked;

	for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
		signal(ignored[i], SIG_IGN);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigaddset(&blocked, SIGUSR1);
	umask(027);
	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 500;
	return !sigprocmask(SIG_BLOCK, &blocked, NULL) && !setrlimit(RLIMIT_NOFILE, &files) &&
	       !setpriority(PRIO_PROCESS, 0, 3) && dup2(STDERR_FILENO, 9) == 9 && !close(STDIN_FILENO);
}

/* No shell comes between, since that would reset some of this. */
TEST(inherits_what_it_would_have)
{
	static const char *const probes[] = {
		"grep -E '^(Sig(Blk|Ign|Pnd)|ShdPnd|Umask|Cpus_allowed)' /proc/self/status",
		"cat /proc/self/limits",
		"ls /proc/self/fd",
		"readlink /proc/self/fd/0 /proc/self/cwd",
		"env",
		"nice",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
		struct child *bare = finish(start_prepared(change_all_that_is_inherited, probes[i]));
		struct child *wrapped =
			finish(start_prepared(change_all_that_is_inherited, text(RECORD " %s", probes[i])));

		assert_string_not_equal(bare->out, "");
		assert_string_equal(wrapped->out, bare->out);
		assert_int_equal(wrapped->status, bare->status);
	}
}

TEST(the_recordings_descriptor_is_not_inherited)
{
	assert_string_equal(run("bash -c 'sysprof record -q -o >(cat >/dev/null) -- ls /proc/self/fd'")->out,
			    run("ls /proc/self/fd")->out);
}

/* Each pipeline ends only if the command's neighbour notices, while the command still runs, that it has
 * closed. */
TEST(a_closed_pipe_is_noticed_at_once)
{
	static const char *const pipelines[] = {
		"WRAPPER sh -c 'exec >&-; " WAIT_FOR_GO "' | { cat; : >go; }",
		"WRAPPER sh -c 'exec 5>&-; " WAIT_FOR_GO "' 5>&1 >/dev/null | { cat; : >go; }",
		"{ yes; : >go; } | WRAPPER sh -c 'exec <&-; " WAIT_FOR_GO "'",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(pipelines); i++) {
		char **halves = split_text(pipelines[i], "WRAPPER");

		unlink("go");
		succeed(start_script("", text("%s%s%s", halves[0], wrapper_for(variant), halves[1])));
		assert_int_equal(access("go", F_OK), 0);
	}
}

static bool errors_to_a_closed_pipe(void)
{
	int ends[2];

	return !pipe2(ends, O_CLOEXEC) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO;
}

TEST(tables_that_cannot_be_written_leave_the_status_alone)
{
	succeed(start_prepared(errors_to_a_closed_pipe, "sysprof record -- true"));
	assert_complete();
	run("sh -c 'sysprof record -- true 2>/dev/full'");
	assert_int_equal(finish(start("sh -c 'sysprof record -- sh -c \"exit 3\" 2>&-'"))->status, 3);
}

TEST(a_command_that_cannot_run_has_the_shells_status)
{
	const char *wrapper = wrapper_for(variant);

	write_file("plain", "exit 9\n");
	write_file("orphan", "#!/no/such/interpreter\n");
	assert_int_equal(assert_refused(start(text("%s no-such-command", wrapper)), "not found")->status,
			 127);
	assert_int_equal(assert_refused(start(text("%s ./plain", wrapper)), "denied")->status, 126);
	assert_int_equal(assert_refused(start(text("%s /", wrapper)), "denied")->status, 126);
	run("chmod +x plain orphan");
	assert_int_equal(assert_refused(start(text("%s ./orphan", wrapper)), "interpreter")->status, 127);
	assert_int_equal(finish(start(text("%s ./plain", wrapper)))->status, 9);
}

/* The command would die of any signal. It ends with @status once the recorder has gone. */
static struct child *outlive_recorder(struct child *job, pid_t recorder, int status)
{
	wait_until_gone(recorder);
	assert_false(has_ended(job));
	write_file("status", text("%d", status));
	write_file("go", "");
	finish(job);
	assert_string_equal(job->out, "finished\n");
	return job;
}

#define OUTLIVING_SCRIPT WAIT_FOR_GO "; echo finished; exit $(cat status)"

static pid_t recorder_of(const struct child *job)
{
	command_pid();
	return child_named(job->pid, "sysprof-record");
}

TEST(a_full_disk_leaves_the_command_alone)
{
	mount_privately("small", "tmpfs", "size=1m");

	struct child *job =
		start_script("sysprof record -q -F 4999 -o small/out.sysprof --",
			     "spin-bfd 600000 >/dev/null & trap 'kill $!' EXIT; " OUTLIVING_SCRIPT);
	pid_t recorder = recorder_of(job);

	assert_matches(finish(start("dd if=/dev/zero of=small/filler"))->err, "No space left");
	assert_int_equal(outlive_recorder(job, recorder, 0)->status, 1);
	assert_matches(job->err, "No space left");
}

TEST(a_limit_on_file_size_leaves_the_command_alone)
{
	struct child *job =
		start_script("prlimit --fsize=1000 " RECORD, "spin-bfd 100 >/dev/null; " OUTLIVING_SCRIPT);

	wait_for_text(text(".stream-%d-2", job->pid), "too large");
	write_file("status", "4");
	write_file("go", "");
	assert_int_equal(finish(job)->status, 4);
	assert_string_equal(job->out, "finished\n");
}

TEST(a_dead_recorder_leaves_the_command_alone)
{
	struct child *job = start_script(RECORD, OUTLIVING_SCRIPT);
	pid_t recorder = recorder_of(job);

	kill(recorder, SIGKILL);
	assert_int_equal(outlive_recorder(job, recorder, 6)->status, 6);
	assert_matches(job->err, "the recorder died \\(Killed\\)");
}

TEST(sigint_to_the_recorder_ends_only_the_recording)
{
	struct child *job = start_script(RECORD, OUTLIVING_SCRIPT);
	pid_t recorder = recorder_of(job);

	kill(recorder, SIGINT);
	succeed(outlive_recorder(job, recorder, 0));
	assert_complete();
}

static bool is_dead(pid_t pid)
{
	g_autofree char *status = NULL;

	return !g_file_get_contents(text("/proc/%d/status", pid), &status, NULL, NULL) ||
	       matches(status, "State:\tZ");
}

TEST(killing_sysprof_leaves_only_the_command)
{
	struct child *job = start_script(RECORD, WAIT_FOR_GO "; echo >finished");
	pid_t recorder = recorder_of(job), witness = child_named(job->pid, "signal-witness");

	kill(job->pid, SIGKILL);
	for (unsigned int give_up = 0; !is_dead(recorder) || !is_dead(witness);)
		keep_waiting(&give_up, "the end of sysprof's processes");
	write_file("go", "");
	wait_for_text("finished", "\n");
}

/* The target's end stands for -d too, which takes the same path but could come before the shell has its trap.
 */
TEST(a_command_that_is_cut_short_is_waited_for)
{
	struct child *target = start("sleep 600");
	struct child *job = start_script(text("sysprof %s -p %d --", variant, target->pid),
					 "trap 'echo >>terminated' TERM; " WAIT_FOR_GO "; exit 143");

	command_pid();
	kill(target->pid, SIGKILL);
	wait_for_text("terminated", "\n");
	wait_for_text(text(".stream-%d-2", job->pid), "Waiting for sh, which was sent SIGTERM");
	assert_false(has_ended(job));
	write_file("go", "");
	succeed(job);
	assert_string_equal(read_file("terminated"), "\n");
}

/* Many programs take a second SIGTERM as an order to skip their cleanup. */
TEST(a_shutdown_that_is_under_way_is_not_cut_short)
{
	struct child *target = start("sleep 600");
	struct child *job = start_script(text("sysprof record -p %d --", target->pid),
					 "trap 'echo >>terminated' TERM; " WAIT_FOR_GO "; exit 7");

	command_pid();
	kill(job->pid, SIGTERM);
	wait_for_text("terminated", "\n");
	kill(target->pid, SIGKILL);
	wait_for_text(text(".stream-%d-2", job->pid), "Saved");
	write_file("go", "");
	assert_int_equal(finish(job)->status, 7);
	assert_string_equal(read_file("terminated"), "\n");
}

TEST(the_duration_ends_the_command)
{
	run("sysprof record -q -d 100ms -- sleep 600");
	assert_complete();
}

LIVE_TESTS(VARIANT(every_signal_arrives_once, "bare"), VARIANT(every_signal_arrives_once, "record"),
	   VARIANT(every_signal_arrives_once, "top"), CASE(a_signal_to_the_child_and_its_group_arrives_once),
	   BARE_AND_RECORDED(a_command_outside_the_group_gets_its_parents_signal),
	   BARE_AND_RECORDED(a_signal_for_the_parent_reaches_the_parent), CASE(a_signal_by_name_arrives_once),
	   CASE(a_slow_shutdown_is_sampled_and_waited_for),
	   BARE_AND_RECORDED(death_by_a_signal_is_seen_as_such),
	   BARE_AND_RECORDED(a_stop_is_seen_by_the_parent),
	   BARE_AND_RECORDED(a_stopped_group_is_continued_through_its_leader),
	   CASE(inherits_what_it_would_have), CASE(the_recordings_descriptor_is_not_inherited),
	   BARE_AND_RECORDED(a_closed_pipe_is_noticed_at_once),
	   CASE(tables_that_cannot_be_written_leave_the_status_alone),
	   VARIANT(a_command_that_cannot_run_has_the_shells_status, "record"),
	   CASE(a_full_disk_leaves_the_command_alone), CASE(a_limit_on_file_size_leaves_the_command_alone),
	   CASE(a_dead_recorder_leaves_the_command_alone),
	   CASE(sigint_to_the_recorder_ends_only_the_recording),
	   CASE(killing_sysprof_leaves_only_the_command),
	   VARIANT(a_command_that_is_cut_short_is_waited_for, "record"),
	   VARIANT(a_command_that_is_cut_short_is_waited_for, "top"),
	   CASE(a_shutdown_that_is_under_way_is_not_cut_short), CASE(the_duration_ends_the_command))
