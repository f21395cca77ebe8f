/*
 * The agent's sink: puts each sample into the window that holds its time. A window ends when the wall clock
 * shows a multiple of the windows' length. Between two windows the sink tends the spool, and compacts the
 * live profile.
 *
 * A wait that spans several windows is split among them. A window stays open past its end until the waits
 * that were going on then have been counted.
 */
#pragma once

#include "collect/pipeline/pipeline.h"
#include "fleet/agent/health.h"

/* What these point to must outlive the sink. */
struct window_sink_parts {
	struct pipeline *pipeline;
	const struct folder *folder;
	struct spool *spool;
	uint64_t window_ns;
	/* Called at the start, and after each window. */
	void (*report)(void *context, const struct window_figures *figures);
	void *context;
};

/* Becomes the pipeline's sink. It recovers what an earlier agent left open, and opens the first window. */
struct window_sink *window_sink_create(struct window_sink_parts parts);
void window_sink_destroy(struct window_sink *sink);

/* Waits for every batch, and closes the last window. Returns whether that was written. */
bool window_sink_finish(struct window_sink *sink);
