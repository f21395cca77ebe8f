#include "collect/pipeline/file_sink.h"

#include "base/clock.h"

#define FIRST_FLUSH_NS NS_PER_SECOND
#define FLUSH_INTERVAL_NS (4 * NS_PER_SECOND)

static bool take(void *context, const struct batch *batch, GArray *samples, GError **error)
{
	struct file_sink *sink = context;

	for (size_t i = 0; i < samples->len; i++) {
		const struct profile_sample *sample = &g_array_index(samples, struct profile_sample, i);

		tally_add(sink->tally, sample);
		if (!recording_writer_add(sink->writer, sample, error))
			return false;
	}
	if (batch->horizon < sink->flush_at)
		return true;
	sink->flush_at = batch->horizon + FLUSH_INTERVAL_NS;
	return recording_writer_flush(sink->writer, error);
}

struct file_sink *file_sink_create(struct pipeline *pipeline, int fd, GError **error)
{
	g_autoptr(RecordingWriter) writer = recording_writer_create(fd, pipeline->profile, error);

	if (!writer || !recording_writer_flush(writer, error))
		return NULL;

	struct file_sink *sink = g_new(struct file_sink, 1);

	*sink = (struct file_sink){ pipeline, tally_create(), g_steal_pointer(&writer),
				    pipeline->start + FIRST_FLUSH_NS, false };
	pipeline->sink = (struct sink){ take, sink, "sysprof-writer", KEEP_CODE_HOT_OVERALL };
	return sink;
}

void file_sink_destroy(struct file_sink *sink)
{
	recording_writer_destroy(sink->writer);
	tally_destroy(sink->tally);
	g_free(sink);
}

bool file_sink_finish(struct file_sink *sink, uint64_t deadline, symbolizer_progress *progress, void *context,
		      GError **error)
{
	struct pipeline *pipeline = sink->pipeline;

	pipeline_join(pipeline, NULL);
	pipeline_note_multiplexing(pipeline, pipeline->profile);
	if (!pipeline_finish(pipeline, error))
		return false;
	symbolizer_finish(pipeline->symbolizer, deadline, progress, context);

	struct profile_run run = *profile_run(pipeline->profile, LIVE_RUN);

	run.counters[COUNTER_FINISHED_COMMANDS] = sink->command_finished;
	run.counters[COUNTER_OWN_CPU_NS] =
		pipeline_cpu_ns(pipeline) +
		fork_server_cpu_ns(io_context_fork_server(symbolizer_io(pipeline->symbolizer)));
	profile_update_run(pipeline->profile, LIVE_RUN, run.duration_ns, run.counters);
	return recording_writer_finish(sink->writer, error);
}
