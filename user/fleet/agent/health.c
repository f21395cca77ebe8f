#include "fleet/agent/health.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "fleet/agent/log.h"
#include "io/new_file.h"

#define PREFIX "sysprof_agent_"

struct health {
	char *path;
	struct spool *spool;
	uint64_t start_ns;
	GMutex lock;
	struct window_figures windows;
	bool failing;
};

static void describe(GString *text, const char *name, const char *help)
{
	g_string_append_printf(text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
			       g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void put(GString *text, const char *name, const char *help, double value)
{
	describe(text, name, help);
	g_string_append_printf(text, PREFIX "%s %.15g\n", name, value);
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_SECOND;
}

static void put_windows(GString *text, const struct window_figures *windows)
{
	const uint64_t *counters = windows->counters;

	put(text, "windows_total", "Windows closed.", windows->windows);
	put(text, "recovered_windows_total", "Windows that were cut off, and closed later.",
	    windows->recovery.recovered);
	put(text, "discarded_windows_total", "Windows that were cut off, and of which nothing could be kept.",
	    windows->recovery.discarded);
	put(text, "damaged_bytes_total", "Torn or damaged bytes in windows that were cut off.",
	    windows->recovery.damaged_bytes);
	put(text, "write_failures_total", "Windows that could not be written whole.",
	    windows->write_failures);
	put(text, "last_window_timestamp_seconds", "When the last window that was saved whole ended.",
	    seconds(windows->last_end_ns));
	put(text, "ticks_total", "Ticks taken, without idle ones.", windows->total.ticks);
	put(text, "idle_ticks_total", "Ticks of idle CPUs.", counters[COUNTER_IDLE]);
	put(text, "lost_ticks_total", "Ticks that came faster than they could be taken.",
	    counters[COUNTER_LOST]);
	put(text, "missed_ticks_total", "Ticks that fell due but never fired.",
	    counters[COUNTER_TIMER_MISSED]);
	put(text, "unsaved_ticks_total", "Ticks taken but not written, as on a full disk.",
	    windows->total.unsaved_ticks);
	put(text, "lost_task_events_total", "Reports of new code and processes that the kernel dropped.",
	    counters[COUNTER_TASK_EVENTS_LOST]);
	put(text, "whole_stacks_total", "Ticks whose stacks reach their roots.", windows->total.whole_stacks);
	if (windows->last.ticks)
		put(text, "whole_stack_ratio", "The share of whole stacks in the last window.",
		    (double)windows->last.whole_stacks / windows->last.ticks);
}

static double cpu_seconds(int who)
{
	struct rusage used;

	getrusage(who, &used);
	return used.ru_utime.tv_sec + used.ru_stime.tv_sec +
	       (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

static uint64_t resident_bytes(void)
{
	g_autofree char *pages = NULL;

	if (!g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
		return 0;
	return strtoull(pages + strcspn(pages, " "), NULL, 10) * getpagesize();
}

static void put_process(GString *text, const struct health *health)
{
	put(text, "start_time_seconds", "When the agent started.", seconds(health->start_ns));
	put(text, "cpu_seconds_total", "CPU time of the agent, its helpers and its deliveries.",
	    cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN) + seconds(health->windows.worker_cpu_ns));
	put(text, "resident_memory_bytes",
	    "The agent's resident memory, with the BPF maps that it has mapped.", resident_bytes());
}

static void put_folder(GString *text, const struct spool_figures *spool)
{
	static const char *const causes[DELETION_CAUSES] = { "max_age", "max_size", "full_disk" };

	put(text, "folder_windows", "Closed windows in the folder.", spool->windows);
	put(text, "folder_bytes", "Their size on the disk.", spool->bytes);
	describe(text, "deleted_windows_total", "Windows that retention deleted.");
	for (enum deletion_cause cause = 0; cause < DELETION_CAUSES; cause++)
		g_string_append_printf(text, PREFIX "deleted_windows_total{cause=\"%s\"} %" PRIu64 "\n",
				       causes[cause], spool->deleted[cause]);
}

static void put_backends(GString *text, const struct spool_figures *spool)
{
	static const struct {
		const char *name, *help;
		size_t offset;
		double unit;
	} metrics[] = {
		{ "backlog_windows", "Windows still to be delivered.",
		  offsetof(struct backend_figures, backlog), 1 },
		{ "backlog_oldest_timestamp_seconds", "When the oldest of the backlog ended, or 0.",
		  offsetof(struct backend_figures, oldest_end_ns), NS_PER_SECOND },
		{ "set_aside_windows", "Refused windows that are still in the folder.",
		  offsetof(struct backend_figures, set_aside), 1 },
		{ "delivered_windows_total", "Windows delivered.",
		  offsetof(struct backend_figures, delivered), 1 },
		{ "refused_windows_total", "Windows refused for good.",
		  offsetof(struct backend_figures, refused), 1 },
		{ "dropped_windows_total", "Windows deleted before their delivery.",
		  offsetof(struct backend_figures, dropped), 1 },
		{ "delivery_failures_total", "Deliveries that failed, and are to be tried again.",
		  offsetof(struct backend_figures, failures), 1 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
		bool described = false;

		for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++) {
			uint64_t value =
				G_STRUCT_MEMBER(uint64_t, &spool->backends[backend], metrics[i].offset);

			if (!spool->backends[backend].is_fed)
				continue;
			if (!described)
				describe(text, metrics[i].name, metrics[i].help);
			described = true;
			g_string_append_printf(text, PREFIX "%s{backend=\"%s\"} %.15g\n", metrics[i].name,
					       backend_names[backend], value / metrics[i].unit);
		}
	}
}

static bool write_file(const struct health *health, GError **error)
{
	struct spool_figures spool = spool_figures(health->spool);
	g_autoptr(GString) text = g_string_new(NULL);

	put_windows(text, &health->windows);
	put_process(text, health);
	put_folder(text, &spool);
	put_backends(text, &spool);

	g_auto(NewFile) file;

	return (new_file_init(&file, health->path, 0644) && dprintf(file.fd, "%s", text->str) >= 0 &&
		new_file_put_in_place(&file)) ||
	       fail(error, "%s", g_strerror(errno));
}

/* The file is renamed into place, which must not happen to a device. */
static bool check_path(const char *path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path);

	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return fail(error, "%s is not a regular file; give --textfile a name such as sysprof.prom",
			    path);
	return !eaccess(folder, W_OK | X_OK) ||
	       fail(error, "cannot write in %s: %s; choose another place with --textfile", folder,
		    g_strerror(errno));
}

struct health *health_create(const char *path, struct spool *spool, GError **error)
{
	const char *cause;
	g_autofree char *resolved = path ? output_path_resolve(path, &cause) : NULL;

	if (path && !resolved)
		fail(error, "cannot write %s: %s; choose another place with --textfile", path, cause);
	if (path && (!resolved || !check_path(path, error)))
		return NULL;

	struct health *health = g_new0(struct health, 1);

	health->path = g_steal_pointer(&resolved);
	health->spool = spool;
	health->start_ns = clock_ns(CLOCK_REALTIME);
	g_mutex_init(&health->lock);
	return health;
}

void health_destroy(struct health *health)
{
	g_mutex_clear(&health->lock);
	g_free(health->path);
	g_free(health);
}

void health_update(struct health *health, const struct window_figures *windows)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&health->lock);
	g_autoptr(GError) error = NULL;
	bool was_failing = health->failing;

	if (windows)
		health->windows = *windows;
	health->failing = health->path && !write_file(health, &error);
	if (health->failing && !was_failing)
		agent_log("cannot write %s: %s", health->path, error->message);
}
