/*
 * Answers a reader from the store, with a profile and tallies for the usual views. The database adds up
 * samples. Filters are judged here, by the code that judges them for files, and go to it as sets of ids.
 */
#pragma once

#include "fleet/backends/clickhouse/selection.h"
#include "read/query/events.h"
#include "read/query/filter.h"

/* What the tallies tell apart. The less, the faster. */
enum store_detail {
	STORE_STACKS,       /* and the names of processes */
	STORE_THREAD_NAMES, /* besides those */
	STORE_TASKS,        /* hosts, processes, threads and cgroups, but not their stacks */
};

struct store_question {
	const struct filter_options *filters;
	struct naming naming;
	struct span span;  /* in place of the filters' times */
	const char *event; /* or NULL */
	bool wants_all_events;
	enum store_detail detail;
	/* The first event's windows are summed in up to this many stretches of time. */
	unsigned int pools;
};

/* It starts as zeros, and a caller may take parts of it. */
typedef struct store_answer {
	struct selection selection;
	struct profile *profile;
	struct events *events;      /* by stack */
	struct events *task_events; /* with STORE_TASKS. Their stacks only say whether a tick has a name */
	struct run_cover *covers;   /* by run */
} StoreAnswer;

bool store_ask(struct clickhouse *server, const struct store_question *question, struct store_answer *answer,
	       GError **error);

void store_answer_clear(struct store_answer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoreAnswer, store_answer_clear)
