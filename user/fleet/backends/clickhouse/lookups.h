/* What windows say of their threads, besides samples. */
#pragma once

#include "fleet/backends/clickhouse/selection.h"

/*
 * Adds the scope's tasks to @profile, and returns their ids, with threads for values. A process is one row
 * through all windows, and belongs to its host's first run.
 */
struct id_map *tasks_look_up(struct clickhouse *server, const struct scope *scope, struct profile *profile,
			     GError **error);

/* A host that changed its kernel has booted again, which the ids of tasks without tags do not show. */
bool hosts_change_kernel(const struct profile *profile);

/* The thread @id as it was under the kernel whose release has the hash @kernel. */
profile_id task_under_kernel(struct profile *profile, profile_id id, uint64_t kernel);

/* The ids of the scope's thread names, with strings for values. */
struct id_map *thread_names_look_up(struct clickhouse *server, const struct scope *scope,
				    struct profile *profile, GError **error);

/* Adds the scope's distinct notes. Those on a process go to the pooled one of its name. */
bool notes_look_up(struct clickhouse *server, const struct scope *scope, struct profile *profile,
		   GError **error);

/* The row for all the processes that have @name. */
profile_id pooled_process(struct profile *profile, profile_id name);
