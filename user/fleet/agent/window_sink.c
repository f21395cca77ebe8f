#include "fleet/agent/window_sink.h"

#include <malloc.h>

#include "base/clock.h"
#include "collect/pipeline/profile_builder.h"
#include "fleet/agent/log.h"
#include "fleet/agent/window_clock.h"
#include "profile/row_copier.h"

#define FLUSH_INTERVAL_NS (4 * NS_PER_SECOND)
#define LINES_WAIT_NS (2 * NS_PER_SECOND)
/* Starting afresh costs reading symbols again. */
#define MOST_LIVE_BYTES (2 << 20)

/* Times are on the monotonic clock. */
struct window_sink {
	struct window_sink_parts parts;
	struct profile_builder *profile_builder;
	GArray *samples; /* of the batch at hand */
	struct window_clock clock;
	/* All agents start their windows at the same instants, and two hosts may have one name. */
	uint64_t agent;
	struct open_window *window;
	uint64_t start, end, flushed_at;
	uint64_t last_saved_end; /* or 0 */
	uint64_t counters_at_start[COUNTER_COUNT];
	uint64_t horizon;
	uint32_t cpus;
	bool failing;
	struct window_figures figures;
};

static void begin_window(struct window_sink *sink, uint64_t start)
{
	const struct session *session = sink->parts.session;
	struct window_time time =
		window_clock_next(&sink->clock, start, sink->parts.folder, sink->parts.spool);

	sink->start = sink->flushed_at = start;
	sink->end = start + time.length_ns;
	sink->window = open_window_create(sink->parts.folder, sink->parts.spool, session->profile,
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

static void count_window(struct window_figures *figures, struct open_window_counts counts, bool written)
{
	figures->windows += written;
	figures->write_failures += !written;
	figures->last = counts;
	figures->total.ticks += counts.ticks;
	figures->total.whole_stacks += counts.whole_stacks;
	figures->total.unsaved_ticks += counts.unsaved_ticks;
}

static void close_window(struct window_sink *sink, uint64_t end)
{
	struct window_sink_parts *parts = &sink->parts;
	struct window_figures *figures = &sink->figures;
	g_autoptr(GError) error = NULL;

	symbolizer_finish(parts->session->symbolizer,
			  monotonic_ns() + MIN(LINES_WAIT_NS, parts->window_ns / 2), NULL, NULL);
	session_note_turns(parts->session, parts->session->profile);
	flush(sink, end);

	bool written = open_window_close(sink->window, end, &error);

	count_window(figures, open_window_counts(sink->window), written);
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
	/* This follows the clock, or a time from before a step back would keep the alert quiet. */
	if (sink->last_saved_end)
		figures->last_end_ns = sink->last_saved_end + sink->clock.offset;
	figures->helper_cpu_ns = symbolizer_helper_cpu_ns(parts->session->symbolizer);
	parts->report(parts->context, figures);
}

/* Between windows, lets go of every row but those of the samples from @next on. */
static void shed_rows(struct window_sink *sink, size_t next)
{
	struct session *session = sink->parts.session;

	if (profile_rough_bytes(session->profile) > MOST_LIVE_BYTES) {
		struct profile *fresh = profile_extract(
			session->profile, &g_array_index(sink->samples, struct profile_sample, next),
			sink->samples->len - next);

		profile_builder_move(sink->profile_builder, fresh);
		profile_destroy(session->profile);
		session->profile = fresh;
	}
	malloc_trim(0);
}

/* Moves on to the window that holds @time. */
static void turn_to(struct window_sink *sink, uint64_t time, size_t next_sample)
{
	while (time >= sink->end) {
		close_window(sink, sink->end);
		shed_rows(sink, next_sample);
		begin_window(sink, sink->end);
	}
}

struct window_sink *window_sink_create(struct window_sink_parts parts)
{
	struct window_sink *sink = g_new0(struct window_sink, 1);
	struct session *session = parts.session;

	sink->parts = parts;
	window_clock_init(&sink->clock, parts.window_ns);
	sink->agent = (uint64_t)g_random_int() << 32 | g_random_int();
	sink->profile_builder =
		profile_builder_create(session->profile, session->symbolizer, session->event, 0);
	sink->samples = g_array_sized_new(FALSE, FALSE, sizeof(struct profile_sample), 1);
	sink->cpus = profile_run(session->profile, session->run)->cpus;
	windows_recover(parts.folder, parts.spool, &sink->figures.recovery);
	spool_maintain(parts.spool);
	parts.report(parts.context, &sink->figures);
	sink->horizon = monotonic_ns();
	begin_window(sink, sink->horizon);
	return sink;
}

void window_sink_destroy(struct window_sink *sink)
{
	g_clear_pointer(&sink->window, open_window_destroy);
	g_array_unref(sink->samples);
	profile_builder_destroy(sink->profile_builder);
	window_clock_deinit(&sink->clock);
	g_free(sink);
}

void window_sink_add(struct window_sink *sink, const struct batch *batch)
{
	sink->horizon = batch->horizon;
	sink->cpus = batch->cpus;
	memcpy(sink->figures.counters, batch->counters, sizeof(batch->counters));
	g_array_set_size(sink->samples, 0);
	profile_builder_add(sink->profile_builder, batch, sink->samples);
	symbolizer_poll(sink->parts.session->symbolizer);
	for (size_t i = 0; i < sink->samples->len; i++) {
		struct profile_sample *sample = &g_array_index(sink->samples, struct profile_sample, i);

		turn_to(sink, sample->time_ns, i);
		/* A tick that was being written during the last drain may be a few microseconds late. */
		sample->time_ns -= MIN(sample->time_ns, sink->start);
		open_window_add(sink->window, *sample);
	}
	turn_to(sink, batch->horizon, sink->samples->len);
	if (batch->horizon - sink->flushed_at >= FLUSH_INTERVAL_NS)
		flush(sink, batch->horizon);
}

bool window_sink_finish(struct window_sink *sink)
{
	profile_builder_finish(sink->profile_builder);
	close_window(sink, sink->horizon + 1);
	return !sink->failing;
}
