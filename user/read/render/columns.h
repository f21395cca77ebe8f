/* The columns that several tables share: costs and the names of functions. */
#pragma once

#include "read/query/events.h"
#include "read/render/table.h"

/* A column for words, which is as wide as each cell. */
#define WORDS_COLUMN(heading, spaces)                                                                        \
	(&(struct table_column){ .title = (heading), .alignment = ALIGN_LEFT, .gap = (spaces) })

extern const struct table_column percent_column;

/* Whether weights and further events add anything to the ticks. */
static inline bool events_are_weighted(const struct events *events)
{
	return events->count > 1 || !event_is_even(events->each);
}

/* It grows to fit the names, and shortens long ones unless the style wants full names. */
struct table_column symbol_column(const struct table_style *style);

/* Text: the ticks of @cost and its share of @whole, after @gap spaces. Both are blank if @cost is NULL. */
void put_cost(struct table_line *line, const char *title, size_t gap, const struct cost *cost,
	      struct cost whole);

/* Data: "self", "total" and their percentages of @whole; and "self_weight" and "total_weight". */
void put_count_fields(struct table_line *line, struct cost self, struct cost total, struct cost whole);
void put_weight_fields(struct table_line *line, struct cost self, struct cost total);

/*
 * For lines and instructions, which have only self costs. @costs and @wholes have one element for each event.
 * In text, an event without ticks is blank, and all are if @costs is NULL. Two spaces follow.
 */
void put_self_costs(struct table_line *line, const struct events *events, const struct cost *costs,
		    const struct cost *wholes);

/* Data: the fields after "self" for the first event and, if there are several, the fields of each. */
void put_self_fields(struct table_line *line, const struct events *events, const struct cost *costs,
		     const struct cost *wholes);
