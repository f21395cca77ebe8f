#include "io/fork_server.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "io/message.h"

#define MAX_HELPERS 128
/* Any nicer, and a helper would get nowhere on the busy machines that people profile. */
#define NICENESS 10
#define REPORT_WAIT_MS 100
#define BURIAL_WAIT_MS 250
#define FIRST_FREE_FD 3

enum action {
	ACTION_START,
	ACTION_HURRY,
	ACTION_RELAX,
	ACTION_REPORT
};

struct request {
	worker_main *run; /* the server is a copy of us, so the pointer holds there */
	uint64_t action;
};

struct fork_server {
	pid_t server;
	int socket;
	uint64_t cpu_ns;
};

enum {
	WATCH_PARENT,
	WATCH_CHILDREN,
	FIRST_HELPER
};

/* By slot: a helper, and its end of its socket, which the server keeps to see ours close. */
struct server {
	struct pollfd watched[FIRST_HELPER + MAX_HELPERS];
	pid_t pids[FIRST_HELPER + MAX_HELPERS];
	size_t end;
	int usual_priority;
	int helper_priority;
};

G_GNUC_NORETURN static void become_helper(struct server *server, worker_main *run, const int *fds)
{
	for (size_t i = 0; i < server->end; i++)
		close_fd(&server->watched[i].fd);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setpriority(PRIO_PROCESS, 0, server->helper_priority);
	run(fds[0], fds + 1);
	_exit(EXIT_SUCCESS);
}

static void start_helper(struct server *server, worker_main *run, int *fds)
{
	pid_t pid = fds[0] >= 0 && server->end < G_N_ELEMENTS(server->pids) ? fork() : -1;

	if (!pid)
		become_helper(server, run, fds);
	if (pid < 0)
		return;
	server->pids[server->end] = pid;
	server->watched[server->end++] = (struct pollfd){ .fd = g_steal_fd(&fds[0]) };
}

static void prioritise(struct server *server, int priority)
{
	server->helper_priority = priority;
	for (size_t i = FIRST_HELPER; i < server->end; i++)
		setpriority(PRIO_PROCESS, server->pids[i], priority);
}

static void report_cpu(const struct server *server)
{
	uint64_t ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct rusage reaped;
	struct timeval sum;
	clockid_t clock;

	getrusage(RUSAGE_CHILDREN, &reaped);
	timeradd(&reaped.ru_utime, &reaped.ru_stime, &sum);
	ns += sum.tv_sec * NS_PER_SECOND + sum.tv_usec * 1000;
	for (size_t i = FIRST_HELPER; i < server->end; i++)
		ns += clock_getcpuclockid(server->pids[i], &clock) ? 0 : clock_ns(clock);
	message_send(server->watched[WATCH_PARENT].fd, &ns, sizeof(ns), NULL, 0);
}

/* False once the parent has gone. */
static bool serve_request(struct server *server)
{
	int fds[MESSAGE_MAX_FDS];
	struct request request;

	if (message_receive(server->watched[WATCH_PARENT].fd, &request, sizeof(request), fds) !=
	    sizeof(request))
		return false;
	if (request.action == ACTION_START)
		start_helper(server, request.run, fds);
	else if (request.action == ACTION_REPORT)
		report_cpu(server);
	else
		prioritise(server, server->usual_priority + (request.action == ACTION_HURRY ? 0 : NICENESS));
	message_close_fds(fds);
	return true;
}

static void tend_helpers(struct server *server)
{
	struct signalfd_siginfo ignored;
	bool some_ended = read(server->watched[WATCH_CHILDREN].fd, &ignored, sizeof(ignored)) > 0;

	for (size_t i = server->end - 1; i >= FIRST_HELPER; i--) {
		if (server->watched[i].revents) {
			kill(server->pids[i], SIGKILL);
			close_fd(&server->watched[i].fd);
		}
		if (some_ended && waitpid(server->pids[i], NULL, WNOHANG) > 0) {
			close_fd(&server->watched[i].fd);
			server->end--;
			server->watched[i] = server->watched[server->end];
			server->pids[i] = server->pids[server->end];
		}
	}
}

