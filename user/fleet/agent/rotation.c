#include "fleet/agent/rotation.h"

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
struct rotation {
	struct rotation_parts parts;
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

static void begin_window(struct rotation *rotation, uint64_t start)
{
	const struct session *session = rotation->parts.session;
	struct window_time time =
		window_clock_next(&rotation->clock, start, rotation->parts.folder, rotation->parts.spool);

	rotation->start = rotation->flushed_at = start;
	rotation->end = start + time.length_ns;
	rotation->window =
		open_window_create(rotation->parts.folder, rotation->parts.spool, session->profile,
				   (struct window_run){ time.start_ns, rotation->agent, rotation->cpus });
	memcpy(rotation->counters_at_start, rotation->figures.counters, sizeof(rotation->counters_at_start));
}

static void flush(struct rotation *rotation, uint64_t until)
{
	uint64_t counters[COUNTER_COUNT];

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		counters[i] = rotation->figures.counters[i] - rotation->counters_at_start[i];
	open_window_flush(rotation->window, until - rotation->start, counters);
	rotation->flushed_at = until;
	spool_retain(rotation->parts.spool, open_window_bytes(rotation->window));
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

static void close_window(struct rotation *rotation, uint64_t end)
{
	struct rotation_parts *parts = &rotation->parts;
	struct window_figures *figures = &rotation->figures;
	g_autoptr(GError) error = NULL;

	symbolizer_finish(parts->session->symbolizer,
			  monotonic_ns() + MIN(LINES_WAIT_NS, parts->window_ns / 2), NULL, NULL);
	session_note_turns(parts->session, parts->session->profile);
	flush(rotation, end);

	bool written = open_window_close(rotation->window, end, &error);

	count_window(figures, open_window_counts(rotation->window), written);
	g_clear_pointer(&rotation->window, open_window_destroy);
	if (!written && !rotation->failing)
		agent_log("%s. Sampling goes on, and the ticks that are not saved are counted",
			  error->message);
	else if (written && rotation->failing)
		agent_log("writing windows again");
	if (!written || figures->recovery.waiting)
		windows_recover(parts->folder, parts->spool, &figures->recovery);
	rotation->failing = !written;
	spool_maintain(parts->spool);
	if (written)
		rotation->last_saved_end = end;
	/* This follows the clock, or a time from before a step back would keep the alert quiet. */
	if (rotation->last_saved_end)
		figures->last_end_ns = rotation->last_saved_end + rotation->clock.offset;
	figures->helper_cpu_ns = symbolizer_helper_cpu_ns(parts->session->symbolizer);
	parts->report(parts->context, figures);
}

/* Between windows, lets go of every row but those of the samples from @next on. */
static void shed_rows(struct rotation *rotation, size_t next)
{
	struct session *session = rotation->parts.session;

	if (profile_rough_bytes(session->profile) > MOST_LIVE_BYTES) {
		struct profile *fresh = profile_extract(
			session->profile, &g_array_index(rotation->samples, struct profile_sample, next),
			rotation->samples->len - next);

		profile_builder_move(rotation->profile_builder, fresh);
		profile_destroy(session->profile);
		session->profile = fresh;
	}
	malloc_trim(0);
}

/* Moves on to the window that holds @time. */
static void turn_to(struct rotation *rotation, uint64_t time, size_t next_sample)
{
	while (time >= rotation->end) {
		close_window(rotation, rotation->end);
		shed_rows(rotation, next_sample);
		begin_window(rotation, rotation->end);
	}
}

struct rotation *rotation_create(struct rotation_parts parts)
{
	struct rotation *rotation = g_new0(struct rotation, 1);
	struct session *session = parts.session;

	rotation->parts = parts;
	window_clock_init(&rotation->clock, parts.window_ns);
	rotation->agent = (uint64_t)g_random_int() << 32 | g_random_int();
	rotation->profile_builder =
		profile_builder_create(session->profile, session->symbolizer, session->event, 0);
	rotation->samples = g_array_sized_new(FALSE, FALSE, sizeof(struct profile_sample), 1);
	rotation->cpus = profile_run(session->profile, session->run)->cpus;
	windows_recover(parts.folder, parts.spool, &rotation->figures.recovery);
	spool_maintain(parts.spool);
	parts.report(parts.context, &rotation->figures);
	rotation->horizon = monotonic_ns();
	begin_window(rotation, rotation->horizon);
	return rotation;
}

void rotation_destroy(struct rotation *rotation)
{
	g_clear_pointer(&rotation->window, open_window_destroy);
	g_array_unref(rotation->samples);
	profile_builder_destroy(rotation->profile_builder);
	window_clock_deinit(&rotation->clock);
	g_free(rotation);
}

void rotation_add(struct rotation *rotation, const struct batch *batch)
{
	rotation->horizon = batch->horizon;
	rotation->cpus = batch->cpus;
	memcpy(rotation->figures.counters, batch->counters, sizeof(batch->counters));
	g_array_set_size(rotation->samples, 0);
	profile_builder_add(rotation->profile_builder, batch, rotation->samples);
	symbolizer_poll(rotation->parts.session->symbolizer);
	for (size_t i = 0; i < rotation->samples->len; i++) {
		struct profile_sample *sample = &g_array_index(rotation->samples, struct profile_sample, i);

		turn_to(rotation, sample->time_ns, i);
		/* A tick that was being written during the last drain may be a few microseconds late. */
		sample->time_ns -= MIN(sample->time_ns, rotation->start);
		open_window_add(rotation->window, *sample);
	}
	turn_to(rotation, batch->horizon, rotation->samples->len);
	if (batch->horizon - rotation->flushed_at >= FLUSH_INTERVAL_NS)
		flush(rotation, batch->horizon);
}

bool rotation_finish(struct rotation *rotation)
{
	profile_builder_finish(rotation->profile_builder);
	close_window(rotation, rotation->horizon + 1);
	return !rotation->failing;
}
