/*
 * The recent ticks of a session, named, and thinned at each refresh. A profile's tables only grow, so when
 * most of it is no longer needed, it and the session's symbolizer move to a new one. One thread at a time.
 */
#pragma once

#include "cli/terminal/snapshot.h"
#include "collect/pipeline/session.h"

struct window;

/* It uses the session's symbolizer, and replaces its profile from time to time. */
struct window *window_create(struct session *session);
void window_destroy(struct window *window);

void window_add(struct window *window, const struct batch *batch);

/* After the last batch: waits a moment for the names that are still to come. */
void window_finish(struct window *window);

struct snapshot *window_refresh(struct window *window);
