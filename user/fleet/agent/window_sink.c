#include "fleet/agent/window_sink.h"

#include <inttypes.h>
#include <malloc.h>

#include "base/clock.h"
#include "fleet/agent/log.h"
#include "fleet/agent/window_clock.h"
#include "profile/sample_time.h"

#define FLUSH_INTERVAL_NS (4 * NS_PER_SECOND)
#define LINES_WAIT_NS (2 * NS_PER_SECOND)
/* A window takes the ticks of a wait from up to this long before it, if its own has been closed. */
#define MOST_LATENESS_NS NS_PER_SECOND

/* Times are on the monotonic clock. */
struct window_sink {
	struct window_sink_parts parts;
	struct window_clock clock;
	/* A random number. Without it, the windows of two hosts of one name could not be told apart. */
	uint64_t agent;
	struct open_window *window;
	uint64_t start, end, flushed_at;
	uint64_t last_saved_end; /* or 0 */
	uint64_t counters_at_start[COUNTER_COUNT];
	uint64_t horizon;
	/* Of struct profile_sample: those of later windows, while this one waits for its sweep. */
	GArray *early;
	/* The ticks that came during this window, and long after their own. */
	uint64_t unswept_ticks;
	uint32_t cpus;
	bool failing;
	struct window_figures figures;
};

static void begin_window(struct window_sink *sink, uint64_t start)
{
	struct window_time time =
		window_clock_next(&sink->clock, start, sink->parts.folder, sink->parts.spool);

	sink->start = sink->flushed_at = start;
	sink->end = start + time.length_ns;
	pipeline_ask_to_settle(sink->parts.pipeline, sink->end);
	sink->window =
		open_window_create(sink->parts.folder, sink->parts.spool, sink->parts.pipeline->profile,
				   (struct window_run){ time.start_ns, sink->agent, sink->cpus });
	memcpy(sink->counters_at_start, sink->figures.counters, sizeof(sink->counters_at_start));
}

static void flush(struct window_sink *sink, uint64_t until)
{
	uint64_t counters[COUNTER_COUNT];

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		counters[i] = sink->figures.counters[i] - sink->counters_at_start[i];
	open_window_flush(sink->window, until - sink->start, counters);
	sink->flushed_at = until;
	spool_retain(sink->parts.spool, open_window_bytes(sink->window));
}

static void note_unswept_ticks(struct window_sink *sink)
{
	if (!sink->unswept_ticks)
		return;

	g_autofree char *text = g_strdup_printf("Earlier windows lack %" PRIu64
						" ticks of waits that were found only when they ended. Their "
						"threads were no targets yet, or are outside sysprof's PID "
						"namespace: run it with the host's PIDs.",
						sink->unswept_ticks);

	profile_add_run_note(sink->parts.pipeline->profile, LIVE_RUN, text);
	sink->unswept_ticks = 0;
}

static void close_window(struct window_sink *sink, uint64_t end)
{
	struct window_sink_parts *parts = &sink->parts;
	struct window_figures *figures = &sink->figures;
	g_autoptr(GError) error = NULL;

	symbolizer_finish(parts->pipeline->symbolizer,
			  monotonic_ns() + MIN(LINES_WAIT_NS, parts->window_ns / 2), NULL, NULL);
	pipeline_note_multiplexing(parts->pipeline, parts->pipeline->profile);
	note_unswept_ticks(sink);
	flush(sink, end);

	bool written = open_window_close(sink->window, end, &error);

	figures->windows += written;
	figures->write_failures += !written;
	figures->last = open_window_counts(sink->window);
	figures->total.ticks += figures->last.ticks;
	figures->total.whole_stacks += figures->last.whole_stacks;
	figures->total.unsaved_ticks += figures->last.unsaved_ticks;
	g_clear_pointer(&sink->window, open_window_destroy);
	if (!written && !sink->failing)
		agent_log("%s. Sampling goes on, and the ticks that are not saved are counted",
			  error->message);
	else if (written && sink->failing)
		agent_log("writing windows again");
	if (!written || figures->recovery.waiting)
		windows_recover(parts->folder, parts->spool, &figures->recovery);
	sink->failing = !written;
	spool_maintain(parts->spool);
	if (written)
		sink->last_saved_end = end;
	/* If the wall clock was set back, an end by its old setting would keep the alert quiet. */
	if (sink->last_saved_end)
		figures->last_end_ns = sink->last_saved_end + sink->clock.offset;
	figures->worker_cpu_ns =
		fork_server_cpu_ns(io_context_fork_server(symbolizer_io(parts->pipeline->symbolizer)));
	parts->report(parts->context, figures);
}

