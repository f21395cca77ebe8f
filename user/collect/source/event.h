/* What can be sampled, under perf's names. */
#pragma once

#include <linux/perf_event.h>

#include "profile/profile.h"
#include "settings.h"

/* Where an event is counted. */
enum event_mode {
	IN_BOTH_MODES,
	IN_USER_MODE,
	IN_KERNEL_MODE,
};

struct event {
	char name[32];
	enum event_kind kind;
	/* Of its period and its samples' weights, as a recording names it. */
	const char *unit;
	const struct source_class *source;
	/* Its numbers for perf_event_open(). */
	uint32_t type;
	uint64_t config;
	/* NULL, or the source of its samples of threads that are off their CPUs. */
	const struct source_class *wait_source;
	enum event_mode mode;
};

/* The events of one recording, and how often to sample them. */
struct event_set {
	struct event events[MAX_EVENTS];
	uint32_t count;
	uint32_t hz;
	/* If not 0, every event but the clock is sampled once in this many, whatever the rate. */
	uint64_t fixed_period;
};

extern const struct event clock_event, wall_event;

/* Whether its samples are ticks, which each CPU's timers make. */
static inline bool event_is_clock(const struct event *event)
{
	return event->kind == EVENT_CPU_CLOCK || event->kind == EVENT_WALL_CLOCK;
}

bool event_parse(const char *name, struct event *event);

/* Narrows an event that is no clock to one mode. Its name gets perf's :u or :k. */
void event_set_mode(struct event *event, enum event_mode mode);

/* The name that event_parse() takes which is most like @typed, to be freed; or NULL. */
char *event_closest_name(const char *typed);

/* The names that event_parse() takes, for a help text. To be freed. */
char *event_list_names(void);

enum event_pacing event_pacing(const struct event_set *set, const struct event *event);

/* The usual weight of one sample. */
uint64_t event_period(const struct event_set *set, const struct event *event);

/* What to give perf_event_open(). The perf event starts disabled. */
struct perf_event_attr event_attributes(const struct event_set *set, const struct event *event);
