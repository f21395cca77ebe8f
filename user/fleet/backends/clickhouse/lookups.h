/*
 * The SQL that fetches what a scope's windows hold: their tasks, their notes, the sums of their samples, and
 * the stacks that those sums refer to. The store knows tasks and stacks by 64-bit ids of their content. These
 * functions add the rows to a profile, and return maps from the store's ids to the profile's.
 */
#pragma once

#include "fleet/backends/clickhouse/selection.h"
#include "fleet/backends/clickhouse/stack_rows.h"

/*
 * Adds the scope's tasks to @profile, and returns their ids, with threads for values. A process is one row
 * through all windows, and belongs to its host's first run.
 */
struct id_map *tasks_look_up(struct clickhouse *server, const struct scope *scope, struct profile *profile,
			     GError **error);

/*
 * A thread may change its user and keep its id. This makes of @tasks the map for a scope that is by user,
 * with an id and a thread for each task and user. It adds the ticks whose user is unknown to *@unknown.
 */
struct id_map *tasks_split_by_user(struct clickhouse *server, const struct scope *scope,
				   const struct id_map *tasks, struct profile *profile, uint64_t *unknown,
				   GError **error);

/* Whether a host has runs under two kernels. It has then rebooted, which untagged task ids do not show. */
bool hosts_change_kernel(const struct profile *profile);

/* The thread @id as it was under the kernel whose release has the hash @kernel. */
profile_id task_under_kernel(struct profile *profile, profile_id id, uint64_t kernel);

/* The ids of the scope's thread names, with strings for values. */
struct id_map *thread_names_look_up(struct clickhouse *server, const struct scope *scope,
				    struct profile *profile, GError **error);

/* Adds the scope's distinct notes. A note on a process goes to the pool of that name. */
bool notes_look_up(struct clickhouse *server, const struct scope *scope, struct profile *profile,
		   GError **error);

/* Returns the pool that stands for all the processes that are called @name. */
profile_id pooled_process(struct profile *profile, profile_id name);

struct store_sum {
	uint64_t id;     /* of the stack or the task; 0 for all that a filter leaves out */
	uint64_t detail; /* the id of a thread's name, or TASK_SUM_ bits */
	uint64_t ticks;
	uint64_t weight;
	uint32_t slice; /* only from sum_by_time() */
};

#define TASK_SUM_TRUNCATED 1
#define TASK_SUM_UNNAMED 2
/* A hash of what enum task_split chose, or 0. */
#define TASK_SUM_SPLIT (~UINT64_C(3))

/* What else tells the sums of one task apart. */
enum task_split {
	SPLIT_BY_NOTHING,
	SPLIT_BY_KERNEL,
	SPLIT_BY_LABELS,
};

/* The TASK_SUM_SPLIT bits of the sums by labels that come from windows with the labels of @run. */
uint64_t labels_hash(const struct profile *profile, profile_id run);

/*
 * These have the database add up the samples. They return arrays of struct store_sum, whose ticks have been
 * checked against the scope's. @tasks are those that pass the filters, or NULL for all.
 */
GArray *sum_by_stack(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		     bool by_thread_name, GError **error);

struct time_grouping {
	const char *slice; /* an SQL expression on a window's columns */
	unsigned int
		classes; /* if not 0, the sums are by this many classes of stacks, whose ids count from 1 */
	bool by_thread_name;
	const struct id_map *tasks;
	const struct id_map *left_out; /* stacks */
};

GArray *sum_by_time(struct clickhouse *server, const struct scope *scope, struct time_grouping by,
		    GError **error);

/* Sets of stacks. */
struct stack_classes {
	struct id_map *left_out;
	struct id_map *truncated;
	struct id_map *unnamed;
};

GArray *sum_by_task(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		    const struct stack_classes *classes, enum task_split split, GError **error);

/*
 * Returns a struct stored_stack for each of @ids, whose value becomes its index, from 1. Fails with
 * STORE_CHANGED if the scope's days lack one.
 */
GArray *stacks_look_up(struct clickhouse *server, const struct scope *scope, struct id_map *ids,
		       struct profile *profile, GError **error);
