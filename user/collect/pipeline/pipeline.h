/*
 * Turns batches of ticks into samples, and hands those to a sink. It works on a thread of its own, the writer
 * thread, so that neither a large binary nor a slow disk holds up the capture.
 *
 * The live profile has the rows that the samples refer to. Its tables only grow, so a sink that runs for long
 * must compact it: replace it with a profile that has only the rows that are still needed. The symbolizer
 * outlasts that, and so no file's symbols are read again.
 *
 * A sink is where samples end up: a file, the agent's windows, or top's screen.
 */
#pragma once

#include "collect/capture/batch.h"
#include "collect/source/event.h"

/* The id of the live profile's one run. The ids of its events start at 1, in the order of the event set. */
#define LIVE_RUN 1

/* Which functions have their machine code copied into the live profile. */
enum kept_code {
	KEEP_NO_CODE,
	KEEP_CODE_HOT_OVERALL,
	KEEP_CODE_HOT_RECENTLY,
};

struct sink {
	/*
	 * Called on the writer thread for each batch, until it fails. @samples, of struct profile_sample, are
	 * the batch's ticks, and may be changed. The live run has the duration and counters up to the batch's
	 * end.
	 */
	bool (*take)(void *context, const struct batch *batch, GArray *samples, GError **error);
	void *context;
	const char *thread_name;
	enum kept_code kept_code;
};

struct pipeline {
	/* These two are the writer thread's from pipeline_start() until pipeline_join(). */
	struct profile *profile;
	struct symbolizer *symbolizer;
	/* These two must be set before pipeline_start(), and the run and its events added to the profile. */
	struct sink sink;
	uint64_t start; /* of the run, on the monotonic clock. The times of samples count from here */
	/* By event: the part of the time for which it had no hardware counter. Atomic. */
	int percent_uncounted[MAX_EVENTS];

	/* The rest is private. These are the writer thread's. */
	struct locator *locator;
	struct profile_builder *builder;
	struct code_store *code_store; /* or NULL */
	uint64_t code_store_since, polled_at;
	/* These are the submitting thread's. */
	GThread *thread;
	uint64_t dropped_ticks, cpu_before_ns;
	/* Both threads use these. Queueing the pipeline itself, in place of a batch, ends the thread. */
	GAsyncQueue *queue;
	gsize queued_bytes;
	uint64_t settle_at;
	GError *failure;
};

/* @io is for the writer thread, and must outlive the pipeline. */
struct pipeline *pipeline_create(struct io_context *io);
/* The sink must last until this call, or until pipeline_join(). */
void pipeline_destroy(struct pipeline *pipeline);

bool pipeline_start(struct pipeline *pipeline, GError **error);

/* Takes @batch, and never blocks. Returns false once the sink has failed. */
bool pipeline_submit(struct pipeline *pipeline, struct batch *batch);

/*
 * For a sink that needs all ticks up to @time, even those of waits that have not ended by then. It has them
 * with the first batch whose batch_settled() reaches @time. Only its latest request counts.
 */
void pipeline_ask_to_settle(struct pipeline *pipeline, uint64_t time);

/* For the submitting thread. UINT64_MAX if the sink has never asked. */
uint64_t pipeline_settle_at(const struct pipeline *pipeline);

/* Waits until the sink has had every batch, and passes on its failure. It may be called again. */
bool pipeline_join(struct pipeline *pipeline, GError **error);

/*
 * Joins, and then adds the code and the names that were left until the end. Source lines may still be
 * missing: symbolizer_finish() waits for them.
 */
bool pipeline_finish(struct pipeline *pipeline, GError **error);

/*
 * For a sink, within take(). If the live profile has grown far beyond @needed_bytes, this replaces it with an
 * extract for @samples, and gives them their new ids. All other ids but those of the run and its events are
 * then void.
 */
void pipeline_compact(struct pipeline *pipeline, struct profile_sample *samples, size_t count,
		      size_t needed_bytes);

/* Adds to @profile, the live one or an extract, a note on each event that had to share a hardware counter. */
void pipeline_note_multiplexing(const struct pipeline *pipeline, struct profile *profile);

/* The CPU time that the whole process has used since pipeline_start(). */
uint64_t pipeline_cpu_ns(const struct pipeline *pipeline);
