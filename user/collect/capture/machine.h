/* What this machine allows. Each check fails with the cause and the fix. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Recording is impossible without these. */
bool machine_check_kernel(GError **error);
bool machine_check_privileges(GError **error);
bool machine_check_btf(GError **error);
bool machine_check_lockdown(GError **error);
bool machine_check_proc(GError **error);
bool machine_check_pid_namespace(GError **error);
bool machine_check_rate(uint32_t hz, GError **error);
bool machine_check_descriptors(uint32_t for_events, GError **error);

/* Without this, stacks come from frame pointers alone. */
bool machine_check_user_reads(GError **error);

/* Whether reading user memory from BPF can freeze the kernel that has this `uname -r` and `uname -v`. */
bool kernel_may_freeze(const char *release, const char *version);

/* A number in /proc/sys/kernel, or @otherwise. */
int64_t machine_setting(const char *name, int64_t otherwise);

/* Appends the numbers of a list such as 0-3,8 to @cpus, as uint32_t, in order and once each. */
bool cpu_list_parse(const char *text, GArray *cpus);
bool cpu_list_has(const GArray *cpus, uint32_t cpu);
GArray *machine_online_cpus(GError **error);

/* The most ticks a second that the kernel allows. */
int64_t machine_highest_rate(void);
