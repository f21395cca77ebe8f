/* What every view says first: what was sampled, for how long, and what was left out. */
#pragma once

#include <jansson.h>

#include "read/query/events.h"

/* The time, the CPUs and each event's count, what was chosen or left out, and then a blank line. */
void heading_append(GString *out, const struct events *events);

/* The same for a first screen: it starts with what was recorded and, for a clock, its CPU time. */
void heading_append_with_target(GString *out, const struct events *events);

/* What heading_append() says of one event, as one escaped line with no newline. The caller frees it. */
char *heading_line(const struct profile *profile, const struct event_tally *event);

/*
 * Adds "left_out" and "cut_off" to @object and, if a range was chosen, "since_ns" and "until_ns". It adds
 * nothing for samples that were not loaded from files or a store.
 */
void input_add_json(json_t *object, const struct input_facts *input);
