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
	struct batch_queue *batch_queue;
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
		agent->health = health_create(options->textfile, agent->spool, limits.feeds, error);
	return agent->health;
}

struct agent *agent_create(const struct agent_options *options, GError **error)
{
	g_autoptr(Agent) agent = g_new0(struct agent, 1);

	agent->options = options;
	if (!open_folder(agent, error))
		return NULL;
	agent->session = session_create(&options->capture, error);
	if (!agent->session)
		return NULL;
	profile_label_run(agent->session->profile, agent->session->run, options->labels);
	if (options->host)
		profile_name_host(agent->session->profile, agent->session->run, options->host);
	return g_steal_pointer(&agent);
}

void agent_destroy(struct agent *agent)
{
	g_clear_pointer(&agent->batch_queue, batch_queue_destroy);
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		g_clear_pointer(&agent->uploaders[backend], uploader_destroy);
	g_clear_pointer(&agent->sink, window_sink_destroy);
	g_clear_pointer(&agent->session, session_destroy);
	g_clear_pointer(&agent->health, health_destroy);
	g_clear_pointer(&agent->spool, spool_destroy);
	folder_deinit(&agent->folder);
	g_free(agent);
}

struct symbolizer *agent_symbolizer(struct agent *agent)
{
	return agent->session->symbolizer;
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

static bool take_batch(void *sink, const struct batch *batch, GError **error G_GNUC_UNUSED)
{
	window_sink_add(sink, batch);
	return true;
}

/* The threads start first, so that none of them inherits the drain's priority. */
bool agent_start(struct agent *agent, GError **error)
{
	const struct agent_options *options = agent->options;

	agent->sink = window_sink_create((struct window_sink_parts){
		agent->session, &agent->folder, agent->spool, options->window_ns, on_window, agent });
	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
		struct uploader_parts parts = { backend,        options->push_commands[backend],
						&agent->folder, agent->spool,
						agent->health,  options->window_ns };

		if (parts.command && !(agent->uploaders[backend] = uploader_create(parts, error)))
			return false;
	}
	agent->batch_queue = batch_queue_create("sysprof-writer", take_batch, agent->sink, error);
	if (agent->batch_queue)
		session_start_into(agent->session, agent->batch_queue);
	return agent->batch_queue;
}

/* A drain just after each window's end gives it its own count of idle and lost ticks. */
bool agent_step(struct agent *agent, int fd)
{
	uint64_t length = agent->options->window_ns, now = monotonic_ns();

	if (now >= agent->window_end) {
		agent->window_end = now + length - clock_ns(CLOCK_REALTIME) % length + NS_PER_MS;
		session_measure_turns(agent->session);
	}
	session_step(agent->session, agent->window_end, fd);
	return !g_atomic_int_get(&agent->needs_restart);
}

bool agent_stop(struct agent *agent)
{
	session_stop(agent->session);
	batch_queue_join(agent->batch_queue, NULL);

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
