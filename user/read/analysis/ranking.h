/* Ticks summed by one key, heaviest first. The self ticks of all rows add up to the tally's. */
#pragma once

#include "read/query/events.h"
#include "read/query/symbol_index.h"

enum ranking_key {
	BY_SYMBOL,
	BY_LIBRARY,
	BY_PROCESS,
	BY_THREAD,
	BY_CPU,
	BY_CGROUP,
	BY_HOST,
	/* Processes, with those of one name in one row. */
	BY_PROCESS_NAME,
};

/* As --by spells them, up to BY_HOST; then NULL. */
extern const char *const ranking_key_names[];

/* A row's part of one event. */
struct share {
	uint64_t self;
	uint64_t total;
	uint64_t self_weight;
	uint64_t total_weight;
};

/* Strings are not yet escaped. Ticks are those of the first event. */
struct ranking_row {
	const char *name;
	const char *library_name; /* "" unless by symbol or library */
	uint64_t self;
	uint64_t total; /* with callees. A sample counts once, however often the row is in its stack */
	uint64_t whole; /* of the self ticks, as are @named; neither is known by CPU */
	uint64_t named;
	const struct share *shares; /* one for each event */
	uint64_t start;             /* by symbol */
	profile_id library;         /* by symbol or library */
	profile_id thread;          /* by process, thread or cgroup: the first that was met */
	profile_id run;             /* likewise, and by CPU or host */
	uint32_t processes;         /* by process name */
	uint32_t cpu;
	bool inlined;
};

typedef struct ranking {
	const struct profile *profile;
	enum ranking_key key;
	uint64_t ticks;
	uint64_t weight;
	struct event_total {
		struct event_tally event; /* without its tally */
		uint64_t ticks;
		uint64_t weight;
	} * events;
	size_t event_count;
	struct ranking_row *rows;
	size_t count;
	/* Own the rows' strings and shares. */
	GArray *shares;
	struct symbol_index *symbol_index;
	GStringChunk *texts;
} Ranking;

/* @tally holds one event. */
struct ranking *ranking_create(const struct profile *profile, const struct tally *tally, enum ranking_key key,
			       struct naming naming);
struct ranking *ranking_create_all(const struct events *events, enum ranking_key key, struct naming naming);
void ranking_destroy(struct ranking *ranking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranking, ranking_destroy)

/* Whether weights and further events add anything to its ticks. */
static inline bool ranking_is_weighted(const struct ranking *ranking)
{
	return ranking->event_count > 1 || !event_is_even(&ranking->events[0].event);
}

/* How many processes a row counts as: 1, unless it is a pool of a known size. */
uint32_t process_count(const struct profile *profile, profile_id process);

/* "redis-server (811)" or "cc1 x100", to be freed. Not yet escaped. */
char *process_label(const struct profile *profile, profile_id process, uint32_t processes);
