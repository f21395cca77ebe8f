#include "fleet/agent/push.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "fleet/agent/log.h"
#include "fleet/backends/backend.h"
#include "fleet/backends/stop_guard.h"

/* The command has time limits of its own. This one is for when it hangs all the same. */
#define MAX_SILENCE_MS (10 * 60 * 1000)
/* After SIGTERM it waits a little for an answer that is on its way. */
#define MAX_ENDING_MS ((STOP_GUARD_GRACE_S + 1) * 1000)
#define MAX_KEPT_BYTES (1 << 20)

enum {
	ANSWERS,
	COMPLAINTS,
	STOP
};

struct push {
	const GPtrArray *paths;
	struct push_listener listener;
	struct pollfd watched[STOP + 1];
	GString *unread[STOP];
	size_t answers;
};

/* It talks to the network, and needs none of the capabilities that a service is given. */
static void prepare_child(void *unused G_GNUC_UNUSED)
{
	sigset_t signals;

	/* Ctrl-C is for the agent, which then decides how long a delivery may go on. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	signal(SIGTERM, SIG_DFL);
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static void take_answer(struct push *push, const char *line)
{
	for (size_t i = 0; i < push->paths->len; i++) {
		g_autofree char *path = text_escaped(push->paths->pdata[i]);
		g_autofree char *delivered = g_strconcat("delivered ", path, NULL);
		g_autofree char *refused = g_strconcat("refused ", path, ": ", NULL);
		bool is_refusal = g_str_has_prefix(line, refused);

		if (is_refusal || g_str_equal(line, delivered)) {
			push->answers++;
			push->listener.answered(push->listener.context, i,
						is_refusal ? line + strlen(refused) : NULL);
		}
	}
}

static void take_answers(struct push *push)
{
	GString *unread = push->unread[ANSWERS];

	for (char *end; (end = memchr(unread->str, '\n', unread->len));) {
		*end = 0;
		take_answer(push, unread->str);
		g_string_erase(unread, 0, end + 1 - unread->str);
	}
}

static void take_complaints(struct push *push)
{
	g_auto(GStrv) lines = g_strsplit(push->unread[COMPLAINTS]->str, "\n", 0);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, BACKEND_WARNING))
			agent_log("%s", *line + strlen(BACKEND_WARNING));
	for (size_t i = 0; i < push->paths->len; i++) {
		g_autofree char *path = text_escaped(push->paths->pdata[i]);
		g_autofree char *start = g_strconcat("sysprof: ", path, " is left for later: ", NULL);

		for (char **line = lines; *line; line++) {
			if (!g_str_has_prefix(*line, start))
				continue;
			push->answers++;
			push->listener.postponed(push->listener.context, i, *line + strlen(start));
		}
	}
}

/* False if the command has not closed its output. */
static bool listen_to(struct push *push, int most_silence_ms)
{
	struct pollfd *watched = push->watched;
	char bytes[4096];

	while (watched[ANSWERS].fd >= 0 || watched[COMPLAINTS].fd >= 0) {
		if (TEMP_FAILURE_RETRY(poll(watched, STOP + 1, most_silence_ms)) <= 0 ||
		    watched[STOP].revents)
			return false;
		for (int i = 0; i < STOP; i++) {
			if (!watched[i].revents)
				continue;

			ssize_t size = read(watched[i].fd, bytes, sizeof(bytes));

			if (size <= 0)
				close_fd(&watched[i].fd);
			else if (push->unread[i]->len < MAX_KEPT_BYTES)
				g_string_append_len(push->unread[i], bytes, size);
		}
		take_answers(push);
	}
	return true;
}

static void end_command(struct push *push, GPid pid)
{
	push->watched[STOP].fd = -1;
	kill(pid, SIGTERM);
	if (!listen_to(push, MAX_ENDING_MS))
		kill(pid, SIGKILL);
}

static bool explain(char *complaints, int status, GError **error)
{
	const char *last = strrchr(g_strchomp(complaints), '\n');

	last = last ? last + 1 : complaints;
	if (WIFSIGNALED(status))
		return fail(error, "`sysprof fleet push` was ended by signal %d", WTERMSIG(status));
	if (!*last)
		return fail(error, "`sysprof fleet push` ended with status %d", WEXITSTATUS(status));

	/* Without the file's name and libcurl's timing, one outage always reads the same. */
	g_autoptr(GRegex) varying = g_regex_new(
		"^sysprof: (.*? was not delivered: )?| after \\d+ m(illisecond)?s", G_REGEX_RAW, 0, NULL);
	g_autofree char *cause = g_regex_replace_literal(varying, last, -1, 0, "", 0, NULL);

	return fail(error, "%s", cause);
}

bool push_run(char **command, const GPtrArray *paths, struct push_listener listener, int stop_fd,
	      GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GString) answers = g_string_new(NULL);
	g_autoptr(GString) complaints = g_string_new(NULL);
	struct push push = {
		.paths = paths,
		.listener = listener,
		.watched = { { -1, POLLIN, 0 }, { -1, POLLIN, 0 }, { stop_fd, POLLIN, 0 } },
		.unread = { answers, complaints },
	};
	int status = 0;
	GPid pid;

	g_strv_builder_addv(builder, (const char **)command);
	for (size_t i = 0; i < paths->len; i++)
		g_strv_builder_add(builder, paths->pdata[i]);

	g_auto(GStrv) argv = g_strv_builder_end(builder);

	if (!g_spawn_async_with_pipes(NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
				      prepare_child, NULL, &pid, NULL, &push.watched[ANSWERS].fd,
				      &push.watched[COMPLAINTS].fd, error))
		return false;
	if (!listen_to(&push, MAX_SILENCE_MS))
		end_command(&push, pid);
	close_fd(&push.watched[ANSWERS].fd);
	close_fd(&push.watched[COMPLAINTS].fd);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	take_complaints(&push);
	return push.answers >= paths->len || explain(complaints->str, status, error);
}
