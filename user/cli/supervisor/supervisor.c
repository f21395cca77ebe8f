#include "cli/supervisor/supervisor.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "cli/cli.h"
#include "cli/supervisor/job_control.h"
#include "collect/process/procfs.h"

#define COMMAND_POLL_US 2000
#define COMMAND_WAIT_NS (2 * NS_PER_SECOND)

/* Memory that the supervisor and the recorder share. One wakes the other with SIGCHLD. */
struct shared_flags {
	/* The supervisor sets these. */
	atomic_bool command_ended;
	atomic_bool command_interrupted;
	/* The recorder sets these. */
	atomic_bool end_wanted;
	atomic_bool recorder_succeeded;
};

struct child {
	pid_t pid;
	bool ended;
	/* As waitpid() gives it. */
	int status;
	/* The signal that has just stopped it, or 0. */
	int stopped_by;
};

struct supervisor {
	bool full_screen;
	pid_t pid;
	pid_t job_group;
	struct shared_flags *flags;
	struct command held_command;
	struct witness witness;
	struct child command;
	struct child recorder;
	/* Somebody else has sent the command SIGTERM. A second one could make it skip its cleanup. */
	bool terminated;
	/* The supervisor has sent the command SIGTERM at the recorder's request. */
	bool cut_short;
};

/*
 * A copy of a pipe in one of our processes would keep its other end from seeing EOF or EPIPE. sysprof's own
 * descriptors are told from inherited ones by their close-on-exec flag.
 */
static void close_inherited_descriptors(void)
{
	g_autoptr(GArray) fds = procfs_list_ids("/proc/self/fd");

	for (size_t i = 0; i < fds->len; i++) {
		int fd = (int)g_array_index(fds, uint32_t, i);

		if (fd > STDERR_FILENO && !fcntl(fd, F_GETFD))
			close(fd);
	}
}

static void release_stream(int fd)
{
	auto_fd null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(null, fd);
}

/* Returns the descriptor that @path names, which the command will then not inherit, or -1. */
static int reserve_output(const char *path)
{
	guint64 fd;

	if (!g_str_has_prefix(path, "/dev/fd/") ||
	    !g_ascii_string_to_unsigned(path + strlen("/dev/fd/"), 10, STDERR_FILENO + 1, G_MAXINT, &fd,
					NULL))
		return -1;
	return fcntl((int)fd, F_SETFD, FD_CLOEXEC) ? -1 : (int)fd;
}

/* The supervisor's side */

static bool is_ignored(int signal)
{
	struct sigaction action;

	return !sigaction(signal, NULL, &action) && action.sa_handler == SIG_IGN;
}

/* Whether it is news of a child, or comes from one of sysprof's own processes. */
static bool is_internal(const struct supervisor *supervisor, const siginfo_t *info)
{
	if (info->si_code != SI_USER)
		return info->si_signo == SIGCHLD && info->si_code > 0;
	return info->si_pid == supervisor->pid || info->si_pid == supervisor->recorder.pid ||
	       info->si_pid == supervisor->witness.pid;
}

static void signal_child(const struct child *child, int signal)
{
	if (!child->ended)
		kill(child->pid, signal);
}

static void handle_signal(struct supervisor *supervisor, const siginfo_t *info)
{
	int signal = info->si_signo;
	bool asks_to_end = job_is_end_signal(signal) && !(signal == SIGHUP && is_ignored(SIGHUP));

	if (is_internal(supervisor, info))
		return;
	if (asks_to_end && supervisor->flags->command_ended)
		signal_child(&supervisor->recorder, signal == SIGINT ? SIGINT : SIGTERM);
	else if (asks_to_end)
		supervisor->flags->command_interrupted = true;
	if (supervisor->command.ended)
		return;

	bool forwarded = job_forward_signal(&supervisor->witness, supervisor->command.pid, info);

	if (signal == SIGTERM && (forwarded || getpgid(supervisor->command.pid) == supervisor->job_group))
		supervisor->terminated = true;
	if (forwarded && supervisor->full_screen && (signal == SIGCONT || job_is_stop_signal(signal)))
		signal_child(&supervisor->recorder, signal);
}

