#include "collect/pipeline/file_sink.h"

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
	struct profile_builder *profile_builder;
	struct code_store *code_store;
	GArray *samples;
	struct batch_queue *batch_queue;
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
	profile_builder_add(recorder->profile_builder, batch, recorder->samples);
	code_store_add(recorder->code_store, batch, recorder->samples);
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
		symbolizer_poll(recorder->parts.symbolizer);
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
	recorder->profile_builder =
		profile_builder_create(parts.profile, parts.symbolizer, parts.event, parts.start);
	recorder->code_store = code_store_create(profile_builder_locator(recorder->profile_builder));
	recorder->writer = recording_writer_create(parts.fd, parts.profile, error);
	if (!recorder->writer || !recording_writer_flush(recorder->writer, error))
		return NULL;
	recorder->batch_queue = batch_queue_create("sysprof-writer", store, recorder, error);
	return recorder->batch_queue ? g_steal_pointer(&recorder) : NULL;
}

void recorder_join(struct recorder *recorder)
{
	batch_queue_join(recorder->batch_queue, NULL);
}

void recorder_destroy(struct recorder *recorder)
{
	g_clear_pointer(&recorder->batch_queue, batch_queue_destroy);
	g_clear_pointer(&recorder->writer, recording_writer_destroy);
	code_store_destroy(recorder->code_store);
	profile_builder_destroy(recorder->profile_builder);
	g_array_unref(recorder->samples);
	g_free(recorder);
}

struct batch_queue *recorder_batch_queue(const struct recorder *recorder)
{
	return recorder->batch_queue;
}

bool recorder_finish(struct recorder *recorder, uint64_t deadline, symbolizer_progress *progress,
		     void *context, GError **error)
{
	if (!batch_queue_join(recorder->batch_queue, error))
		return false;
	code_store_finish(recorder->code_store);
	profile_builder_finish(recorder->profile_builder);
	symbolizer_finish(recorder->parts.symbolizer, deadline, progress, context);

	struct profile_run run = *profile_run(recorder->parts.profile, run_of(recorder));

	run.counters[COUNTER_OWN_CPU_NS] = batch_queue_cpu_ns(recorder->batch_queue) +
					   symbolizer_helper_cpu_ns(recorder->parts.symbolizer);
	profile_update_run(recorder->parts.profile, run_of(recorder), run.duration_ns, run.counters);
	return recording_writer_finish(recorder->writer, error);
}

uint64_t recorder_bytes(const struct recorder *recorder)
{
	return recording_writer_bytes(recorder->writer);
}
