#include "sampler.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

void enable_bpf_statistics(void)
{
	int fd = bpf_enable_stats(BPF_STATS_RUN_TIME);

	require(fd >= 0, "cannot enable BPF statistics: %s", g_strerror(-fd));
	close_when_test_ends(fd);
}

static uint64_t field(const char *fdinfo, const char *label)
{
	const char *found = strstr(fdinfo, label);

	return found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
}

struct sampler_totals sampler_totals(pid_t pid)
{
	struct sampler_totals totals = { 0 };
	g_autofree char *folder = g_strdup_printf("/proc/%d/fdinfo", pid);
	g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
	const char *name;

	while (descriptors && (name = g_dir_read_name(descriptors))) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_autofree char *fdinfo = NULL;

		if (!g_file_get_contents(path, &fdinfo, NULL, NULL) ||
		    field(fdinfo, "\nprog_type:") != BPF_PROG_TYPE_PERF_EVENT)
			continue;
		totals.runs += field(fdinfo, "\nrun_cnt:");
		totals.time_ns += field(fdinfo, "\nrun_time_ns:");
	}
	return totals;
}

struct child *start_recorder(const char *command)
{
	enable_bpf_statistics();

	struct child *recorder = start(command);

	for (unsigned int give_up = 0; !sampler_totals(recorder->pid).runs;) {
		require(!has_ended(recorder), "`%s` ended before its first tick:\n%s", command,
			recorder->err);
		keep_waiting(&give_up, "the first tick");
	}
	return recorder;
}

struct child *start_command_recorder(const char *command, pid_t *sampler)
{
	enable_bpf_statistics();

	struct child *job = start(command);

	for (unsigned int give_up = 0;; keep_waiting(&give_up, "the first tick")) {
		require(!has_ended(job), "`%s` ended before its first tick:\n%s", command, job->err);

		char *children = (char *)read_file(text("/proc/%1$d/task/%1$d/children", job->pid));

		while ((*sampler = (pid_t)strtol(children, &children, 10)))
			if (sampler_totals(*sampler).runs)
				return job;
	}
}

struct child *stop_recorder(struct child *recorder)
{
	kill(recorder->pid, SIGINT);
	return succeed(recorder);
}