/* With a @timeout of NULL, it waits for the first. */
static void handle_signals(struct supervisor *supervisor, const struct timespec *timeout)
{
	static const struct timespec no_wait;
	siginfo_t info;
	sigset_t all;

	sigfillset(&all);
	for (; sigtimedwait(&all, &info, timeout) > 0; timeout = &no_wait)
		handle_signal(supervisor, &info);
}

static void note_change(struct child *child, int status)
{
	child->status = status;
	child->ended = !WIFSTOPPED(status) && !WIFCONTINUED(status);
	child->stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

/* Returns whether there was news. As the first process of a container, it reaps orphans too. */
static bool reap_children(struct supervisor *supervisor)
{
	bool any = false;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0; any = true) {
		if (pid == supervisor->command.pid)
			note_change(&supervisor->command, status);
		else if (pid == supervisor->recorder.pid)
			note_change(&supervisor->recorder, status);
	}
	return any;
}

static bool has_recorder_failed(const struct supervisor *supervisor)
{
	return supervisor->recorder.ended && supervisor->recorder.status &&
	       !supervisor->flags->recorder_succeeded;
}

/* A recorder that exits has given its reason itself. */
static void report_killed_recorder(struct supervisor *supervisor)
{
	int status = supervisor->recorder.status;

	if (!has_recorder_failed(supervisor) || !WIFSIGNALED(status))
		return;
	cli_note("sysprof: the recorder died (%s), so its latest ticks are lost. %s was left alone",
		 g_strsignal(WTERMSIG(status)), supervisor->held_command.name);
	supervisor->recorder.status = W_EXITCODE(EXIT_FAILURE, 0);
}

static void tend_command(struct supervisor *supervisor)
{
	if (supervisor->command.ended && !supervisor->flags->command_ended) {
		if (WIFSIGNALED(supervisor->command.status))
			supervisor->flags->command_interrupted = true;
		supervisor->flags->command_ended = true;
		signal_child(&supervisor->recorder, SIGCHLD);
	} else if (!supervisor->command.ended && supervisor->flags->end_wanted && !supervisor->cut_short &&
		   !supervisor->terminated) {
		supervisor->cut_short = true;
		signal_child(&supervisor->command, SIGTERM);
	}
}

static void follow_stop(struct supervisor *supervisor)
{
	struct child *followed = supervisor->full_screen && !supervisor->recorder.ended
					 ? &supervisor->recorder
					 : &supervisor->command;

	if (followed->stopped_by)
		job_stop_with(&supervisor->witness, followed->pid, followed->stopped_by);
	followed->stopped_by = 0;
}

/* The command's failure comes before the recorder's, which has been explained on standard error. */
static int final_status(const struct supervisor *supervisor)
{
	int status = supervisor->command.status;
	bool obeyed = supervisor->cut_short && (!WIFSIGNALED(status) || WTERMSIG(status) == SIGTERM);

	if (status && !obeyed)
		return status;
	return has_recorder_failed(supervisor) ? supervisor->recorder.status : 0;
}

G_GNUC_NORETURN static void supervise(struct supervisor *supervisor)
{
	close_fd(&supervisor->held_command.socket);
	close_inherited_descriptors();
	release_stream(STDIN_FILENO);
	release_stream(STDOUT_FILENO);
	while (!supervisor->command.ended || !supervisor->recorder.ended) {
		handle_signals(supervisor, NULL);
		/* The signal that ended or stopped the command must not be taken for a later one. */
		while (reap_children(supervisor))
			handle_signals(supervisor, &(struct timespec){ 0 });
		report_killed_recorder(supervisor);
		tend_command(supervisor);
		follow_stop(supervisor);
	}
	witness_deinit(&supervisor->witness);
	job_exit_with(final_status(supervisor));
}

/* The recorder's side */

