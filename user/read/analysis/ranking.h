/*
 * Samples summed by one key, such as the symbol or the process, heaviest first. The self costs of all rows
 * add up to the tally's. A row's total also counts the samples in which it is a caller.
 */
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
	BY_UNIT,
	BY_CONTAINER,
	BY_USER,
	BY_HOST,
	BY_STATE,
	BY_WAKER,
	/* The functions of languages, with the native code that each called. Other stacks share one row. */
	BY_FUNCTION,
	/* Processes, with those of one name in one row. --by offers only the keys before this one. */
	BY_PROCESS_NAME,
	/* The values of one label. It needs that label's key, so only ranking_create_by_label() takes it. */
	BY_LABEL,
};

/* What all the samples of a row have in common, and a table can therefore show. */
enum ranking_fact {
	FACT_SYMBOL = 1 << 0,
	FACT_LIBRARY = 1 << 1,
	FACT_PID = 1 << 2,
	FACT_TID = 1 << 3,
	FACT_CPU = 1 << 4,
	FACT_HOST = 1 << 5,
	FACT_CGROUP = 1 << 6,
	FACT_WAKER = 1 << 15,
	FACT_LANGUAGE = 1 << 7,
};

struct ranking;
struct ranking_row;

/* As `docker ps` shows it. */
#define CONTAINER_ID_SHOWN 12

/* Samples with equal identities share a row. */
struct row_identity {
	uint32_t parts[4];
};

/* All that sets one key apart from the others. */
struct ranking_key_info {
	const char *name; /* as --by spells it */
	enum {
		OF_FRAMES,
		OF_TASKS,
		OF_WAITS,
		OF_CPUS
	} source;
	unsigned int facts; /* enum ranking_fact */
	/* With OF_TASKS. The first part is the string that names the row. @process replaces the entry's. */
	struct row_identity (*identify)(const struct profile *profile, const struct tally_entry *entry,
					profile_id process);
	/* NULL, or what people call a row instead of its name; to be freed. */
	char *(*label)(const struct ranking *ranking, const struct ranking_row *row);
};

/* By enum ranking_key. */
extern const struct ranking_key_info ranking_keys[];

/* A row's part of one event. A sample counts once in the total, however often the row is in its stack. */
struct row_cost {
	struct cost self;
	struct cost total;
	const struct tally_entry *last_entry; /* for cost_add_once(), while it is being summed */
};

/* Strings are not yet escaped. */
struct ranking_row {
	const char *name;
	const char *library_name;     /* "" unless by symbol or library */
	const char *place;            /* by symbol or library: what tables show for the library. Else NULL */
	const struct row_cost *costs; /* one for each event */
	/* By task: the first event's self ticks that have a whole stack, and those that have a name. */
	uint64_t whole;
	uint64_t named;
	uint64_t start;     /* by symbol */
	profile_id library; /* by symbol or library */
	profile_id script;  /* likewise; as in struct symbol */
	profile_id thread;  /* by task: that of the row's first sample */
	profile_id run;     /* likewise, and by CPU */
	uint32_t processes; /* by process name */
	uint32_t cpu;
	uint32_t waker;   /* by waker: the number of its group in the ranking's @waits */
	bool inlined;     /* by symbol: all its ticks are in inlined calls */
	uint8_t language; /* by function: enum language */
};

typedef struct ranking {
	const struct profile *profile;
	const struct events *events;
	const struct ranking_key_info *key;
	const char *label_key; /* by label. Else NULL */
	bool has_many_hosts;
	bool is_by_total; /* rows are in the order of their total costs, not of their self costs */
	struct ranking_row *rows;
	size_t count;
	/* These own the rows' costs and strings. */
	GArray *costs;
	struct symbol_index *symbol_index;
	GStringChunk *texts;
	struct wait_index *waits; /* by waker */
} Ranking;

/* @events must outlive the result. */
struct ranking *ranking_create(const struct events *events, enum ranking_key key, struct naming naming);
/* A row for each value of the runs' label @key, which must outlive the result too. */
struct ranking *ranking_create_by_label(const struct events *events, const char *key);
void ranking_destroy(struct ranking *ranking);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranking, ranking_destroy)

void ranking_sort_by_total(struct ranking *ranking);

/* Takes out of a ranking by function its row for the stacks that are in no language. */
void ranking_drop_native_code(struct ranking *ranking);

/* The cost by which @row has its place. */
static inline struct cost ranking_cost(const struct ranking *ranking, const struct ranking_row *row)
{
	return ranking->is_by_total ? row->costs->total : row->costs->self;
}

/* The percentage of @tally's weight that has functions of a language in its stacks. */
double language_percent(const struct profile *profile, const struct tally *tally);

/* If that is enough for a table of their own, a bit for each language with a part in it. Otherwise 0. */
unsigned int notable_languages(const struct profile *profile, const struct tally *tally);

/* What people call @row, such as "main (inlined)" or "CPU 3". It is not yet escaped, and is to be freed. */
char *ranking_label(const struct ranking *ranking, const struct ranking_row *row);

/* How many processes a row counts as: 1, unless it is a pool of a known size. */
uint32_t process_count(const struct profile *profile, profile_id process);

/* "redis-server (811)" or "cc1 x100", to be freed. Not yet escaped. */
char *process_label(const struct profile *profile, profile_id process, uint32_t processes);
