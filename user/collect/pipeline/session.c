#include "collect/pipeline/session.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/clock.h"

/* The drain does little, but must do it before buffers fill and short processes exit. */
#define CAPTURE_NICENESS (-10)
/* Samples wait while the drain does, so it cannot spare more for a remote mount. */
#define CAPTURE_TIMEOUT_NS (100 * NS_PER_MS)
#define NOTABLE_PERCENT_UNCOUNTED 3
#define NAMING_BURST_NS (4 * NS_PER_SECOND)

static void add_note(const struct session *session, struct profile *profile, const char *text)
{
	profile_add_note(profile, &(struct profile_note){ .run = session->run,
							  .text = profile_add_string(profile, text) });
}

static void add_event(struct session *session, const struct event_set *set, const struct event *event)
{
	bool is_clock = event_pacing(set, event) == PACED_BY_CLOCK;
	struct profile_event row = {
		.run = session->run,
		.hz = is_clock || !set->fixed_period ? set->hz : 0,
		.period = event_period(set, event),
	};

	row.name = profile_add_string(session->profile, event->name);
	row.unit = profile_add_string(session->profile, is_clock ? "nanoseconds" : "events");
	profile_add_event(session->profile, &row);
}

/* The first 64 bits of the kernel's boot id, or 0. */
static uint64_t read_boot_id(void)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL))
		return 0;

	g_autoptr(GString) digits = g_string_new(text);

	g_string_replace(digits, "-", "", 0);
	return g_ascii_strtoull(g_string_truncate(digits, 16)->str, NULL, 16);
}

static void add_run(struct session *session, const struct capture_options *options)
{
	const struct capture_facts *facts = capture_facts(session->capture);
	struct profile *profile = session->profile;
	g_autofree char *target = target_describe(options->target);
	struct profile_run run = { .cpus = facts->cpus, .start_ns = clock_ns(CLOCK_REALTIME) };
	struct utsname system;

	session->start = monotonic_ns();
	run.boot = read_boot_id();
	run.boot_ns = run.start_ns - MIN(session->start, run.start_ns);
	uname(&system);
	run.host = profile_add_string(profile, system.nodename);
	run.kernel = profile_add_string(profile, system.release);
	run.machine = profile_add_string(profile, arch_name);
	run.target = profile_add_string(profile, target);
	run.unwind = profile_add_string(profile, unwind_method_names[facts->unwind]);
	session->run = profile_add_run(profile, &run);
	session->event = profile_event_end(profile);
	for (uint32_t i = 0; i < options->events.count; i++)
		add_event(session, &options->events, &options->events.events[i]);
	if (facts->warning)
		add_note(session, profile, facts->warning);
}

struct session *session_create(const struct capture_options *options, GError **error)
{
	struct session *session = g_new0(struct session, 1);

	session->profile = profile_create();
	session->tally = tally_create();
	/* Workers may outlast us on a hung mount, so their server is forked before there is a BPF map to
	 * inherit. */
	session->io = io_context_create();
	session->capture_io = io_context_derive(session->io);
	session->symbolizer = symbolizer_create(session->io);
	session->capture = capture_create(session->capture_io, options, error);
	if (!session->capture) {
		session_destroy(session);
		return NULL;
	}
	add_run(session, options);
	symbolizer_share_time(session->symbolizer, NAMING_BURST_NS);
	return session;
}

void session_destroy(struct session *session)
{
	g_clear_pointer(&session->recorder, recorder_destroy);
	symbolizer_destroy(session->symbolizer);
	g_clear_pointer(&session->capture, capture_destroy);
	io_context_destroy(session->capture_io);
	io_context_destroy(session->io);
	tally_destroy(session->tally);
	profile_destroy(session->profile);
	g_free(session);
}

void session_start_into(struct session *session, struct batch_queue *batch_queue)
{
	session->batch_queue = batch_queue;
	io_context_set_timeout(session->capture_io, CAPTURE_TIMEOUT_NS);
	capture_run(session->capture, true);
	setpriority(PRIO_PROCESS, gettid(), MIN(getpriority(PRIO_PROCESS, gettid()), CAPTURE_NICENESS));
}

bool session_start(struct session *session, int fd, GError **error)
{
	struct recorder_parts parts = { session->profile, session->tally, session->symbolizer,
					session->event,   session->start, fd };

	session->recorder = recorder_create(parts, error);
	if (session->recorder)
		session_start_into(session, recorder_batch_queue(session->recorder));
	return session->recorder;
}

static bool hand_on(struct session *session)
{
	struct batch *batch = capture_drain(session->capture);

	session->ticks += batch->ticks;
	session->lost = batch->counters[COUNTER_LOST];
	return batch_queue_submit(session->batch_queue, batch);
}

bool session_step(struct session *session, uint64_t deadline, int fd)
{
	capture_wait(session->capture, deadline, fd);
	return hand_on(session);
}

void session_stop(struct session *session)
{
	capture_run(session->capture, false);
	hand_on(session);
}

void session_measure_turns(struct session *session)
{
	for (uint32_t i = 0; i < MAX_EVENTS; i++)
		g_atomic_int_set(&session->percent_uncounted[i],
				 (int)(100.5 - 100 * capture_coverage(session->capture, i)));
}

void session_note_turns(const struct session *session, struct profile *profile)
{
	for (profile_id id = session->event; id < profile_event_end(profile); id++) {
		int uncounted = g_atomic_int_get(&session->percent_uncounted[id - session->event]);

		if (uncounted < NOTABLE_PERCENT_UNCOUNTED)
			continue;
		g_autofree char *text = g_strdup_printf(
			"%s had a hardware counter for only %d%% of the time, so its sums are that much of "
			"the truth. Sample fewer events at once.",
			profile_string(profile, profile_event(profile, id)->name), 100 - uncounted);

		add_note(session, profile, text);
	}
}

bool session_finish(struct session *session, uint64_t deadline, symbolizer_progress *progress, void *context,
		    GError **error)
{
	recorder_join(session->recorder);
	session_measure_turns(session);
	session_note_turns(session, session->profile);

	struct profile_run run = *profile_run(session->profile, session->run);

	run.counters[COUNTER_FINISHED_COMMANDS] = session->command_finished;
	profile_update_run(session->profile, session->run, run.duration_ns, run.counters);
	return recorder_finish(session->recorder, deadline, progress, context, error);
}