/* All signals are blocked so far. A crash needs some, and so does a screen that is suspended or resized. */
static void unblock_recorder_signals(bool full_screen)
{
	for (int signal = 1; signal < SIGRTMIN; signal++)
		if (signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT ||
		    (full_screen && (job_is_stop_signal(signal) || signal == SIGWINCH)))
			signal_unblock(signal);
}

static void become_recorder(struct supervisor *supervisor)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != supervisor->pid)
		_exit(EXIT_FAILURE);
	prctl(PR_SET_NAME, "sysprof-record");
	close_fd(&supervisor->witness.socket);
	close_inherited_descriptors();
	if (!supervisor->full_screen) {
		setpgid(0, 0);
		release_stream(STDIN_FILENO);
	}
	unblock_recorder_signals(supervisor->full_screen);
}

static bool start_processes(struct supervisor *supervisor, const struct command_options *options,
			    GError **error)
{
	struct inherited_signals inherited;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &inherited.mask);
	/* Were it ignored, children would leave no status. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited.on_child);
	if (!command_init(&supervisor->held_command, options, &inherited, error))
		return false;
	supervisor->command.pid = supervisor->held_command.pid;
	if (supervisor->flags != MAP_FAILED && witness_init(&supervisor->witness))
		supervisor->recorder.pid = fork();
	return supervisor->recorder.pid >= 0 ||
	       fail(error, "cannot start the recorder (%s); check ulimit -n and ulimit -u",
		    g_strerror(errno));
}

struct supervisor *supervisor_start(const struct supervisor_options *options, GError **error)
{
	struct supervisor *supervisor = g_new(struct supervisor, 1);
	int output = reserve_output(options->output_path);

	*supervisor = (struct supervisor){
		.full_screen = options->full_screen,
		.pid = getpid(),
		.job_group = getpgrp(),
		.flags = mmap(NULL, sizeof(struct shared_flags), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0),
		.held_command.socket = -1,
		.recorder.pid = -1,
	};
	if (!start_processes(supervisor, &options->command, error)) {
		supervisor_destroy(supervisor);
		return NULL;
	}
	if (supervisor->recorder.pid) {
		close_fd(&output);
		supervise(supervisor);
	}
	become_recorder(supervisor);
	return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
	close_fd(&supervisor->held_command.socket);
	munmap(supervisor->flags, sizeof(struct shared_flags));
	g_free(supervisor);
}

pid_t supervisor_command_pid(const struct supervisor *supervisor)
{
	return supervisor->command.pid;
}

bool supervisor_run_command(struct supervisor *supervisor, GError **error)
{
	return command_start(&supervisor->held_command, error);
}

bool supervisor_command_ended(struct supervisor *supervisor)
{
	if (!supervisor->flags->command_ended)
		return false;
	/* The terminal is free now, and progress is shown only by a process in its foreground group. */
	if (supervisor->job_group)
		setpgid(0, supervisor->job_group);
	return true;
}

bool supervisor_command_finished(const struct supervisor *supervisor)
{
	return supervisor->flags->command_ended && !supervisor->flags->command_interrupted;
}

bool supervisor_signal_stops_recorder(struct supervisor *supervisor, int signal)
{
	return supervisor_command_ended(supervisor) || (signal == SIGINT && !supervisor->full_screen);
}

void supervisor_end_command(struct supervisor *supervisor)
{
	supervisor->flags->end_wanted = true;
	kill(supervisor->pid, SIGCHLD);
}

void supervisor_await_command(struct supervisor *supervisor)
{
	uint64_t deadline = monotonic_ns() + COMMAND_WAIT_NS;

	if (!supervisor->flags->end_wanted)
		return;
	while (!supervisor_command_ended(supervisor) && monotonic_ns() < deadline)
		g_usleep(COMMAND_POLL_US);
	if (!supervisor_command_ended(supervisor))
		cli_note("Waiting for %s, which was sent SIGTERM. `kill -9 %d` ends it at once.",
			 supervisor->held_command.name, supervisor->command.pid);
}

void supervisor_report_success(struct supervisor *supervisor)
{
	supervisor->flags->recorder_succeeded = true;
}
