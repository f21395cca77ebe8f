/*
 * Names a session's ticks and deals them into windows, each tick into the one that holds its time. Windows
 * end when the wall clock shows a multiple of their length. One thread at a time, and not the one that
 * drains.
 */
#pragma once

#include "collect/pipeline/session.h"
#include "fleet/agent/health.h"

/* What they point to must outlive the rotation, which has the session's profile and symbolizer to itself. */
struct rotation_parts {
	struct session *session;
	const struct folder *folder;
	struct spool *spool;
	uint64_t window_ns;
	/* Called at the start, and after each window. */
	void (*report)(void *context, const struct window_figures *figures);
	void *context;
};

struct rotation;

/* Recovers what an earlier agent left open, and opens the first window. */
struct rotation *rotation_create(struct rotation_parts parts);
void rotation_destroy(struct rotation *rotation);

void rotation_add(struct rotation *rotation, const struct batch *batch);

/* Closes the last window. Returns whether it was written. */
bool rotation_finish(struct rotation *rotation);
