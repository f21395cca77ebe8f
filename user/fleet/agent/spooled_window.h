/* What the spool knows about one closed window. Only the spool and its parts include this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "fleet/backends/backend.h"

enum fate {
	FATE_DUE,
	FATE_DELIVERED,
	FATE_REFUSED,
	/* The agent does not deliver to this backend. */
	FATE_NOT_WANTED,
};

struct spooled_window {
	char *name;
	/* These come from the name, so they are only as right as the wall clock was. */
	uint64_t start_ns;
	uint64_t end_ns;
	/*
	 * When it ended, on this boot's monotonic clock, and so negative for an earlier boot. Where that is
	 * not known exactly it errs on the late side. See window_ages.h.
	 */
	int64_t ended_at;
	/* When its file got its name or last changed, by the wall clock. */
	uint64_t changed_ns;
	uint64_t bytes;
	bool cannot_be_deleted;
	struct window_delivery {
		enum fate fate;
		unsigned int failures;
		/* The text of a mark that is not on the disk yet, or NULL. */
		char *unwritten_mark;
	} deliveries[BACKEND_KINDS];
};

static inline unsigned int window_count_fates(const struct spooled_window *window, enum fate fate)
{
	unsigned int count = 0;

	for (enum backend_kind backend = 0; backend < BACKEND_KINDS; backend++)
		count += window->deliveries[backend].fate == fate;
	return count;
}

static inline bool window_is_undelivered(const struct spooled_window *window)
{
	return window_count_fates(window, FATE_DUE) || window_count_fates(window, FATE_REFUSED);
}
