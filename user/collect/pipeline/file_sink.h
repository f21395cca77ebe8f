/* Names, sums and writes batches on a thread of its own, so that nothing slow holds up the capture. */
#pragma once

#include "collect/pipeline/pipeline.h"
#include "profile/tally.h"
#include "symbols/symbolizer.h"

typedef struct recorder Recorder;

/* All of these stay the caller's, who must leave them alone until recorder_finish() has returned. */
struct recorder_parts {
	struct profile *profile;
	struct tally *tally;
	struct symbolizer *symbolizer;
	/* The first of the run's events, which have consecutive ids. */
	profile_id event;
	/* When its run began, on the monotonic clock. */
	uint64_t start;
	int fd;
};

struct recorder *recorder_create(struct recorder_parts parts, GError **error);
void recorder_destroy(struct recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_destroy)

/* Where batches go. It refuses them once writing has failed: recorder_finish() says why. */
struct batch_queue *recorder_batch_queue(const struct recorder *recorder);

/* Waits for every batch. The parts are then the caller's again. */
void recorder_join(struct recorder *recorder);

/* Waits for every batch, and for source lines until @deadline; then completes the file. */
bool recorder_finish(struct recorder *recorder, uint64_t deadline, symbolizer_progress *progress,
		     void *context, GError **error);

uint64_t recorder_bytes(const struct recorder *recorder);
