/*
 * What perf's commands and options mean here. A habit is looked up only if sysprof has no such name itself.
 * One that would mean something else here is refused, with advice.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct perf_habit {
	/* The commands that it applies to, with spaces between; or NULL for all. */
	const char *commands;
	const char *name; /* or NULL */
	char letter;      /* or 0 */
	enum {
		TAKES_NOTHING,
		TAKES_VALUE,
		/* Each item between commas becomes an option of its own. */
		TAKES_LIST,
		/* A value is optional. The next word is one if perf_is_call_graph_style() says so. */
		TAKES_STYLE,
	} takes;
	/* The value that this row is for, or NULL for any other. */
	const char *value;
	/* Our option, to which the value is added if it ends in "="; or "" if none is needed; or NULL. */
	const char *means;
	/* Without @means: what to do instead. */
	const char *advice;
};

/* Give either @name or @letter. With a NULL @value it finds any row of that option. NULL if there is none. */
const struct perf_habit *perf_habit_find(const char *command, const char *name, char letter,
					 const char *value);

bool perf_is_call_graph_style(const char *word);

/* What to do instead of a command of perf's that sysprof lacks, or NULL. */
const char *perf_command_advice(const char *command);
