#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_NOT_STARTED 125

/* Streams go to files, so that no child ever waits for the test to read. */
static const char *stream_path(pid_t pid, int fd)
{
	return text(".stream-%d-%d", pid, fd);
}

static bool redirect(int fd, const char *path, int flags)
{
	return dup2(open(path, flags | O_CLOEXEC, 0600), fd) == fd;
}

static G_GNUC_NORETURN void become_command(bool (*prepare)(void), char **argv)
{
	/* In a new PID namespace, getpid() is not the number that the test knows. */
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	pid_t pid = self ? (pid_t)strtol(self, NULL, 10) : getpid();

	setsid();
	/* A test that is itself interrupted has no chance to tidy up. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGINT, SIG_DFL);
	setenv("PATH", text("%s:%s:/usr/bin:/bin", built("."), built("tests/workloads")), 1);
	if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
	    redirect(STDOUT_FILENO, stream_path(pid, STDOUT_FILENO), O_WRONLY | O_CREAT | O_TRUNC) &&
	    redirect(STDERR_FILENO, stream_path(pid, STDERR_FILENO), O_WRONLY | O_CREAT | O_TRUNC) &&
	    (!prepare || prepare()))
		execvp(argv[0], argv);
	perror("the test could not start its command");
	_exit(EXIT_NOT_STARTED);
}

static void kill_child(void *data)
{
	struct child *child = data;

	/* It has not been reaped, so the number of its group cannot have gone to another. */
	kill(-child->pid, SIGKILL);
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	g_free(child);
}

struct child *start_prepared(bool (*prepare)(void), const char *command)
{
	g_auto(GStrv) argv = NULL;

	require(g_shell_parse_argv(command, NULL, &argv, NULL), "bad quoting in: %s", command);
	fflush(NULL);

	pid_t pid = fork();

	require(pid >= 0, "fork: %s", g_strerror(errno));
	if (pid == 0)
		become_command(prepare, argv);

	struct child *child = g_new0(struct child, 1);

	child->pid = pid;
	child->command = command;
	return until_test_ends(child, kill_child);
}

struct child *start(const char *command)
{
	return start_prepared(NULL, command);
}

bool has_ended(struct child *child)
{
	siginfo_t end = { 0 };
	struct rusage usage;

	/* libc's waitid() lacks the last argument. */
	if (child->ended ||
	    syscall(SYS_waitid, P_PID, child->pid, &end, WEXITED | WNOHANG | WNOWAIT, &usage) || !end.si_pid)
		return child->ended;
	child->peak_kib = usage.ru_maxrss;
	child->cpu_seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / G_USEC_PER_SEC;
	child->ended = true;
	child->status = end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
	child->out = read_file(stream_path(child->pid, STDOUT_FILENO));
	child->err = read_file(stream_path(child->pid, STDERR_FILENO));
	return true;
}

struct child *finish(struct child *child)
{
	for (unsigned int give_up = 0; !has_ended(child);)
		keep_waiting(&give_up, child->command);
	require(child->status != EXIT_NOT_STARTED, "`%s`: %s", child->command, child->err);
	return child;
}

struct child *succeed(struct child *child)
{
	require(finish(child)->status == 0, "`%s` ended with status %d:\n%s%s", child->command, child->status,
		child->out, child->err);
	return child;
}

struct child *run(const char *command)
{
	return succeed(start(command));
}

struct child *assert_refused(struct child *child, const char *pattern)
{
	finish(child);
	require(child->status > 0 && child->status < 128, "`%s` ended with status %d:\n%s", child->command,
		child->status, child->err);
	assert_string_equal(child->out, "");
	assert_matches(child->err, "^[^\n]+\n$");
	assert_matches(child->err, pattern);
	return child;
}

bool stops_before_its_end(struct child *child)
{
	siginfo_t change;

	return !waitid(P_PID, child->pid, &change, WSTOPPED | WEXITED | WNOWAIT) &&
	       change.si_code == CLD_STOPPED;
}

void wait_until_stopped(struct child *child)
{
	if (stops_before_its_end(child))
		return;
	finish(child);
	fail_because("`%s` ended with status %d instead of stopping:\n%s%s", child->command, child->status,
		     child->out, child->err);
}

void suspend(struct child *child)
{
	kill(child->pid, SIGSTOP);
	wait_until_stopped(child);
}

bool become_user(void)
{
	return setgroups(0, NULL) == 0 && setgid(TEST_GID) == 0 && setuid(TEST_UID) == 0;
}

const char *copy_here(const char *built_name, const char *name)
{
	run(text("cp '%s' %s", built(built_name), name));
	require(chmod(name, 0755) == 0, "%s: %s", name, g_strerror(errno));
	return text("./%s", name);
}

const char *unique_name(const char *prefix)
{
	return text("%s%08x", prefix, g_random_int());
}

void usable_cpus(int *first, int *last)
{
	cpu_set_t usable;

	require(sched_getaffinity(0, sizeof(usable), &usable) == 0, "sched_getaffinity: %s",
		g_strerror(errno));
	for (*first = 0; !CPU_ISSET(*first, &usable);)
		++*first;
	for (*last = CPU_SETSIZE - 1; !CPU_ISSET(*last, &usable);)
		--*last;
}
