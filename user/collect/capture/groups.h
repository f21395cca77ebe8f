/*
 * Units and containers as targets. A group is either of those, and its name is a unit's full name or a
 * container's whole id. The BPF program samples the cgroups that have such a name, and all below them: see
 * bpf/core/cgroups.h.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct program;

/*
 * These add to @groups the allocated names of what a user typed, or say why that matches nothing. What is
 * not running, but may start later, is added too, and *@is_running becomes false.
 */
bool groups_add_unit(GPtrArray *groups, const char *typed, bool *is_running, GError **error);
bool groups_add_container(GPtrArray *groups, const char *typed, bool *is_running, GError **error);

/*
 * The name under which systemd would run the unit @name, given the unit files in @folders, which end in NULL.
 * That differs for an alias. To be freed; NULL if there is no such file, or the unit is masked.
 */
char *unit_installed_as(const char *name, const char *const *folders);

bool group_is_container(const char *group);

/* Gives @program the names, and the cgroups that have them now. Adds their processes to @pids, once each. */
bool groups_upload(const GPtrArray *groups, struct program *program, GArray *pids, GError **error);
