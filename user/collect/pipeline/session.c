#include "collect/pipeline/session.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/boot.h"
#include "base/clock.h"

/* The drain does little, but must do it before buffers fill and short processes exit. */
#define CAPTURE_NICENESS (-10)
/* Samples wait while the drain does, so it cannot spare more for a remote mount. */
#define CAPTURE_TIMEOUT_NS (100 * NS_PER_MS)
#define NAMING_BURST_NS (4 * NS_PER_SECOND)

static void add_event(struct profile *profile, const struct event_set *set, const struct event *event)
{
	struct profile_event row = {
		.run = LIVE_RUN,
		.hz = event_is_clock(event) || !set->fixed_period ? set->hz : 0,
		.period = event_period(set, event),
	};

	row.name = profile_add_string(profile, event->name);
	row.unit = profile_add_string(profile, event->unit);
	profile_add_event(profile, &row);
}

static void add_run(struct session *session, const struct capture_options *options, const char *labels,
		    const char *host)
{
	const struct capture_facts *facts = capture_facts(session->capture);
	struct profile *profile = session->pipeline->profile;
	g_autofree char *target = target_describe(options->target);
	struct profile_run run = { .cpus = facts->cpus, .start_ns = clock_ns(CLOCK_REALTIME) };
	struct utsname system;

	session->pipeline->start = monotonic_ns();
	run.boot = boot_id();
	run.boot_ns = run.start_ns - MIN(session->pipeline->start, run.start_ns);
	uname(&system);
	run.host = profile_add_string(profile, host ?: system.nodename);
	run.kernel = profile_add_string(profile, system.release);
	run.machine = profile_add_string(profile, arch_name);
	run.target = profile_add_string(profile, target);
	run.unwind = profile_add_string(profile, unwind_method_names[facts->unwind]);
	run.labels = profile_add_string(profile, labels);
	profile_add_run(profile, &run);
	for (uint32_t i = 0; i < options->events.count; i++)
		add_event(profile, &options->events, &options->events.events[i]);
	if (facts->warning)
		profile_add_run_note(profile, LIVE_RUN, facts->warning);
}

struct session *session_create(const struct capture_options *options, const char *labels, const char *host,
			       GError **error)
{
	struct session *session = g_new0(struct session, 1);

	/* Workers may outlast us on a hung mount, so their server is forked before there is a BPF map to
	 * inherit. */
	session->writer_io = io_context_create();
	session->capture_io = io_context_derive(session->writer_io);
	session->pipeline = pipeline_create(session->writer_io);
	session->capture = capture_create(session->capture_io, options, error);
	if (!session->capture) {
		session_destroy(session);
		return NULL;
	}
	add_run(session, options, labels, host);
	symbolizer_share_time(session->pipeline->symbolizer, NAMING_BURST_NS);
	return session;
}

void session_destroy(struct session *session)
{
	pipeline_destroy(session->pipeline);
	g_clear_pointer(&session->capture, capture_destroy);
	io_context_destroy(session->capture_io);
	io_context_destroy(session->writer_io);
	g_free(session);
}

/* The writer thread starts first, so that it does not inherit the priority. */
bool session_start(struct session *session, GError **error)
{
	if (!pipeline_start(session->pipeline, error))
		return false;
	io_context_set_timeout(session->capture_io, CAPTURE_TIMEOUT_NS);
	capture_run(session->capture, true);
	setpriority(PRIO_PROCESS, gettid(), MIN(getpriority(PRIO_PROCESS, gettid()), CAPTURE_NICENESS));
	return true;
}

static bool submit_batch(struct session *session)
{
	struct batch *batch = capture_drain(session->capture);

	session->ticks += batch->ticks;
	session->lost = batch->counters[COUNTER_LOST];
	return pipeline_submit(session->pipeline, batch);
}

bool session_step(struct session *session, uint64_t deadline, int fd)
{
	capture_ask_to_settle(session->capture, pipeline_settle_at(session->pipeline));
	capture_wait(session->capture, deadline, fd);
	return submit_batch(session);
}

void session_stop(struct session *session)
{
	capture_run(session->capture, false);
	while (capture_finish_waits(session->capture))
		submit_batch(session);
	submit_batch(session);
}

void session_measure_multiplexing(struct session *session)
{
	for (uint32_t i = 0; i < MAX_EVENTS; i++)
		g_atomic_int_set(&session->pipeline->percent_uncounted[i],
				 (int)(100.5 - 100 * capture_coverage(session->capture, i)));
}