/* Puts into the open window what @sample has of that. Returns the part that comes after it. */
static struct profile_sample place(struct window_sink *sink, const struct profile_sample *sample)
{
	const struct pipeline *pipeline = sink->parts.pipeline;
	uint64_t start = sink->start - pipeline->start, end = sink->end - pipeline->start;
	bool is_long = sample_first_tick_ns(pipeline->profile, sample) < sample->time_ns;
	uint64_t earliest = is_long ? start - MIN(start, MOST_LATENESS_NS) : 0;
	struct profile_sample part = sample_within(pipeline->profile, sample, earliest, end);
	struct profile_sample rest = sample_within(pipeline->profile, sample, end, UINT64_MAX);

	sink->unswept_ticks += sample->ticks - part.ticks - rest.ticks;
	/* A tick that was being written during the last drain may be a few microseconds late. */
	part.time_ns -= MIN(part.time_ns, start);
	if (part.ticks)
		open_window_add(sink->window, part);
	return rest;
}

static void place_early_samples(struct window_sink *sink)
{
	size_t kept = 0;

	for (size_t i = 0; i < sink->early->len; i++) {
		struct profile_sample rest =
			place(sink, &g_array_index(sink->early, struct profile_sample, i));

		if (rest.ticks)
			g_array_index(sink->early, struct profile_sample, kept++) = rest;
	}
	g_array_set_size(sink->early, kept);
}

static bool take(void *context, const struct batch *batch, GArray *samples, GError **error G_GNUC_UNUSED)
{
	struct window_sink *sink = context;

	sink->horizon = batch->horizon;
	sink->cpus = batch->cpus;
	memcpy(sink->figures.counters, batch->counters, sizeof(batch->counters));
	g_array_append_vals(sink->early, samples->data, samples->len);
	for (place_early_samples(sink); batch_settled(batch) >= sink->end; place_early_samples(sink)) {
		close_window(sink, sink->end);
		pipeline_compact(sink->parts.pipeline, (struct profile_sample *)sink->early->data,
				 sink->early->len, 0);
		malloc_trim(0);
		begin_window(sink, sink->end);
	}
	if (batch->horizon < sink->end && batch->horizon - sink->flushed_at >= FLUSH_INTERVAL_NS)
		flush(sink, batch->horizon);
	return true;
}

struct window_sink *window_sink_create(struct window_sink_parts parts)
{
	struct window_sink *sink = g_new0(struct window_sink, 1);

	sink->parts = parts;
	sink->early = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	window_clock_init(&sink->clock, parts.window_ns);
	sink->agent = (uint64_t)g_random_int() << 32 | g_random_int();
	sink->cpus = profile_run(parts.pipeline->profile, LIVE_RUN)->cpus;
	windows_recover(parts.folder, parts.spool, &sink->figures.recovery);
	spool_maintain(parts.spool);
	parts.report(parts.context, &sink->figures);
	sink->horizon = monotonic_ns();
	begin_window(sink, sink->horizon);
	parts.pipeline->sink = (struct sink){ take, sink, "sysprof-writer", KEEP_NO_CODE };
	return sink;
}

void window_sink_destroy(struct window_sink *sink)
{
	g_clear_pointer(&sink->window, open_window_destroy);
	window_clock_deinit(&sink->clock);
	g_array_unref(sink->early);
	g_free(sink);
}

bool window_sink_finish(struct window_sink *sink)
{
	pipeline_finish(sink->parts.pipeline, NULL);
	close_window(sink, sink->horizon + 1);
	return !sink->failing;
}
