/*
 * How each thread spent its time: what the first screen of a wall-clock profile shows.
 *
 * A group is one thread, or a pool of several with like names. An activity is one way in which a group spent
 * time: running, runnable, or in one kind of wait at one place. Idle threads are in groups of their own, so
 * one stuck thread stands out from its pool.
 */
#pragma once

#include "read/analysis/wall/wait_index.h"

struct thread_group {
	struct thread_set threads;
	struct cost cost;
	bool is_idle;
	GPtrArray *activities; /* heaviest first */
};

/* A part of an activity's time: a waker's group, or for one that is not blocked, a function's symbol. */
struct share {
	uint32_t number;
	uint64_t weight;
};

#define MOST_SHARES 3

struct activity {
	struct thread_group *group;
	struct wait wait; /* it has no place unless it is blocked */
	struct thread_set threads;
	struct cost cost;
	struct share shares[MOST_SHARES]; /* the heaviest, in order */
	struct thread_set wakers;         /* the threads of the first share that ended these waits */
	bool is_dormant;                  /* it is likely to be a daemon's rest */
	double interest;                  /* how likely it is to be what the reader is looking for */
};

typedef struct thread_times {
	const struct profile *profile;
	struct wait_index *index;
	uint64_t longest_life; /* of any thread */
	GPtrArray *groups;     /* heaviest first */
	GPtrArray *activities; /* of all groups, the most interesting first */
} ThreadTimes;

/* @profile must outlive the result. */
struct thread_times *thread_times_create(const struct profile *profile, const struct tally *tally,
					 struct naming naming);
void thread_times_destroy(struct thread_times *times);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ThreadTimes, thread_times_destroy)

/* The most interesting activity that holds up a thread, or NULL if none does so for long. */
const struct activity *thread_times_chief_wait(const struct thread_times *times);

/* The name of the function in which that wait is, to be freed; or NULL. It is not yet escaped. */
char *chief_wait_function(const struct profile *profile, const struct tally *tally, struct naming naming);
