/* One line on standard error, rewritten in place. It shows only in the foreground of a terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros, but for @wanted. */
struct progress {
	bool wanted;
	/* 0 while nothing is on the screen. */
	uint64_t shown_at;
};

/* Calls that follow each other closely are passed over. */
void progress_show(struct progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);
void progress_clear(struct progress *progress);
