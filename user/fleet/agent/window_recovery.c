#include "fleet/agent/window_recovery.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "fleet/agent/log.h"
#include "fleet/agent/open_window.h"
#include "fleet/agent/salvage.h"
#include "profile/format/writer.h"

static void log_damage(const char *name, const struct salvage_report *report)
{
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "%s had %" PRIu64 " torn or damaged bytes, and the ticks in them are lost",
			name, report->damaged_bytes);
	if (report->kept_ticks)
		g_string_append_printf(line,
				       ". %" PRIu64 " later ticks were kept, %" PRIu64
				       " of them under " SALVAGE_PLACEHOLDER,
				       report->kept_ticks, report->unnamed_ticks);
	if (report->lost_ticks)
		g_string_append_printf(line,
				       ". So are %" PRIu64 " later ticks, which cannot be named without them",
				       report->lost_ticks);
	agent_log("%s", line->str);
}

static bool fail_with_errno(GError **error)
{
	return fail(error, "%s", g_strerror(errno));
}

static bool recover(const struct folder *folder, const char *name, struct spool *spool,
		    struct recovery_figures *figures, GError **error)
{
	auto_fd fd = openat(folder->fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(Profile) profile = profile_create();
	struct salvage_report report;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return fail_with_errno(error);
	if (!S_ISREG(status.st_mode) || status.st_nlink != 1)
		return fail(error, "it is not a regular file, or has other hard links");

	bool is_sound = salvage_window(fd, &report) || fail_with_errno(error);

	if (report.damaged_bytes)
		log_damage(name, &report);
	figures->damaged_bytes += report.damaged_bytes;
	if (!is_sound || !recording_repair(fd, profile, error))
		return false;
	if (profile_run_end(profile) <= WINDOW_RUN || !profile_run(profile, WINDOW_RUN)->duration_ns) {
		if (unlinkat(folder->fd, name, 0))
			return fail_with_errno(error);
		agent_log("discarded %s, a window that was cut off and has no readable tick", name);
		figures->discarded++;
		return true;
	}
	/* Its name may come from a wrong clock, so its age counts from now. */
	if (fsync(fd) || !open_window_publish(folder, spool, name, profile, monotonic_ns()))
		return fail_with_errno(error);
	agent_log("recovered %.1f s of a window that was cut off",
		  (double)profile_run(profile, WINDOW_RUN)->duration_ns / NS_PER_SECOND);
	figures->recovered++;
	return true;
}

void windows_recover(const struct folder *folder, struct spool *spool, struct recovery_figures *figures)
{
	g_autoptr(GPtrArray) names = folder_list(folder->fd);
	bool was_waiting = figures->waiting;

	/* A folder that cannot be listed may hold some. */
	figures->waiting = !names;
	for (size_t i = 0; names && i < names->len; i++) {
		const char *name = names->pdata[i];
		g_autoptr(GError) error = NULL;

		if (!g_str_has_prefix(name, OPEN_WINDOW_PREFIX) ||
		    recover(folder, name, spool, figures, &error))
			continue;
		figures->waiting++;
		if (!was_waiting)
			agent_log("cannot recover %s, which was cut off, and will try again: %s", name,
				  error->message);
	}
}
