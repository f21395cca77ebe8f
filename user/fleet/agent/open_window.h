/*
 * The window that is being filled. It is a recording in memory, with only the rows of the live profile that
 * its samples use. Each flush copies its new bytes to a file in the folder. So a copy that fails can be made
 * again: after room has been made, after a passing error, or in a new folder. A failure is therefore reported
 * only when the window is closed.
 *
 * The file has a hidden name, which the commands that read pass over, until it is published under a window's
 * name. One thread at a time.
 */
#pragma once

#include "fleet/agent/spool.h"
#include "profile/profile.h"

#define OPEN_WINDOW_PREFIX ".open-"
/* The id of the one run, both in a window and in the live profile. */
#define WINDOW_RUN 1

/* The fields in which a window's run differs from the live profile's. */
struct window_run {
	uint64_t start_ns;
	uint64_t agent;
	uint32_t cpus;
};

struct open_window_counts {
	uint64_t ticks;
	uint64_t whole_stacks;
	uint64_t unsaved_ticks; /* of those, the ones that are not on the disk */
};

struct open_window;

/* What the pointers point to must outlive the window. */
struct open_window *open_window_create(const struct folder *folder, struct spool *spool,
				       const struct profile *live, struct window_run run);
/* What it has saved stays in the folder, if that is more than a header. */
void open_window_destroy(struct open_window *window);

/* @sample has the ids of the live profile, and a time that counts from the window's start. */
void open_window_add(struct open_window *window, struct profile_sample sample);

/* Makes the file readable up to here. */
void open_window_flush(struct open_window *window, uint64_t duration_ns,
		       const uint64_t counters[COUNTER_COUNT]);

/*
 * After the last flush: completes the file, and adds it to the spool as having ended at @ended_at on the
 * monotonic clock. After a failure, windows_recover() may close what was saved.
 */
bool open_window_close(struct open_window *window, uint64_t ended_at, GError **error);

uint64_t open_window_bytes(const struct open_window *window);
struct open_window_counts open_window_counts(const struct open_window *window);

/* Whether the folder has the hidden file of a window with this start. */
bool open_window_exists(const struct folder *folder, uint64_t start_ns);

/* Names a complete file for the run of @profile, and adds it to @spool. Sets errno on failure. */
bool open_window_publish(const struct folder *folder, struct spool *spool, const char *old_name,
			 const struct profile *profile, uint64_t ended_at);
