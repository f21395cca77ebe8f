/* The sink of `record`: writes every sample to one recording, and sums them for the tables at the end. */
#pragma once

#include "collect/pipeline/pipeline.h"
#include "profile/format/writer.h"
#include "profile/tally.h"

/* The tally and the writer may be read after file_sink_finish(). */
struct file_sink {
	struct pipeline *pipeline;
	struct tally *tally;
	struct recording_writer *writer;
	uint64_t flush_at;
	/* Set this before file_sink_finish() if the target was a command that ended by itself. */
	bool command_finished;
};

/* Becomes the sink of @pipeline, and begins the recording. @fd stays the caller's. */
struct file_sink *file_sink_create(struct pipeline *pipeline, int fd, GError **error);
void file_sink_destroy(struct file_sink *sink);

/* Waits for every batch, and for source lines until @deadline. Then it completes the file. */
bool file_sink_finish(struct file_sink *sink, uint64_t deadline, symbolizer_progress *progress, void *context,
		      GError **error);
