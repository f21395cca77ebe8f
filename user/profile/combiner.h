/*
 * Copies recordings into one profile, a file at a time, so that only one file need be in memory. What the
 * files share is stored once: names, stacks, and the processes and threads that span several of them. Stacks
 * and tasks are copied only when a sample asks for them.
 */
#pragma once

#include "profile/process_matcher.h"
#include "profile/task_rows.h"

struct combiner_options {
	/* The result will be written to a file. So nothing is guessed, and each note keeps its run. */
	bool is_lossless;
	/* Without it there is no machine code, and stacks that differ only in offsets and line numbers are
	 * one. */
	bool keeps_addresses;
	struct task_options tasks;
};

typedef struct combiner Combiner;

/* @survey has the runs of all the files. Both profiles must outlive the combiner. */
struct combiner *combiner_create(struct profile *combined, const struct profile *survey,
				 struct combiner_options options);
void combiner_destroy(struct combiner *combiner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Combiner, combiner_destroy)

/* Whether the files should come in order of time. */
bool combiner_needs_order(const struct combiner *combiner);
struct task_rows *combiner_tasks(struct combiner *combiner);

/* One recording's tables. By its run ids, it has the survey's id, and whether this is the copy that counts.
 */
struct combiner_file {
	const struct profile *profile;
	const profile_id *surveyed_runs;
	const bool *counts;
};

/* Adds the runs that count and their events. @file must last until combiner_end(), which adds its notes. */
void combiner_begin(struct combiner *combiner, struct combiner_file file);
void combiner_end(struct combiner *combiner);

/* In between, these take an id of the file and return the combined profile's. */
profile_id combiner_run(struct combiner *combiner, profile_id run);
profile_id combiner_event(struct combiner *combiner, profile_id event);
profile_id combiner_stack(struct combiner *combiner, profile_id stack);
profile_id combiner_thread(struct combiner *combiner, profile_id thread);
/* As task_rows_by_names(). */
profile_id combiner_thread_names(struct combiner *combiner, profile_id thread);
