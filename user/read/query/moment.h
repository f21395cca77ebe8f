/*
 * Reads the times that --since and --until take, as people type them and as sysprof and other tools print
 * them. Most mean nothing by themselves: time_range.h turns them into instants, once the input is known.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum moment_kind {
	MOMENT_UNSET,
	MOMENT_NUMBER,   /* 90: @ns was given as seconds, with no unit */
	MOMENT_DURATION, /* 5m: @ns from the start or back from now, depending on the input */
	MOMENT_OFFSET,   /* +5m: @ns after the start */
	MOMENT_AGO,      /* -5m: @ns before the end, or before now */
	MOMENT_NOW,
	MOMENT_CALENDAR, /* what a clock and a calendar show. @ns is the time of day */
	MOMENT_ABSOLUTE, /* @ns after the Unix epoch */
};

struct moment {
	enum moment_kind kind;
	uint64_t ns;
	uint64_t window_end_ns; /* if it was a window's name, or else 0 */
	/* For MOMENT_CALENDAR. What was not given is 0. */
	int year, month, day;
	int weekday; /* from 1 for Monday */
	enum {
		DAY_UNSET,
		DAY_YESTERDAY,
		DAY_TODAY,
		DAY_TOMORROW
	} named_day;
	bool has_clock;
	bool has_utc_offset;
	int utc_offset; /* in seconds */
	char zone[48];  /* such as CET or Europe/Berlin */
	char text[96];  /* as it was typed, for messages. It may be cut short */
};

/* The message of an error starts with @text in quotes. */
bool moment_parse(const char *text, struct moment *moment, GError **error);
