/* What a function, a line or an instruction cost in each event, and the columns and fields that show it. */
#pragma once

#include <jansson.h>

#include "read/query/events.h"

/* Puts the heavier first, going by the first of @count events that tells them apart. */
int costs_compare(const struct cost *a, const struct cost *b, size_t count);

struct cost_columns {
	const struct events *events;
	const struct cost *wholes; /* what the shares are of */
};

bool costs_have_ticks(const struct events *events, const struct cost *costs);

/* These end in two spaces. An event without ticks is blank, and so are all if @costs is NULL. */
void costs_append_names(GString *out, struct cost_columns columns);
void costs_append(GString *out, struct cost_columns columns, const struct cost *costs);

/* Sets "self" and "self_percent" for the first event, and with several, "events" for all. */
void costs_set_json(json_t *object, struct cost_columns columns, const struct cost *costs);
