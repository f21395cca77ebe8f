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

/* Enough for the pools of three contexts, and for a symbolizer. */
#define MAX_WORKERS 256
/* At a lower priority than this, a worker would get no CPU time on the busy machines that people profile. */
#define BACKGROUND_NICENESS 10
#define REPORT_WAIT_MS 100
#define EXIT_WAIT_MS 250
#define FIRST_FREE_FD 3
#define FD_BYTES (MESSAGE_MAX_FDS * sizeof(int))

enum action {
	ACTION_START,
	ACTION_START_FOREGROUND,
	ACTION_HURRY,
	ACTION_RELAX,
	ACTION_REPORT
};

struct server_request {
	worker_main *run; /* the server is a copy of us, so the pointer holds there */
	uint64_t action;
};

struct fork_server {
	pid_t pid;
	int socket;
	uint64_t cpu_ns;
};

struct server_child {
	pid_t pid;
	bool is_background;
};

enum {
	WATCH_PARENT,
	WATCH_CHILDREN,
	FIRST_WORKER
};

/* The server's own state. It keeps each worker's end of the channel, to see when the other end is closed. */
struct server_state {
	struct pollfd watched[FIRST_WORKER + MAX_WORKERS];
	struct server_child children[FIRST_WORKER + MAX_WORKERS];
	size_t end;
	int usual_priority;
	int background_priority;
};

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(FD_BYTES)];
};

