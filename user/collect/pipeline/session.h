/* One recording, from loading the BPF program to the finished file. */
#pragma once

#include "collect/capture/capture.h"
#include "collect/pipeline/file_sink.h"

struct session {
	/* Read these only after session_finish(). */
	struct profile *profile;
	struct tally *tally;
	/* May be configured until session_start(). */
	struct symbolizer *symbolizer;
	struct capture *capture;
	/* Of the thread that takes the batches, and of the one that captures. */
	struct io_context *io;
	struct io_context *capture_io;
	struct recorder *recorder;
	struct batch_queue *batch_queue; /* not its own */
	profile_id run;
	profile_id event; /* the first */
	/* On the monotonic clock. */
	uint64_t start;
	/* To be set before session_finish(), if the target was a command that ended by itself. */
	bool command_finished;
	/* So far, for showing progress. */
	uint64_t ticks;
	uint64_t lost;
	/* Of each event's time, as last measured. Atomic. */
	int percent_uncounted[MAX_EVENTS];
};

/* Call it before any thread starts, and session_start() at once: the recording's time counts from here. */
struct session *session_create(const struct capture_options *options, GError **error);
void session_destroy(struct session *session);

/* Begins to sample, and to write to @fd, which stays the caller's. */
bool session_start(struct session *session, int fd, GError **error);

/* Begins to sample for @batch_queue, in place of a file. The calling thread gets the priority that a drain
 * needs.
 */
void session_start_into(struct session *session, struct batch_queue *batch_queue);

/* Waits as capture_wait() does, and hands on what has gathered. Returns false if the recording cannot go on.
 */
bool session_step(struct session *session, uint64_t deadline, int fd);

/* Takes the last ticks. */
void session_stop(struct session *session);

/*
 * Hardware events take turns if counters are few. The thread that drains measures that, and any may add the
 * notes on it to the session's profile, or to an extract of that.
 */
void session_measure_turns(struct session *session);
void session_note_turns(const struct session *session, struct profile *profile);

/* Then completes the file, as recorder_finish() does. */
bool session_finish(struct session *session, uint64_t deadline, symbolizer_progress *progress, void *context,
		    GError **error);
