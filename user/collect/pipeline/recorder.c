#include "collect/pipeline/recorder.h"

#include "base/clock.h"
#include "collect/pipeline/code_store.h"
#include "collect/pipeline/profile_builder.h"
#include "profile/format/writer.h"

#define FLUSH_INTERVAL_NS (4 * NS_PER_SECOND)
#define FIRST_FLUSH_NS NS_PER_SECOND
#define POLL_INTERVAL_NS (50 * NS_PER_MS)

struct recorder {
	struct recorder_parts parts;
	struct recording_writer *writer;
	struct transcriber *transcriber;
	struct code_keeper *keeper;
	GArray *samples;
	struct relay *relay;
	uint64_t flushed_at;
	uint64_t polled_at;
};

static profile_id run_of(const struct recorder *recorder)
{
	return profile_event(recorder->parts.profile, recorder->parts.event)->run;
}

static bool store(void *context, const struct batch *batch, GError **error)
{
	struct recorder *recorder = context;

	g_array_set_size(recorder->samples, 0);
	transcriber_add(recorder->transcriber, batch, recorder->samples);
	code_keeper_add(recorder->keeper, batch, recorder->samples);
	profile_update_run(recorder->parts.profile, run_of(recorder), batch->horizon - recorder->parts.start,
			   batch->counters);

	for (size_t i = 0; i < recorder->samples->len; i++) {
		const struct profile_sample *sample =
			&g_array_index(recorder->samples, struct profile_sample, i);

		tally_add(recorder->parts.tally, sample);
		if (!recording_writer_add(recorder->writer, sample, error))
			return false;
	}
	if (batch->horizon - recorder->polled_at >= POLL_INTERVAL_NS) {
		recorder->polled_at = batch->horizon;
		namer_poll(recorder->parts.namer);
	}
	if (batch->horizon - recorder->flushed_at < FLUSH_INTERVAL_NS)
		return true;
	recorder->flushed_at = batch->horizon;
	return recording_writer_flush(recorder->writer, error);
}

struct recorder *recorder_create(struct recorder_parts parts, GError **error)
{
	g_autoptr(Recorder) recorder = g_new0(struct recorder, 1);

	recorder->parts = parts;
	recorder->flushed_at = parts.start + FIRST_FLUSH_NS - FLUSH_INTERVAL_NS;
	recorder->samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	recorder->transcriber = transcriber_create(parts.profile, parts.namer, parts.event, parts.start);
	recorder->keeper = code_keeper_create(parts.profile, parts.namer);
	recorder->writer = recording_writer_create(parts.fd, parts.profile, error);
	if (!recorder->writer || !recording_writer_flush(recorder->writer, error))
		return NULL;
	recorder->relay = relay_create("sysprof-writer", store, recorder, error);
	return recorder->relay ? g_steal_pointer(&recorder) : NULL;
}

void recorder_join(struct recorder *recorder)
{
	relay_join(recorder->relay, NULL);
}

void recorder_destroy(struct recorder *recorder)
{
	g_clear_pointer(&recorder->relay, relay_destroy);
	g_clear_pointer(&recorder->writer, recording_writer_destroy);
	code_keeper_destroy(recorder->keeper);
	transcriber_destroy(recorder->transcriber);
	g_array_unref(recorder->samples);
	g_free(recorder);
}

struct relay *recorder_relay(const struct recorder *recorder)
{
	return recorder->relay;
}

bool recorder_finish(struct recorder *recorder, uint64_t deadline, namer_progress *progress, void *context,
		     GError **error)
{
	if (!relay_join(recorder->relay, error))
		return false;
	code_keeper_finish(recorder->keeper);
	transcriber_finish(recorder->transcriber);
	namer_finish(recorder->parts.namer, deadline, progress, context);

	struct profile_run run = *profile_run(recorder->parts.profile, run_of(recorder));

	run.counters[COUNTER_OWN_CPU_NS] =
		relay_cpu_ns(recorder->relay) + namer_helper_cpu_ns(recorder->parts.namer);
	profile_update_run(recorder->parts.profile, run_of(recorder), run.duration_ns, run.counters);
	return recording_writer_finish(recorder->writer, error);
}

uint64_t recorder_bytes(const struct recorder *recorder)
{
	return recording_writer_bytes(recorder->writer);
}
