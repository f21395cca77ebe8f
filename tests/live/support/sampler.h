/* Watches a sampler from outside, through the statistics that the kernel keeps on BPF programs. */
#pragma once

#include "child.h"

struct sampler_totals {
	uint64_t runs;
	uint64_t time_ns;
};

/* The kernel keeps them from this call until the test ends. */
void enable_bpf_statistics(void);

/* Summed over the perf_event programs that process @pid holds. */
struct sampler_totals sampler_totals(pid_t pid);

/* Starts a `sysprof record` command, and returns once it has taken its first tick. */
struct child *start_recorder(const char *command);

/* As start_recorder(), for one that runs a command. It forks the process that samples, which is *@sampler. */
struct child *start_command_recorder(const char *command, pid_t *sampler);

/* Ends it as Ctrl-C does, and requires success. */
struct child *stop_recorder(struct child *recorder);
