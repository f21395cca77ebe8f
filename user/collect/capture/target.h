/* What to sample. */
#pragma once

#include <glib.h>

#include "settings.h"

/* A task is a target if @pids, @tids or @names has it, or all three are empty. The next four narrow that. */
struct target {
	GArray *pids; /* uint32_t, like @tids, @users and @cpus */
	GArray *tids;
	GPtrArray *names;
	GPtrArray *groups; /* units and containers: see groups.h */
	GArray *users;
	const char *cgroup;
	GArray *cpus;
	/* The one of @pids that is a command of ours, about to call exec; or 0. Then its words, or NULL. */
	uint32_t command_pid;
	char **command;
	/* The process that the user started. Neither it nor its children count as descendants of @pids. */
	uint32_t own_pid;
	/* Leaves out the descendants of @pids. */
	bool no_inherit;
};

void target_init(struct target *target);
void target_deinit(struct target *target);

bool target_selects_tasks(const struct target *target);
/* Whether it names units, containers or users. */
bool target_selects_owners(const struct target *target);

/* Adds the user with this name or number, or says that there is none. */
bool target_add_user(struct target *target, const char *name, GError **error);

/* Sets the filter's part of @settings, or says which part of the target does not exist. */
bool target_configure(const struct target *target, struct settings *settings, GError **error);

struct io_context;
struct program;

/*
 * Tells @program of the descendants, units and containers that exist already, since it follows only later
 * ones. Call it once @target's own ids are in the target map. Returns the ids of the other processes that are
 * likely to be sampled, as uint32_t; or NULL after an error.
 */
GArray *target_add_existing(const struct target *target, struct program *program, GError **error);

/* The words of the target's command, and if that is a script its #! line too. To be freed. */
char *target_command_text(const struct target *target, struct io_context *io);

/* In words, such as "pid 811 on CPU 0". */
char *target_describe(const struct target *target);

/* Tells when every process and thread that a target names has ended. Other targets never do. */
struct target_watch;

struct target_watch *target_watch_create(const struct target *target);
void target_watch_destroy(struct target_watch *watch);

bool target_watch_ended(struct target_watch *watch);
