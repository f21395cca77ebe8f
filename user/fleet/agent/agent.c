#include "fleet/agent/agent.h"

#include "base/clock.h"
#include "fleet/agent/log.h"
#include "fleet/agent/uploader.h"
#include "fleet/agent/window_sink.h"

#define LAST_DELIVERY_NS (3 * NS_PER_SECOND)

struct agent {
	const struct agent_options *options;
	struct folder folder;
	struct spool *spool;
	struct health *health;
	struct session *session;
	struct uploader *uploaders[BACKEND_KINDS];
	struct window_sink *sink;
	uint64_t window_end;
	int needs_restart; /* atomic */
};

static bool open_folder(struct agent *agent, GError **error)
{
	const struct agent_options *options = agent->options;
	struct spool_options limits = { .max_bytes = options->max_bytes, .max_age_ns = options->max_age_ns };

	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		limits.feeds[backend] = options->push_commands[backend];
	if (!folder_init(&agent->folder, options->folder, error))
		return false;
	agent->spool = spool_create(&agent->folder, limits, error);
	if (agent->spool)
		agent->health = health_create(options->textfile, agent->spool, error);
	return agent->health;
}

struct agent *agent_create(const struct agent_options *options, GError **error)
{
	g_autoptr(Agent) agent = g_new0(struct agent, 1);

	agent->options = options;
	if (!open_folder(agent, error))
		return NULL;
	agent->session = session_create(&options->capture, options->labels, options->host, error);
	return agent->session ? g_steal_pointer(&agent) : NULL;
}

void agent_destroy(struct agent *agent)
{
	g_clear_pointer(&agent->session, session_destroy);
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		g_clear_pointer(&agent->uploaders[backend], uploader_destroy);
	g_clear_pointer(&agent->sink, window_sink_destroy);
	g_clear_pointer(&agent->health, health_destroy);
	g_clear_pointer(&agent->spool, spool_destroy);
	folder_deinit(&agent->folder);
	g_free(agent);
}

struct symbolizer *agent_symbolizer(struct agent *agent)
{
	return agent->session->pipeline->symbolizer;
}

static void on_window(void *context, const struct window_figures *figures)
{
	struct agent *agent = context;

	health_update(agent->health, figures);
	if (spool_needs_restart(agent->spool) && !g_atomic_int_exchange(&agent->needs_restart, true))
		agent_log("stopping, because %s is gone and its place is read-only. A service gets it back "
			  "when it restarts",
			  agent->folder.path);
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		if (agent->uploaders[backend])
			uploader_wake(agent->uploaders[backend]);
}

/* The threads start first, so that none of them inherits the capture thread's priority. */
bool agent_start(struct agent *agent, GError **error)
{
	const struct agent_options *options = agent->options;

	agent->sink = window_sink_create((struct window_sink_parts){ agent->session->pipeline, &agent->folder,
								     agent->spool, options->window_ns,
								     on_window, agent });
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
		struct uploader_parts parts = { backend,        options->push_commands[backend],
						&agent->folder, agent->spool,
						agent->health,  options->window_ns };

		if (parts.command && !(agent->uploaders[backend] = uploader_create(parts, error)))
			return false;
	}
	return session_start(agent->session, error);
}

/* Counters come only with batches, so a drain just after a window's end makes its counts exact. */
bool agent_step(struct agent *agent, int fd)
{
	uint64_t length = agent->options->window_ns, now = monotonic_ns();

	if (now >= agent->window_end) {
		agent->window_end = now + length - clock_ns(CLOCK_REALTIME) % length + NS_PER_MS;
		session_measure_multiplexing(agent->session);
	}
	session_step(agent->session, agent->window_end, fd);
	return !g_atomic_int_get(&agent->needs_restart);
}

bool agent_stop(struct agent *agent)
{
	session_stop(agent->session);

	bool written = window_sink_finish(agent->sink);
	uint64_t deadline = monotonic_ns() + LAST_DELIVERY_NS;

	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		if (agent->uploaders[backend])
			uploader_hurry(agent->uploaders[backend]);
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		if (agent->uploaders[backend])
			uploader_await(agent->uploaders[backend], deadline);
	return written && !g_atomic_int_get(&agent->needs_restart);
}
