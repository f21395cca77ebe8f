#include "cli/supervisor/command.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/fd.h"

#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

static void hide_terminal(void)
{
	auto_fd null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(null, fd);
}

G_GNUC_NORETURN static void run_child(int socket, const struct command_options *options,
				      const struct inherited_signals *signals)
{
	if (options->hides_terminal)
		hide_terminal();

	bool ready = owner_become(&options->owner);
	int cause = errno;
	char go;

	sigaction(SIGCHLD, &signals->on_child, NULL);
	sigprocmask(SIG_SETMASK, &signals->mask, NULL);
	if (TEMP_FAILURE_RETRY(read(socket, &go, 1)) != 1)
		_exit(EXIT_FAILURE);
	if (ready) {
		execvp(options->argv[0], options->argv);
		cause = errno;
	}
	send(socket, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

bool command_init(struct command *command, const struct command_options *options,
		  const struct inherited_signals *signals, GError **error)
{
	int ends[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	auto_fd ours = ends[0];
	auto_fd theirs = ends[1];

	if (pid < 0)
		return fail(error, "cannot start %s (%s); check ulimit -n and ulimit -u", options->argv[0],
			    g_strerror(errno));
	if (!pid) {
		close_fd(&ours);
		run_child(theirs, options, signals);
	}
	*command = (struct command){ .name = options->argv[0], .pid = pid, .socket = g_steal_fd(&ours) };
	return true;
}

static const char *advice_for_missing(const char *name)
{
	if (g_ascii_string_to_unsigned(name, 10, 1, G_MAXINT32, NULL, NULL))
		return "put -p before a process id, and -d before a time";
	if (strchr(name, ' '))
		return "give each argument as a word of its own, or write sh -c before it";
	if (strchr(name, '='))
		return "to set a variable, write env before it";
	return "check its name, or give its full path";
}

static bool explain_failure(const char *name, int cause, GError **error)
{
	if (cause != ENOENT)
		return fail(error, "cannot run %s: %s; check that it is a program that you may run", name,
			    g_strerror(cause));
	if (strchr(name, '/') && !access(name, F_OK))
		return fail(error, "cannot run %s: its interpreter or loader is missing; check its #! line",
			    name);
	return fail(error, "cannot run %s: command not found; %s", name, advice_for_missing(name));
}

bool command_start(struct command *command, GError **error)
{
	int cause;
	ssize_t size = send(command->socket, "", 1, MSG_NOSIGNAL) == 1
			       ? TEMP_FAILURE_RETRY(read(command->socket, &cause, sizeof(cause)))
			       : -1;

	close_fd(&command->socket);
	if (size < 0)
		return fail(error, "a signal ended %s before it had started", command->name);
	return !size || explain_failure(command->name, cause, error);
}
