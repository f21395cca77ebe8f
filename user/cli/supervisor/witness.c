#include "cli/supervisor/witness.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"

#define NAME "signal-witness"
#define POLL_INTERVAL_MS 50

struct witness_request {
	/* The signal that is asked about, or 0 if no answer is wanted. */
	int signal;
	int wait_ms;
	pid_t watched;
};

/* `pkill sysprof`, `pkill -f` and `pidof` must not find the witness, or their signal would seem a group's. */
static void change_name(void)
{
	enum {
		ARG_START = 45,
		ARG_END = 46
	};
	g_auto(GStrv) fields = procfs_stat_fields(NULL, getpid());

	prctl(PR_SET_NAME, NAME);
	if (g_strv_length(fields) <= ARG_END)
		return;

	uintptr_t start = strtoull(fields[ARG_START], NULL, 10), end = strtoull(fields[ARG_END], NULL, 10);

	memset((char *)start, 0, end - start);
	g_strlcpy((char *)start, NAME, end - start);
}

/* The main thread may have exited, so the first thread that lives speaks for the process. */
static bool is_stopped(pid_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GArray) tids = procfs_list_ids(folder);

	for (size_t i = 0; i < tids->len; i++) {
		g_autofree char *status = procfs_read(NULL, g_array_index(tids, uint32_t, i), "status", NULL);

		if (status && !strstr(status, "\nState:\tZ"))
			return strstr(status, "\nState:\tT") || strstr(status, "\nState:\tt");
	}
	return false;
}

/* The only signal that the parent sends is the SIGCONT of await_answer(), which is not the group's. */
static bool take_signal(const struct witness_request *request)
{
	struct timespec wait = { .tv_nsec = (long)(request->wait_ms * NS_PER_MS) };
	siginfo_t info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, request->signal);
	return TEMP_FAILURE_RETRY(sigtimedwait(&set, &info, &wait)) > 0 && info.si_pid != getppid();
}

G_GNUC_NORETURN static void serve(int socket, pid_t parent)
{
	struct pollfd requests = { .fd = STDIN_FILENO, .events = POLLIN };
	struct witness_request request = { 0 };

	dup2(socket, requests.fd);
	closefrom(requests.fd + 1);
	change_name();
	for (;;) {
		if (!poll(&requests, 1, request.watched ? POLL_INTERVAL_MS : -1)) {
			if (!is_stopped(request.watched))
				kill(parent, SIGCONT);
		} else if (recv(requests.fd, &request, sizeof(request), 0) != sizeof(request)) {
			_exit(EXIT_SUCCESS);
		} else if (request.signal) {
			send(requests.fd, &(bool){ take_signal(&request) }, sizeof(bool), MSG_NOSIGNAL);
		}
	}
}

bool witness_init(struct witness *witness)
{
	int ends[2] = { -1, -1 };
	pid_t parent = getpid();
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	auto_fd ours = ends[0];
	auto_fd theirs = ends[1];

	if (!pid)
		serve(theirs, parent);
	if (pid > 0)
		*witness = (struct witness){ pid, g_steal_fd(&ours) };
	return pid > 0;
}

void witness_deinit(struct witness *witness)
{
	close_fd(&witness->socket);
	/* If it has been reaped already, its id may be another process's. */
	if (!waitpid(witness->pid, NULL, WNOHANG) && !kill(witness->pid, SIGKILL))
		waitpid(witness->pid, NULL, 0);
}

/* A SIGSTOP to the group and a SIGCONT to the parent alone leave the witness stopped. */
static void await_answer(const struct witness *witness)
{
	while (!poll(&(struct pollfd){ .fd = witness->socket, .events = POLLIN }, 1, POLL_INTERVAL_MS))
		if (is_stopped(witness->pid))
			kill(witness->pid, SIGCONT);
}

static bool ask(const struct witness *witness, struct witness_request request)
{
	return send(witness->socket, &request, sizeof(request), MSG_NOSIGNAL) == sizeof(request);
}

bool witness_saw(const struct witness *witness, int signal, int wait_ms)
{
	bool saw;

	if (!ask(witness, (struct witness_request){ .signal = signal, .wait_ms = wait_ms }))
		return false;
	await_answer(witness);
	return recv(witness->socket, &saw, sizeof(saw), 0) == sizeof(saw) && saw;
}

void witness_wake_with(const struct witness *witness, pid_t pid)
{
	ask(witness, (struct witness_request){ .watched = pid });
}
