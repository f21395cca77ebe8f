/* Prints the first screen and hints, so that together they fit a terminal. */
#pragma once

#include "read/query/events.h"
#include "read/render/table.h"

struct screen_request {
	/* Its height is that of all that is printed, or 0 if the user chose the number of rows. */
	struct table_style style;
	size_t lines_used; /* by the warnings that were printed before it */
	bool quiet;        /* no hints */
};

/* The first screen on standard output, then its hints on standard error. */
void cli_print_first_screen(const struct events *events, struct screen_request request);

/* What `record` says last. The screen leaves room for it. */
void cli_print_saved(const char *path, uint64_t bytes, const char *next_command);
