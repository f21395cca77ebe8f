/* What to sample. */
#pragma once

#include <glib.h>

#include "settings.h"

/* A task is a target if any of @pids, @tids and @names has it, or all are empty; @cgroup and @cpus narrow
 * that. */
struct target {
	GArray *pids; /* uint32_t, like @tids and @cpus */
	GArray *tids;
	GPtrArray *names;
	const char *cgroup;
	GArray *cpus;
	/* The one of @pids that is a command of ours, about to call exec; or 0. */
	uint32_t command_pid;
	/* The process that the user started. It is not taken for a descendant of @pids, nor are its children.
	 */
	uint32_t own_pid;
	/* Leaves out the descendants of @pids. */
	bool no_inherit;
};

void target_init(struct target *target);
void target_deinit(struct target *target);

bool target_selects_tasks(const struct target *target);

/* Sets the filter's part of @settings, or says which part of the target does not exist. */
bool target_configure(const struct target *target, struct settings *settings, GError **error);

/* In words, such as "pid 811 on CPU 0". */
char *target_describe(const struct target *target);

/* Tells when every process and thread that a target names has ended. Other targets never do. */
struct target_watch;

struct target_watch *target_watch_create(const struct target *target);
void target_watch_destroy(struct target_watch *watch);

bool target_watch_ended(struct target_watch *watch);
