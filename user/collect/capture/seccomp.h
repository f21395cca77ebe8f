/*
 * Finds the system calls that a seccomp filter refuses, such as a container's or a systemd unit's. Each would
 * otherwise look like something else: a file that has gone, a process that has exited, a lack of privilege.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Recording is impossible without these calls. */
bool seccomp_check_required(GError **error);

/* Without these a recording lacks something, which @error names. */
bool seccomp_check_optional(GError **error);
