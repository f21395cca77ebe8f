/*
 * One stretch of sampling: a capture, and the pipeline that takes its batches. The thread that calls
 * session_step() is the capture thread.
 */
#pragma once

#include "collect/capture/capture.h"
#include "collect/pipeline/pipeline.h"

struct session {
	struct capture *capture;
	struct pipeline *pipeline;
	struct io_context *capture_io;
	struct io_context *writer_io;
	/* The counts so far, for showing progress. */
	uint64_t ticks;
	uint64_t lost;
};

/*
 * Call it before any thread starts. The run's time counts from here, so give the pipeline a sink and call
 * session_start() at once. @labels may be NULL, and so may @host, which stands in for the machine's name.
 */
struct session *session_create(const struct capture_options *options, const char *labels, const char *host,
			       GError **error);
void session_destroy(struct session *session);

/* Begins to sample. The calling thread gets the priority that the capture thread needs. */
bool session_start(struct session *session, GError **error);

/* Waits as capture_wait() does, and submits what has gathered. Returns false if the sink has failed. */
bool session_step(struct session *session, uint64_t deadline, int fd);

/* Stops sampling, and submits the last ticks. */
void session_stop(struct session *session);

/* Hardware events take turns if counters are few. This measures that, for pipeline_note_multiplexing(). */
void session_measure_multiplexing(struct session *session);
