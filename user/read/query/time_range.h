/*
 * Turns --since and --until into instants. What `5m` or `03:00` means depends on the input, and on what the
 * local clock did: a change to or from summer time skips some times of day and repeats others. Where two
 * meanings are possible and the input does not tell which is meant, that is an error.
 */
#pragma once

#include "base/clock.h"
#include "read/query/moment.h"

struct time_context {
	enum {
		TIMES_OF_RECORDINGS, /* `5m` counts from their start, and `5m ago` from their end */
		TIMES_OF_WINDOWS,    /* an agent's windows, named one by one: `5m` could mean either */
		TIMES_OF_AGENT,      /* an agent's folder or a store: both count back from now */
	} source;
	uint64_t now;
	/* From the first start to the last end of the runs that have begun by now. */
	struct span recorded;
	/* Runs that start after now, as after the clock was stepped forward and back; and their span. */
	unsigned int future_runs;
	struct span future;
	/* Some runs have times but no date, as in `perf script` text. Those start at 0. */
	bool lacks_dates;
};

/* Adds a run or a window to @context, which starts with only its source and the time. */
void time_context_add(struct time_context *context, struct span run);

struct time_range {
	struct span span;  /* an edge that was not given is 0 or UINT64_MAX */
	struct span shown; /* an edge that was not given is the input's */
	bool ends_now;     /* the end was not given, and is now so that nothing from the future is counted */
};

/* Either moment may be unset. The error is one of usage. */
bool time_range_resolve(const struct moment *since, const struct moment *until,
			const struct time_context *context, struct time_range *range, GError **error);

struct time_text {
	char text[40];
};

/* Local time in a form that moment_parse() reads: "2025-03-01 03:00:00 +0100", or "... 03:00:00.250 UTC". */
struct time_text time_text(uint64_t ns);
