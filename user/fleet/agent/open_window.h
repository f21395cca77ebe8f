/*
 * The window that is open, as a recording in memory, which each flush copies to the folder. A failure to
 * write is reported only when the window is closed, since a later flush may make up for it. One thread at a
 * time.
 */
#pragma once

#include "fleet/agent/spool.h"
#include "profile/profile.h"

struct open_window_counts {
	uint64_t ticks;
	uint64_t whole_stacks;
	uint64_t unsaved_ticks; /* of those, the ones that are not on the disk */
};

struct open_window;

/* @row is what @run of @live would be if it were the window's. The pointers must outlive the window. */
struct open_window *open_window_create(const struct folder *folder, struct spool *spool,
				       const struct profile *live, profile_id run, struct profile_run row);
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
