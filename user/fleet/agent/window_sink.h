/*
 * Names a session's ticks and deals them into windows, each tick into the one that holds its time. Windows
 * end when the wall clock shows a multiple of their length. One thread at a time, and not the one that
 * drains.
 */
#pragma once

#include "collect/pipeline/session.h"
#include "fleet/agent/health.h"

/* What they point to must outlive the sink, which has the session's profile and symbolizer to itself. */
struct window_sink_parts {
	struct session *session;
	const struct folder *folder;
	struct spool *spool;
	uint64_t window_ns;
	/* Called at the start, and after each window. */
	void (*report)(void *context, const struct window_figures *figures);
	void *context;
};

struct window_sink;

/* Recovers what an earlier agent left open, and opens the first window. */
struct window_sink *window_sink_create(struct window_sink_parts parts);
void window_sink_destroy(struct window_sink *sink);

void window_sink_add(struct window_sink *sink, const struct batch *batch);

/* Closes the last window. Returns whether it was written. */
bool window_sink_finish(struct window_sink *sink);