/* Returns the new number of @socket, the only descriptor that stays. */
static int detach(int socket)
{
	sigset_t signals;

	/* Ctrl-C is the moment when the helpers' answers are needed. Only their CPU limit may stop them. */
	sigfillset(&signals);
	sigdelset(&signals, SIGPROF);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	signal(SIGPROF, SIG_DFL);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "sysprof-names");
	dup2(socket, FIRST_FREE_FD);
	closefrom(FIRST_FREE_FD + 1);
	for (int fd = 0; fd < FIRST_FREE_FD; fd++) {
		close(fd);
		open("/dev/null", O_RDWR);
	}
	return FIRST_FREE_FD;
}

/* One that waits for a FUSE server dies only when that answers, and is left behind. */
static void bury_helpers(struct server *server)
{
	uint64_t deadline = monotonic_ns() + BURIAL_WAIT_MS * NS_PER_MS;

	while (server->end > FIRST_HELPER && monotonic_ns() < deadline &&
	       poll(&server->watched[WATCH_CHILDREN], 1, BURIAL_WAIT_MS) > 0)
		tend_helpers(server);
}

G_GNUC_NORETURN static void serve(int socket)
{
	struct server server = { .end = FIRST_HELPER, .usual_priority = getpriority(PRIO_PROCESS, 0) };
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	server.helper_priority = server.usual_priority + NICENESS;
	server.watched[WATCH_PARENT] = (struct pollfd){ .fd = detach(socket), .events = POLLIN };
	server.watched[WATCH_CHILDREN] =
		(struct pollfd){ .fd = signalfd(-1, &children, SFD_NONBLOCK), .events = POLLIN };
	while (TEMP_FAILURE_RETRY(poll(server.watched, server.end, -1)) > 0) {
		tend_helpers(&server);
		if (server.watched[WATCH_PARENT].revents && !serve_request(&server))
			break;
	}
	prioritise(&server, server.usual_priority);
	for (size_t i = FIRST_HELPER; i < server.end; i++)
		kill(server.pids[i], SIGKILL);
	bury_helpers(&server);
	_exit(EXIT_SUCCESS);
}

struct fork_server *fork_server_create(void)
{
	struct fork_server *fork_server = g_new(struct fork_server, 1);
	int ends[2];

	*fork_server = (struct fork_server){ .server = -1, .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fork_server;
	fork_server->server = fork();
	if (!fork_server->server)
		serve(ends[1]);
	fork_server->socket = ends[0];
	close(ends[1]);
	return fork_server;
}

void fork_server_destroy(struct fork_server *fork_server)
{
	/* Unlike closing, this also reaches the copy that a child of ours may hold. */
	shutdown(fork_server->socket, SHUT_RDWR);
	close_fd(&fork_server->socket);
	if (fork_server->server > 0)
		TEMP_FAILURE_RETRY(waitpid(fork_server->server, NULL, 0));
	g_free(fork_server);
}

int fork_server_start(struct fork_server *fork_server, worker_main *run, const int *files, size_t count)
{
	struct request request = { run, ACTION_START };
	int fds[1 + WORKER_MAX_FILES];
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -1;
	fds[0] = ends[1];
	for (size_t i = 0; i < count; i++)
		fds[1 + i] = files[i];
	if (!message_send(fork_server->socket, &request, sizeof(request), fds, 1 + count))
		close_fd(&ends[0]);
	close(ends[1]);
	return ends[0];
}

static bool ask(struct fork_server *fork_server, enum action action)
{
	return message_send(fork_server->socket, &(struct request){ NULL, action }, sizeof(struct request),
			    NULL, 0);
}

void fork_server_hurry(struct fork_server *fork_server, bool hurry)
{
	ask(fork_server, hurry ? ACTION_HURRY : ACTION_RELAX);
}

static void take_reports(struct fork_server *fork_server)
{
	while (recv(fork_server->socket, &fork_server->cpu_ns, sizeof(fork_server->cpu_ns), MSG_DONTWAIT) > 0)
		continue;
}

uint64_t fork_server_cpu_ns(struct fork_server *fork_server)
{
	/* One that came too late last time must not pass for the new one. */
	take_reports(fork_server);
	if (ask(fork_server, ACTION_REPORT))
		poll(&(struct pollfd){ .fd = fork_server->socket, .events = POLLIN }, 1, REPORT_WAIT_MS);
	take_reports(fork_server);
	return fork_server->cpu_ns;
}