bool message_send(int channel, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
	union control control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size }, .msg_iovlen = 1 };

	if (fd_count) {
		control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.space + CMSG_LEN(0), fds, fd_count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t message_receive(int channel, void *bytes, size_t size, int fds[MESSAGE_MAX_FDS])
{
	union control control = { .space = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		/* Without the padding, in which the kernel would place one more. */
		.msg_controllen = CMSG_LEN(FD_BYTES),
	};
	ssize_t got = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	memset(fds, -1, FD_BYTES);
	if (got >= 0 && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, control.space + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return got;
}

void message_close_fds(int fds[MESSAGE_MAX_FDS])
{
	for (int i = 0; i < MESSAGE_MAX_FDS; i++)
		close_fd(&fds[i]);
}

G_GNUC_NORETURN static void become_worker(struct server_state *server, struct server_request request,
					  const int *fds)
{
	for (size_t i = 0; i < server->end; i++)
		close_fd(&server->watched[i].fd);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (request.action == ACTION_START)
		setpriority(PRIO_PROCESS, 0, server->background_priority);
	request.run(fds[0], fds + 1);
	_exit(EXIT_SUCCESS);
}

static void start_worker(struct server_state *server, struct server_request request, int *fds)
{
	pid_t pid = fds[0] >= 0 && server->end < G_N_ELEMENTS(server->children) ? fork() : -1;

	if (!pid)
		become_worker(server, request, fds);
	if (pid < 0)
		return;
	server->children[server->end] = (struct server_child){ pid, request.action == ACTION_START };
	server->watched[server->end++] = (struct pollfd){ .fd = g_steal_fd(&fds[0]) };
}

static void prioritise(struct server_state *server, int priority)
{
	server->background_priority = priority;
	for (size_t i = FIRST_WORKER; i < server->end; i++)
		if (server->children[i].is_background)
			setpriority(PRIO_PROCESS, server->children[i].pid, priority);
}

static void report_cpu(const struct server_state *server)
{
	uint64_t ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct rusage reaped;
	struct timeval sum;
	clockid_t clock;

	getrusage(RUSAGE_CHILDREN, &reaped);
	timeradd(&reaped.ru_utime, &reaped.ru_stime, &sum);
	ns += sum.tv_sec * NS_PER_SECOND + sum.tv_usec * 1000;
	for (size_t i = FIRST_WORKER; i < server->end; i++)
		ns += clock_getcpuclockid(server->children[i].pid, &clock) ? 0 : clock_ns(clock);
	message_send(server->watched[WATCH_PARENT].fd, &ns, sizeof(ns), NULL, 0);
}

/* False once the parent has gone. */
static bool serve_request(struct server_state *server)
{
	int fds[MESSAGE_MAX_FDS];
	struct server_request request;

	if (message_receive(server->watched[WATCH_PARENT].fd, &request, sizeof(request), fds) !=
	    sizeof(request))
		return false;
	if (request.action == ACTION_START || request.action == ACTION_START_FOREGROUND)
		start_worker(server, request, fds);
	else if (request.action == ACTION_REPORT)
		report_cpu(server);
	else
		prioritise(server, server->usual_priority +
					   (request.action == ACTION_HURRY ? 0 : BACKGROUND_NICENESS));
	message_close_fds(fds);
	return true;
}

static void reap_workers(struct server_state *server)
{
	struct signalfd_siginfo ignored;
	bool some_ended = read(server->watched[WATCH_CHILDREN].fd, &ignored, sizeof(ignored)) > 0;

	for (size_t i = server->end - 1; i >= FIRST_WORKER; i--) {
		if (server->watched[i].revents) {
			kill(server->children[i].pid, SIGKILL);
			close_fd(&server->watched[i].fd);
		}
		if (some_ended && waitpid(server->children[i].pid, NULL, WNOHANG) > 0) {
			close_fd(&server->watched[i].fd);
			server->end--;
			server->watched[i] = server->watched[server->end];
			server->children[i] = server->children[server->end];
		}
	}
}

/* Returns the new number of @socket, the only descriptor that stays. */
static int detach(int socket)
{
	sigset_t signals;

	/* Ctrl-C is the moment when the workers' answers are needed. Only their CPU limit may stop them. */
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

/* A worker that waits for a FUSE server dies only when that answers, and is left behind. */
static void await_exits(struct server_state *server)
{
	uint64_t deadline = monotonic_ns() + EXIT_WAIT_MS * NS_PER_MS;

	while (server->end > FIRST_WORKER && monotonic_ns() < deadline &&
	       poll(&server->watched[WATCH_CHILDREN], 1, EXIT_WAIT_MS) > 0)
		reap_workers(server);
}

G_GNUC_NORETURN static void serve(int socket)
{
	struct server_state server = { .end = FIRST_WORKER, .usual_priority = getpriority(PRIO_PROCESS, 0) };
	sigset_t children;
	struct rlimit files = { 0 };

	/* The server needs a descriptor for each worker, and an I/O worker one for each open file. */
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	server.background_priority = server.usual_priority + BACKGROUND_NICENESS;
	server.watched[WATCH_PARENT] = (struct pollfd){ .fd = detach(socket), .events = POLLIN };
	server.watched[WATCH_CHILDREN] =
		(struct pollfd){ .fd = signalfd(-1, &children, SFD_NONBLOCK), .events = POLLIN };
	while (TEMP_FAILURE_RETRY(poll(server.watched, server.end, -1)) > 0) {
		reap_workers(&server);
		if (server.watched[WATCH_PARENT].revents && !serve_request(&server))
			break;
	}
	prioritise(&server, server.usual_priority);
	for (size_t i = FIRST_WORKER; i < server.end; i++)
		kill(server.children[i].pid, SIGKILL);
	await_exits(&server);
	_exit(EXIT_SUCCESS);
}

struct fork_server *fork_server_create(void)
{
	struct fork_server *server = g_new(struct fork_server, 1);
	int ends[2];

	*server = (struct fork_server){ .pid = -1, .socket = -1 };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return server;
	server->pid = fork();
	if (!server->pid)
		serve(ends[1]);
	server->socket = ends[0];
	close(ends[1]);
	return server;
}

void fork_server_destroy(struct fork_server *server)
{
	/* Unlike closing, this also reaches the copy that a child of ours may hold. */
	shutdown(server->socket, SHUT_RDWR);
	close_fd(&server->socket);
	if (server->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(server->pid, NULL, 0));
	g_free(server);
}

static int start(struct fork_server *server, struct server_request request, const int *files, size_t count)
{
	int fds[MESSAGE_MAX_FDS];
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -1;
	fds[0] = ends[1];
	for (size_t i = 0; i < count; i++)
		fds[1 + i] = files[i];
	if (!message_send(server->socket, &request, sizeof(request), fds, 1 + count))
		close_fd(&ends[0]);
	close(ends[1]);
	return ends[0];
}

int fork_server_start(struct fork_server *server, worker_main *run, const int *files, size_t count)
{
	return start(server, (struct server_request){ run, ACTION_START }, files, count);
}

int fork_server_start_foreground(struct fork_server *server, worker_main *run)
{
	return start(server, (struct server_request){ run, ACTION_START_FOREGROUND }, NULL, 0);
}

static bool ask(struct fork_server *server, enum action action)
{
	return message_send(server->socket, &(struct server_request){ NULL, action },
			    sizeof(struct server_request), NULL, 0);
}

void fork_server_hurry(struct fork_server *server, bool hurry)
{
	ask(server, hurry ? ACTION_HURRY : ACTION_RELAX);
}

static void take_reports(struct fork_server *server)
{
	while (recv(server->socket, &server->cpu_ns, sizeof(server->cpu_ns), MSG_DONTWAIT) > 0)
		continue;
}

uint64_t fork_server_cpu_ns(struct fork_server *server)
{
	/* A report that came too late last time must not pass for the new one. */
	take_reports(server);
	if (ask(server, ACTION_REPORT))
		poll(&(struct pollfd){ .fd = server->socket, .events = POLLIN }, 1, REPORT_WAIT_MS);
	take_reports(server);
	return server->cpu_ns;
}
