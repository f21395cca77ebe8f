/*
 * Sorts samples into the Firefox Profiler's tracks. A track is one thread, whatever names it had, with its
 * samples in time order. The profiler puts each sample at one instant, so a long wait is cut into its ticks.
 */
#pragma once

#include "read/query/query.h"

struct track {
	profile_id thread; /* its latest row */
	/* These count the earlier processes with the same PID, and threads with the same TID. */
	uint32_t pid_repeat;
	uint32_t tid_repeat;
	GArray *samples; /* of struct profile_sample, with times since the tracks' origin */
};

typedef struct tracks {
	GArray *each;   /* of struct track, in the order of their first samples in the input */
	bool has_times; /* or else every time is 0 */
	/* The origin is a whole millisecond since the Unix epoch, or 0 if the date is unknown. */
	uint64_t origin_ns;
	struct span span;       /* since the origin. Every sample is before its end */
	uint64_t ticks_a_piece; /* the most that a piece of a wait has */
} Tracks;

/* Takes the samples of the result's first event. */
struct tracks tracks_create(const struct query_result *result);
void tracks_clear(struct tracks *tracks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tracks, tracks_clear)
