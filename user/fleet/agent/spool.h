/*
 * The closed windows of a folder: their retention, and how far each has come towards each backend. A window
 * is due to a backend until delivered/BACKEND or refused/BACKEND holds a file of its name. Any thread.
 */
#pragma once

#include "fleet/agent/retention.h"

struct spool_options {
	uint64_t max_bytes;
	uint64_t max_age_ns;
	bool feeds[BACKEND_KINDS];
};

struct spool_figures {
	uint64_t windows;
	uint64_t bytes;
	uint64_t deleted[DELETION_CAUSES]; /* since the agent started */
	struct backend_figures {
		bool is_fed;
		uint64_t backlog;
		uint64_t oldest_end_ns; /* in the backlog; or 0 */
		uint64_t set_aside;     /* refused, and still in the folder */
		/* Since the agent started. */
		uint64_t delivered, refused, dropped, failures;
	} backends[BACKEND_KINDS];
};

struct spool;

/* Takes stock of @folder, which must outlive it. */
struct spool *spool_create(const struct folder *folder, struct spool_options options, GError **error);
void spool_destroy(struct spool *spool);

/*
 * If the folder has been removed or replaced, moves on to the one at its path, which it makes if need be.
 * Nothing should be written after a failure.
 */
bool spool_follow_folder(struct spool *spool, GError **error);

/*
 * Whether only a restart can bring the folder back: it is gone, and its place is read-only, as in a service's
 * sandbox.
 */
bool spool_needs_restart(struct spool *spool);

/* Takes in a window that has just got its name, and that ended at @ended_at on the monotonic clock. */
void spool_add(struct spool *spool, const char *name, uint64_t ended_at);
bool spool_has_start(struct spool *spool, uint64_t start_ns);

/* Deletes windows until the rest are within the limits, beside @open_bytes that are not closed. */
void spool_retain(struct spool *spool, uint64_t open_bytes);

/* For a full disk: deletes about @wanted bytes of the windows that can be spared, and returns their size. */
uint64_t spool_make_room(struct spool *spool, uint64_t wanted);

/* Between windows: applies the limits, and saves what the next agent will need to know. */
void spool_maintain(struct spool *spool);

/*
 * The names of up to @most windows that are due: oldest first, but behind them those that have failed. On a
 * full disk it first makes room for what their delivery writes.
 */
GPtrArray *spool_due(struct spool *spool, enum backend_kind backend, size_t most);

/* @refusal is NULL for a window that was delivered. */
void spool_settle(struct spool *spool, enum backend_kind backend, const char *name, const char *refusal);
void spool_postpone(struct spool *spool, enum backend_kind backend, const char *name);

struct spool_figures spool_figures(struct spool *spool);
