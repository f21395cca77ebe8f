/* The times that --since and --until take. */
#pragma once

#include <stdbool.h>

#include "base/span.h"

struct moment {
	enum {
		MOMENT_UNSET,
		MOMENT_OFFSET,      /* @ns after the earliest run's start */
		MOMENT_TIME_OF_DAY, /* @ns after a local midnight, as a clock shows it */
		MOMENT_ABSOLUTE,    /* @ns after the Unix epoch */
	} kind;
	uint64_t ns;
};

/* Parses 03:00, 03:00:15, a date, or an ISO 8601 date and time, which is local unless it names a zone. */
bool moment_parse_clock(const char *text, struct moment *moment);

/*
 * A time of day means its last occurrence within @recorded, or else the nearest. As @until with a @since, it
 * means the first after that.
 */
struct span moments_resolve(struct moment since, struct moment until, struct span recorded);
