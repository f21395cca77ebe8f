/* One line on standard error that is rewritten in place, if that is a terminal and we are in its foreground.
 */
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
