/* Chooses the windows to delete: those past --max-age, and those that must make room for new ones. */
#pragma once

#include "fleet/agent/folder.h"
#include "fleet/agent/spooled_window.h"

enum deletion_cause {
	DELETED_FOR_AGE,
	DELETED_FOR_SIZE,
	DELETED_FOR_DISK,
	DELETION_CAUSES
};

struct retention {
	/* Of struct spooled_window, oldest first. */
	const GPtrArray *windows;
	/* Deletes a window and takes it out of @windows, or returns false. */
	bool (*delete_window)(void *context, struct spooled_window *window, enum deletion_cause cause);
	void *context;
	uint64_t max_bytes;
	uint64_t max_age_ns;
	/* When the agent started, on the monotonic clock. */
	int64_t started_at;
};

/* Enforces both limits. @bytes is the size of all windows, the open one included. */
void retention_apply_limits(const struct retention *retention, uint64_t bytes);

/*
 * Deletes windows of about @wanted bytes from a disk that is full, and returns their size. It deletes none
 * that is still waiting for its first delivery.
 */
uint64_t retention_make_room(const struct retention *retention, const struct folder *folder, uint64_t wanted);
