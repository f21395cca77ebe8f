#include "cli/supervisor/job_control.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"

/*
 * timeout and systemd signal their child first and all other processes just after it. A forwarded copy of the
 * first would look like a second request, which many programs take as an order to skip their cleanup.
 */
#define SECOND_SEND_WAIT_MS 50

bool job_is_stop_signal(int signal)
{
	return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool job_is_end_signal(int signal)
{
	return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

sigset_t signal_set_of(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}

void signal_unblock(int signal)
{
	sigset_t set = signal_set_of(signal);

	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static bool is_pending(int signal)
{
	sigset_t pending;

	return !sigpending(&pending) && sigismember(&pending, signal);
}

static bool was_sent_to_group(const struct witness *witness, int signal)
{
	sigset_t set = signal_set_of(signal);

	if (!witness_saw(witness, signal, job_is_end_signal(signal) ? SECOND_SEND_WAIT_MS : 0))
		return false;
	/* Standard signals do not queue, so the one that the witness had may stand for several of ours. */
	while (signal < SIGRTMIN && sigtimedwait(&set, NULL, &(struct timespec){ 0 }) > 0)
		witness_saw(witness, signal, 0);
	return true;
}

/* A stop signal and SIGCONT each discard the other where it is pending, which includes the witness. */
static bool is_overtaken(int signal)
{
	if (signal == SIGCONT)
		return is_pending(SIGTSTP) || is_pending(SIGTTIN) || is_pending(SIGTTOU);
	return job_is_stop_signal(signal) && is_pending(SIGCONT);
}

/*
 * A shell, or timeout, makes itself the leader of a group. In our place it would have led the job's group
 * already, and so would still get the job's signals and its terminal.
 */
static bool leads_job_in_our_place(pid_t command)
{
	return getpgrp() == getpid() && getpgid(command) == command;
}

/* Returns whether the terminal was ours to give. */
static bool give_terminal_to(pid_t group)
{
	auto_fd terminal = open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	return tcgetpgrp(terminal) == getpgrp() && !tcsetpgrp(terminal, group);
}

/* A sender outside our PID namespace, as our parent may be, has the id 0. */
static bool is_from(const siginfo_t *info, pid_t sender)
{
	return sender && (info->si_code == SI_USER || info->si_code == SI_QUEUE) && info->si_pid == sender;
}

static void pass_on(const siginfo_t *info, pid_t pid)
{
	if (info->si_code == SI_QUEUE)
		sigqueue(pid, info->si_signo, info->si_value);
	else
		kill(pid, info->si_signo);
}

static bool forward_group_signal(pid_t command, const siginfo_t *info)
{
	if (leads_job_in_our_place(command)) {
		if (info->si_signo == SIGCONT)
			give_terminal_to(command);
		killpg(command, info->si_signo);
		return true;
	}
	/* timeout's two sends look like one for the group. A command that left it is owed the first. */
	if (getpgid(command) == getpgrp() || !is_from(info, getppid()))
		return false;
	pass_on(info, command);
	return true;
}

bool job_forward_signal(const struct witness *witness, pid_t command, const siginfo_t *info)
{
	bool to_group = was_sent_to_group(witness, info->si_signo);

	if (is_overtaken(info->si_signo))
		return false;
	if (to_group)
		return forward_group_signal(command, info);
	/* The command means this for the job's parent, unless it is asking us to end the job. */
	if (is_from(info, command) && !job_is_end_signal(info->si_signo)) {
		if (getppid())
			pass_on(info, getppid());
		return false;
	}
	pass_on(info, command);
	return true;
}

static void take_default_action(int signal)
{
	sigset_t set = signal_set_of(signal);

	sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	kill(getpid(), signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

void job_stop_with(const struct witness *witness, pid_t pid, int signal)
{
	if ((signal == SIGTTIN || signal == SIGTTOU) && leads_job_in_our_place(pid) &&
	    give_terminal_to(pid)) {
		killpg(pid, SIGCONT);
		return;
	}
	if (is_pending(SIGCONT))
		return;
	witness_wake_with(witness, pid);
	take_default_action(signal);
	witness_wake_with(witness, 0);
}

void job_exit_with(int status)
{
	if (!WIFSIGNALED(status))
		_exit(WEXITSTATUS(status));
	/* A core of ours would take the place of the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	take_default_action(WTERMSIG(status));
	/* The first process of a PID namespace cannot kill itself. */
	_exit(EXIT_SIGNAL_BASE + WTERMSIG(status));
}
