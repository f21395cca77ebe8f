#include "cli/terminal/top_sink.h"

#include <math.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "profile/row_copier.h"

/* One tick in this many is dropped at each refresh. */
#define DECAY_PART 8
#define LINES_WAIT_NS (200 * NS_PER_MS)

struct top_sink {
	struct pipeline *pipeline;
	uint64_t interval_ns;
	int news_fd;
	struct snapshot *latest; /* atomic */
	/* The rest is the writer thread's. */
	uint64_t refresh_at;
	GArray *samples;
	GRand *random;
	struct decaying duration;
	struct decaying counters[COUNTER_COUNT];
};

void decay_samples(GArray *samples, const struct profile *profile, GRand *random)
{
	size_t events = profile_event_end(profile);
	/* By function and event: 1 + the ticks since the last dropped one, or 0 before its first tick. */
	g_autofree uint8_t *phases = g_new0(uint8_t, profile_function_end(profile) * events);
	size_t kept = 0;

	for (size_t i = 0; i < samples->len; i++) {
		struct profile_sample sample = g_array_index(samples, struct profile_sample, i);
		profile_id function =
			profile_location(profile, profile_stack(profile, sample.stack)->location)->function;
		uint8_t *phase = &phases[function * events + sample.event];
		uint64_t counted =
			sample.ticks + (*phase ? *phase - 1 : g_rand_int_range(random, 0, DECAY_PART));
		uint64_t dropped = counted / DECAY_PART;

		*phase = 1 + counted % DECAY_PART;
		if (dropped == sample.ticks)
			continue;
		sample.weight -= sample.weight / sample.ticks * dropped;
		sample.ticks -= dropped;
		g_array_index(samples, struct profile_sample, kept++) = sample;
	}
	g_array_set_size(samples, kept);
}

/* A thread that sleeps on gives a like sample at each refresh, and each would last for dozens more. */
static void join_open_waits(GArray *samples, const struct profile *profile)
{
	struct profile_sample *all = (struct profile_sample *)samples->data;
	/* By thread: its latest sample of an open wait, among those that are kept. */
	g_autofree struct profile_sample **latest =
		g_new0(struct profile_sample *, profile_thread_end(profile));
	size_t kept = 0;

	for (size_t i = 0; i < samples->len; i++) {
		struct profile_sample sample = all[i], *earlier = latest[sample.thread];
		bool is_open = profile_waker(profile, sample.waker)->kind == WAKER_NOT_YET;

		if (is_open && earlier && earlier->stack == sample.stack && earlier->state == sample.state) {
			sample.ticks += earlier->ticks;
			sample.weight += earlier->weight;
			*earlier = sample;
			continue;
		}
		if (is_open)
			latest[sample.thread] = &all[kept];
		all[kept++] = sample;
	}
	g_array_set_size(samples, kept);
}

uint64_t decaying_update(struct decaying *decaying, uint64_t count)
{
	decaying->value = decaying->value * (DECAY_PART - 1) / DECAY_PART + (double)(count - decaying->last);
	decaying->last = count;
	return llround(decaying->value);
}

static struct snapshot *refresh(struct top_sink *sink)
{
	struct pipeline *pipeline = sink->pipeline;
	struct profile_run run = *profile_run(pipeline->profile, LIVE_RUN);
	struct snapshot *snapshot = snapshot_create(pipeline->profile, sink->samples);

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		run.counters[i] = decaying_update(&sink->counters[i], run.counters[i]);
	profile_update_run(snapshot->profile, LIVE_RUN, decaying_update(&sink->duration, run.duration_ns),
			   run.counters);
	pipeline_note_multiplexing(pipeline, snapshot->profile);
	return snapshot;
}

/* Refreshes keep to their beat, and one that is missed is skipped. */
uint64_t top_sink_next_refresh(const struct top_sink *sink, uint64_t now)
{
	return now + sink->interval_ns - (now - sink->pipeline->start) % sink->interval_ns;
}

static bool take(void *context, const struct batch *batch, GArray *samples, GError **error G_GNUC_UNUSED)
{
	struct top_sink *sink = context;

	g_array_append_vals(sink->samples, samples->data, samples->len);
	if (batch_settled(batch) < sink->refresh_at)
		return true;
	sink->refresh_at = top_sink_next_refresh(sink, batch->horizon);
	pipeline_ask_to_settle(sink->pipeline, sink->refresh_at);
	join_open_waits(sink->samples, sink->pipeline->profile);

	struct snapshot *snapshot = refresh(sink);

	decay_samples(sink->samples, sink->pipeline->profile, sink->random);
	pipeline_compact(sink->pipeline, (struct profile_sample *)sink->samples->data, sink->samples->len,
			 profile_rough_bytes(snapshot->profile));

	g_autoptr(Snapshot) untaken = __atomic_exchange_n(&sink->latest, snapshot, __ATOMIC_ACQ_REL);

	eventfd_write(sink->news_fd, 1);
	return true;
}

struct top_sink *top_sink_create(struct pipeline *pipeline, uint64_t interval_ns, int news_fd)
{
	struct top_sink *sink = g_new(struct top_sink, 1);

	*sink = (struct top_sink){
		.pipeline = pipeline,
		.interval_ns = interval_ns,
		.news_fd = news_fd,
		.refresh_at = pipeline->start + interval_ns,
		.samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample)),
		.random = g_rand_new(),
	};
	pipeline_ask_to_settle(pipeline, sink->refresh_at);
	pipeline->sink = (struct sink){ take, sink, "sysprof-namer", KEEP_CODE_HOT_RECENTLY };
	return sink;
}

void top_sink_destroy(struct top_sink *sink)
{
	g_clear_pointer(&sink->latest, snapshot_destroy);
	g_array_unref(sink->samples);
	g_rand_free(sink->random);
	g_free(sink);
}

struct snapshot *top_sink_take_snapshot(struct top_sink *sink)
{
	eventfd_t count;

	eventfd_read(sink->news_fd, &count);
	return __atomic_exchange_n(&sink->latest, NULL, __ATOMIC_ACQ_REL);
}

struct snapshot *top_sink_finish(struct top_sink *sink)
{
	pipeline_finish(sink->pipeline, NULL);
	symbolizer_finish(sink->pipeline->symbolizer, monotonic_ns() + LINES_WAIT_NS, NULL, NULL);
	return refresh(sink);
}
