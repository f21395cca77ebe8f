#include "fleet/agent/retention.h"

#include <sys/statvfs.h>

#include "base/clock.h"

/* A backlog that grew old while no agent ran gets this long to be delivered. */
#define BACKLOG_GRACE_NS (600 * NS_PER_SECOND)
/* When other files have filled the disk, new windows replace only those that are older than this. */
#define RECENT_NS (86400 * NS_PER_SECOND)

/* What is lost with a window, least first. */
enum loss {
	/* Every backend has it. */
	LOSS_NONE,
	/* Some backend has it. */
	LOSS_TO_ONE_BACKEND,
	/* There is no backend, or all have refused it. */
	LOSS_OF_ONLY_COPY,
	/* No backend has it, and one still might take it. */
	LOSS_OF_BACKLOG,
};

static enum loss loss_of(const struct spooled_window *window)
{
	if (window_count_fates(window, FATE_DELIVERED))
		return window_is_undelivered(window) ? LOSS_TO_ONE_BACKEND : LOSS_NONE;
	return window_count_fates(window, FATE_DUE) ? LOSS_OF_BACKLOG : LOSS_OF_ONLY_COPY;
}

/* The windows of a loss up to @worst that ended before @before. */
struct choice {
	enum loss worst;
	int64_t before;
	bool spares_due;
};

/* Deletes the chosen windows, oldest first, until @freed reaches @wanted. Returns the new @freed. */
static uint64_t delete_oldest(const struct retention *retention, struct choice choice,
			      enum deletion_cause cause, uint64_t freed, uint64_t wanted)
{
	for (unsigned int i = 0; i < retention->windows->len && freed < wanted;) {
		struct spooled_window *window = retention->windows->pdata[i];
		uint64_t bytes = window->bytes;

		if (window->ended_at >= choice.before)
			break;
		if (loss_of(window) <= choice.worst &&
		    !(choice.spares_due && window_count_fates(window, FATE_DUE)) &&
		    retention->delete_window(retention->context, window, cause))
			freed += bytes;
		else
			i++;
	}
	return freed;
}

static struct choice choose_expired(const struct retention *retention)
{
	int64_t now = (int64_t)monotonic_ns();
	bool in_grace = now - retention->started_at < (int64_t)MIN(BACKLOG_GRACE_NS, retention->max_age_ns);

	return (struct choice){ LOSS_OF_BACKLOG, now - (int64_t)retention->max_age_ns, in_grace };
}

/* The newest window is spared while it is due, or one that is larger than the limit would never be sent. */
static int64_t end_of_candidates(const GPtrArray *windows)
{
	const struct spooled_window *newest = windows->len ? windows->pdata[windows->len - 1] : NULL;

	return newest && window_count_fates(newest, FATE_DUE) ? newest->ended_at : INT64_MAX;
}

void retention_apply_limits(const struct retention *retention, uint64_t bytes)
{
	uint64_t excess = bytes - MIN(bytes, retention->max_bytes);
	uint64_t freed = delete_oldest(retention, choose_expired(retention), DELETED_FOR_AGE, 0, UINT64_MAX);

	freed = delete_oldest(retention, (struct choice){ LOSS_NONE, INT64_MAX, false }, DELETED_FOR_SIZE,
			      freed, excess);
	delete_oldest(retention,
		      (struct choice){ LOSS_OF_BACKLOG, end_of_candidates(retention->windows), false },
		      DELETED_FOR_SIZE, freed, excess);
}

/* If the windows are most of what is on the disk, it is simply smaller than --max-size. */
static bool windows_fill_the_disk(const GPtrArray *windows, const struct folder *folder)
{
	struct statvfs disk;
	uint64_t bytes = 0;

	if (fstatvfs(folder->fd, &disk))
		return false;
	for (unsigned int i = 0; i < windows->len; i++)
		bytes += ((const struct spooled_window *)windows->pdata[i])->bytes;
	return 2 * bytes >= (disk.f_blocks - disk.f_bfree) * disk.f_frsize ||
	       (disk.f_files && !disk.f_ffree && windows->len >= disk.f_files / 2);
}

uint64_t retention_make_room(const struct retention *retention, const struct folder *folder, uint64_t wanted)
{
	int64_t recent = (int64_t)monotonic_ns() - (int64_t)RECENT_NS;
	const struct choice choices[] = {
		{ LOSS_NONE, INT64_MAX, false },
		{ LOSS_TO_ONE_BACKEND, INT64_MAX, false },
		{ LOSS_OF_ONLY_COPY, windows_fill_the_disk(retention->windows, folder) ? INT64_MAX : recent,
		  false },
	};
	uint64_t freed = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
		freed = delete_oldest(retention, choices[i], DELETED_FOR_DISK, freed, wanted);
	return freed;
}
