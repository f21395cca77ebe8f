/* Keeps a tally for each event, since different events never add up. Events of one name are one event. */
#pragma once

#include "profile/tally.h"

struct event_tally {
	const char *name; /* not yet escaped */
	const char *unit; /* of its weights; likewise */
	bool is_clock;    /* its samples are ticks: of CPU time, unless @is_wall */
	bool is_wall;
	bool is_time;
	unsigned int lacks; /* enum run_content. Ask event_has() */
	/* Over the runs that are not left out. The rates are 0 where a fixed count was asked for. */
	uint32_t least_hz;
	uint32_t most_hz;
	uint64_t least_period;
	uint64_t most_period;
	const struct input_facts *input; /* as tally_input() gives it */
	struct tally *tally;
};

typedef struct events {
	const struct profile *profile;
	/* In the order of recording. There is at least one, and the first is the one that orders tables. */
	struct event_tally *each;
	size_t count;
	struct tally **by_id; /* by the profile's event id: NULL for one that was not wanted */
	profile_id id_end;
} Events;

/* Empty tallies for all the events of @profile, or only for @wanted. Fails if that was not recorded. */
struct events *events_create(const struct profile *profile, const char *wanted, GError **error);

/*
 * The same in steps, for a profile that grows. events_extend() takes in the events that have been added since
 * its last call, and events_check_any() fails if none was wanted.
 */
struct events *events_create_empty(const struct profile *profile);
bool events_extend(struct events *events, const char *wanted, GError **error);
bool events_check_any(const struct events *events, const char *wanted, GError **error);

/* Tells the tallies what they were chosen from, and describes the events again without the runs left out. */
void events_set_input(struct events *events, const struct input_facts *input);

/* Copies a tally that holds any events. */
struct events *events_split(const struct profile *profile, const struct tally *tally);

void events_destroy(struct events *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Events, events_destroy)

/* For the views that show one event. The result borrows from @events. */
static inline struct events events_first(const struct events *events)
{
	return (struct events){ .profile = events->profile, .each = events->each, .count = 1 };
}

/* What is known of the event of @tally, which holds only one. The result's own tally is NULL. */
struct event_tally event_of(const struct profile *profile, const struct tally *tally);

static inline bool event_has(const struct event_tally *event, enum run_content content)
{
	return !(event->lacks & content);
}

/* Folded stacks lack everything. Messages name them, since their users know them by that name. */
static inline bool event_is_folded(const struct event_tally *event)
{
	return event->lacks == RUN_EVERYTHING;
}

/* Whether its ticks all weigh the same, so that weights would say nothing more. */
static inline bool event_is_even(const struct event_tally *event)
{
	return !event_has(event, RUN_WEIGHTS) || (!event_has(event, RUN_COUNTS) && event->most_period == 1) ||
	       (event->is_clock && event->least_period == event->most_period);
}

/* The ticks that stand for a count of 1 in folded stacks with fractions, and otherwise 1. */
static inline double event_scale(const struct event_tally *event)
{
	return event_has(event, RUN_WEIGHTS) ? 1 : MAX(event->most_hz, 1);
}

/* The largest event_scale() of the events of @profile. */
uint32_t largest_count_scale(const struct profile *profile);

/* What its ticks are: "tick" or "sample"; or without RUN_COUNTS an amount, such as "byte". It takes an s. */
const char *event_noun(const struct event_tally *event);

struct event_title {
	char text[16];
};

/* The same, to start a caption: "Ticks" or "Bytes". */
struct event_title event_title(const struct event_tally *event);

struct amount {
	char text[24];
};

/* A weight in a few columns, such as "5210", "12.3M" or "1.20 s". */
struct amount event_amount(const struct event_tally *event, uint64_t weight);

/* The distinct names of the profile's events, in order and comma-separated, to be freed. */
char *event_names(const struct profile *profile);
