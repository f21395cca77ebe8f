/*
 * Has the database add up a scope's samples. Each query groups by one 64-bit key, which costs a fifth of what
 * two would, and is checked against the scope's ticks.
 */
#pragma once

#include "fleet/backends/clickhouse/selection.h"

struct store_sum {
	uint64_t id;     /* of the stack or the task; 0 for all that a filter leaves out */
	uint64_t detail; /* the id of a thread's name, or TASK_SUM_ bits */
	uint64_t ticks;
	uint64_t weight;
};

#define TASK_SUM_TRUNCATED 1
#define TASK_SUM_UNNAMED 2
/* A hash of the kernel's release, if that was asked for. */
#define TASK_SUM_KERNEL (~UINT64_C(3))

/* These return arrays of struct store_sum. @tasks are those that pass the filters, or NULL for all. */
GArray *sum_by_stack(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		     bool by_thread_name, GError **error);

/* Sets of stacks. */
struct stack_classes {
	struct id_map *left_out;
	struct id_map *truncated;
	struct id_map *unnamed;
};

GArray *sum_by_task(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		    const struct stack_classes *classes, bool by_kernel, GError **error);
