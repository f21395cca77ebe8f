/* Cgroups that are removed when the test ends. Start the processes that are to enter one after making it. */
#pragma once

#include "child.h"

/* @type is cgroup2; or cgroup, for the v1 hierarchy of the pids controller. NULL if the machine has none. */
const char *cgroup_mount(const char *type);

/* These skip the test if they cannot do their job. Each returns a path. */
const char *cgroup2_mount(void);
const char *named_cgroup(const char *parent, const char *name);
const char *new_cgroup(const char *parent);
