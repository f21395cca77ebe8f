/*
 * Copies recordings into one profile, a file at a time, so that only one file need be in memory. What the
 * files share is stored once: names, stacks, and the processes and threads that span several of them. Stacks
 * and tasks are copied only when a sample asks for them. The survey is a profile that has just the runs of
 * all the files.
 *
 * A host that builds software starts millions of processes a week, and most views show only their names. So
 * past a limit, further processes of a common name share a pool: one row that counts them.
 */
#pragma once

#include "profile/profile.h"

struct combiner_options {
	/* The result will be written to a file. So nothing is guessed, and each note keeps its run. */
	bool is_lossless;
	/* Or else there is no machine code, and stacks that differ only in offsets and lines are one. */
	bool keeps_addresses;
	/* Or else the threads of a process in one cgroup are one row, with no id or name. */
	bool keeps_threads;
	/* Native callers are dropped, so a stack is its innermost frame under those of any runtime. */
	bool drops_callers;
	bool may_pool;
	const char *event; /* NULL, or the name of the only event to copy */
};

typedef struct combiner Combiner;

/* Both profiles must outlive the combiner. */
struct combiner *combiner_create(struct profile *combined, const struct profile *survey,
				 struct combiner_options options);
void combiner_destroy(struct combiner *combiner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Combiner, combiner_destroy)

/* Whether the files should come in order of time. */
bool combiner_needs_order(const struct combiner *combiner);

/* Starts pooling before the limit is reached, if it is allowed at all. */
void combiner_start_pooling(struct combiner *combiner);
/* Whether any process or thread that has ticks is in a pool. */
bool combiner_has_pooled(const struct combiner *combiner);

/* One recording's tables. The arrays are indexed by its run ids. */
struct combiner_file {
	const struct profile *profile;
	const profile_id *surveyed_runs; /* the ids in the survey */
	const bool *counts;              /* false where another file has the copy of the run that counts */
};

/* Adds the runs that count and their events. @file must last until combiner_end(), which adds its notes. */
void combiner_begin(struct combiner *combiner, struct combiner_file file);
void combiner_end(struct combiner *combiner);

/* In between, these take an id of the file and return the combined profile's. */
profile_id combiner_run(struct combiner *combiner, profile_id run);
profile_id combiner_event(struct combiner *combiner, profile_id event);
profile_id combiner_stack(struct combiner *combiner, profile_id stack);
profile_id combiner_thread(struct combiner *combiner, profile_id thread);
/* A thread that stands for all with this one's name and process name, for sums that tell no more apart. */
profile_id combiner_thread_names(struct combiner *combiner, profile_id thread);
/* Its thread is as combiner_thread() gives it if threads are kept, and otherwise has only the names. */
profile_id combiner_waker(struct combiner *combiner, profile_id waker);
