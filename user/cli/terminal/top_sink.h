/*
 * The sink of `top`: keeps the recent samples, and makes a snapshot of them at each refresh. The thread that
 * draws takes the snapshots when it is ready, so a slow terminal holds up nothing.
 *
 * After each refresh the samples decay. Ticks are dropped for that, and not scaled, so what is left is always
 * a set of real samples, which every view and a recording can take as they are.
 */
#pragma once

#include "cli/terminal/snapshot.h"
#include "collect/pipeline/pipeline.h"

struct top_sink;

/* Becomes the sink of @pipeline. It adds to @news_fd, an eventfd of the caller's, for each snapshot. */
struct top_sink *top_sink_create(struct pipeline *pipeline, uint64_t interval_ns, int news_fd);
void top_sink_destroy(struct top_sink *sink);

/* The time of the first refresh after @now, on the monotonic clock. Any thread may ask. */
uint64_t top_sink_next_refresh(const struct top_sink *sink, uint64_t now);

/* Returns the latest snapshot, or NULL. One that is not taken in time is replaced. Any thread may call it. */
struct snapshot *top_sink_take_snapshot(struct top_sink *sink);

/* Waits for every batch, and a moment for source lines. Returns a last snapshot. */
struct snapshot *top_sink_finish(struct top_sink *sink);

/* Drops an eighth of each function's ticks from @samples, to within one tick and without bias. */
void decay_samples(GArray *samples, const struct profile *profile, GRand *random);

/* A count that only grows, seen through the same decay. It starts as zeros. */
struct decaying {
	uint64_t last;
	double value;
};

/* Takes the count as it is now, and returns what is left of it. Call it once for each refresh. */
uint64_t decaying_update(struct decaying *decaying, uint64_t count);
