#include "asleep.h"

#include <string.h>

static bool is_asleep(const char *folder, const char *tid)
{
	g_autofree char *path = g_build_filename(folder, tid, "stat", NULL), *stat = NULL;

	return g_file_get_contents(path, &stat, NULL, NULL) && strstr(stat, ") S ");
}

static unsigned int count_sleepers(const char *folder)
{
	g_autoptr(GDir) tids = g_dir_open(folder, 0, NULL);
	unsigned int count = 0;

	for (const char *tid; tids && (tid = g_dir_read_name(tids));)
		count += is_asleep(folder, tid);
	return count;
}

struct child *await_sleep(struct child *child, unsigned int others)
{
	const char *folder = text("/proc/%d/task", child->pid), *main_thread = text("%d", child->pid);

	wait_for_file("ready", child);
	for (unsigned int give_up = 0; !is_asleep(folder, main_thread) || count_sleepers(folder) <= others;)
		keep_waiting(&give_up, "the threads to sleep");
	return child;
}
