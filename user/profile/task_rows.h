/*
 * Gives the processes and threads of many recordings their rows in one profile: one row each, however many
 * runs they span.
 *
 * A host that builds software starts millions of processes a week, and most views show only their names. So
 * past a limit, further processes of a common name share a pool: one row that counts them.
 */
#pragma once

#include "profile/profile.h"

struct task_options {
	bool keeps_threads; /* or else the threads of a process in one cgroup are one row, with no id or name
			     */
	bool may_pool;
};

/* A process of one recording. Its ids are already those of the combined profile. */
struct keyed_process {
	uint64_t key; /* the same for all its rows, whatever their names */
	struct profile_process row;
};

struct task_rows;

/* @profile must outlive it. */
struct task_rows *task_rows_create(struct profile *profile, struct task_options options);
void task_rows_destroy(struct task_rows *tasks);

/* For a thread that has ticks. The process in @thread is ignored. */
profile_id task_rows_add_thread(struct task_rows *tasks, const struct keyed_process *process,
				struct profile_thread thread);

/* The row that a note on @process belongs to, or 0 if it has had no ticks and there is no room for it. */
profile_id task_rows_for_note(struct task_rows *tasks, const struct keyed_process *process);

/* A thread that stands for all that have these two names, for sums that need tell no more apart. */
profile_id task_rows_by_names(struct task_rows *tasks, const struct profile_process *process,
			      profile_id thread_name);

/* Starts pooling before the limit is reached, if it is allowed at all. */
void task_rows_start_pooling(struct task_rows *tasks);

/* Whether any process or thread that has ticks is in a pool. */
bool task_rows_have_pooled(const struct task_rows *tasks);
