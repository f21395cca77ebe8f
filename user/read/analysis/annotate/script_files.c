#include "read/analysis/annotate/script_files.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/boot.h"
#include "base/clock.h"
#include "base/fd.h"
#include "io/file.h"

/* In /proc/PID/stat, counted from the state, which follows the name. */
#define START_TIME_FIELD 19

static int open_of_process(uint32_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* /proc gives a start in clock ticks, and unlike a recording it counts the time spent suspended. */
static bool still_runs(const struct profile_process *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/stat", process->pid), *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !strrchr(text, ')'))
		return false;

	g_auto(GStrv) fields = g_strsplit(g_strchug(strrchr(text, ')') + 1), " ", 0);

	if (g_strv_length(fields) <= START_TIME_FIELD)
		return false;

	uint64_t tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK), awake_ns = monotonic_ns();
	uint64_t suspended_ns = clock_ns(CLOCK_BOOTTIME) - awake_ns;
	uint64_t start_ns = g_ascii_strtoull(fields[START_TIME_FIELD], NULL, 10) * tick_ns;

	return start_ns + tick_ns > process->start_ns && start_ns <= process->start_ns + suspended_ns;
}

/* Any process that is in the cgroup now, or 0. */
static uint32_t member_of(struct io_context *io, const char *cgroup)
{
	auto_fd hierarchy = open("/sys/fs/cgroup", O_PATH | O_DIRECTORY | O_CLOEXEC);
	g_autofree char *path = g_strconcat(cgroup, "/cgroup.procs", NULL);
	auto_fd handle = hierarchy < 0 ? -1 : open_inside(io, hierarchy, path, O_PATH);
	auto_fd list = handle < 0 ? -1 : reopen_directly(handle);
	char first[16] = "";

	return list >= 0 && read(list, first, sizeof(first) - 1) > 0 ? g_ascii_strtoull(first, NULL, 10) : 0;
}

static bool is_our_container(const char *id)
{
	g_autofree char *ours = NULL;

	return g_file_get_contents("/proc/self/cgroup", &ours, NULL, NULL) && strstr(ours, id);
}

int script_file_open(struct io_context *io, const struct profile *profile, profile_id thread,
		     const char *path, bool *is_out_of_reach)
{
	const struct profile_process *process =
		profile_process(profile, profile_thread(profile, thread)->process);
	const struct profile_cgroup *cgroup =
		profile_cgroup(profile, profile_thread(profile, thread)->cgroup);
	uint64_t boot = profile_run(profile, process->run)->boot;
	bool is_this_boot = boot && boot == boot_id(), is_absolute = g_path_is_absolute(path);
	bool is_contained =
		cgroup->container && !is_our_container(profile_string(profile, cgroup->container));
	uint32_t pid = is_this_boot && still_runs(process) ? process->pid : 0;

	if (!pid && is_this_boot && is_contained && is_absolute)
		pid = member_of(io, profile_string(profile, cgroup->path));

	/* A path is opened as if its folder were the root, from which there is no way up. */
	auto_fd folder = pid && (is_absolute || !strstr(path, "../"))
				 ? open_of_process(pid, is_absolute ? "root" : "cwd")
				 : -1;

	if (folder >= 0)
		return open_inside(io, folder, path, O_PATH);
	*is_out_of_reach = is_contained;
	/* A script that has ended was most likely started from where it is being looked at. */
	return !is_contained && (is_absolute || is_this_boot) ? open_inside(io, AT_FDCWD, path, O_PATH) : -1;
}
