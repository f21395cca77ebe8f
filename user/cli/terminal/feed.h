/*
 * Makes a snapshot of a session at each refresh. One thread drains and another names, so neither a slow
 * terminal nor a large file holds up the capture.
 */
#pragma once

#include "cli/terminal/snapshot.h"
#include "collect/pipeline/session.h"

struct feed;

/* Begins to sample. @session is the feed's to use until it is destroyed. */
struct feed *feed_create(struct session *session, uint64_t interval_ns, GError **error);
void feed_destroy(struct feed *feed);

/* Readable while a snapshot waits. */
int feed_fd(const struct feed *feed);

/* The latest snapshot, or NULL. One that is not taken in time is replaced. */
struct snapshot *feed_take(struct feed *feed);

/* Stops sampling, and returns a last snapshot with every tick up to now. */
struct snapshot *feed_finish(struct feed *feed);
