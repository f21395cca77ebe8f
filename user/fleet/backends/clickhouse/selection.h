/*
 * Settles which rows of the table `windows` a query covers. A window is stored in pieces, one row each, and a
 * delivery that was repeated leaves several copies of a piece. A selection has one copy of each piece. All
 * later SQL names those copies, so neither a retry nor a new arrival can change what it counts.
 */
#pragma once

#include "fleet/backends/clickhouse/schema.h"
#include "read/query/filter.h"

/* The domain of an error that a retry may avoid: rows were replaced or dropped between two statements. */
#define STORE_CHANGED g_quark_from_static_string("sysprof-store-changed")

struct chosen_row {
	uint64_t copy;
	uint64_t ticks;
	profile_id event;
	bool even; /* each tick weighs its event's period */
};

/* It starts as zeros. */
struct selection {
	GArray *rows;        /* of struct chosen_row, by start. The caller frees it */
	struct span covered; /* from the first window's start to the last one's end */
	uint32_t first_day;  /* of the store */
	uint32_t cut;        /* windows whose recordings were cut off */
	uint32_t unfinished; /* windows that are left out because only some pieces have come */
	uint32_t straddling; /* windows, taken or not, with more than a moment on each side of an edge */
};

/* Selects the windows that pass @filters and whose middle is in @span, and adds their runs and events. */
bool selection_make(struct selection *selection, struct clickhouse *server, struct span span,
		    const struct filter_options *filters, struct profile *profile, GError **error);

/* The start of the earliest window of the hosts and labels of @filters, or 0 if there is none. */
bool selection_find_start(struct clickhouse *server, const struct filter_options *filters, uint64_t *start_ns,
			  GError **error);

/* Some rows of a selection, in the form in which SQL statements name them. */
struct scope {
	struct id_map *copies; /* the set "copies" */
	char *days;            /* a condition that fits all tables */
	char *condition;       /* for PREWHERE */
	profile_id first_event;
	uint64_t ticks;
	uint64_t period; /* what every tick weighs, or 0 if they differ */
	bool by_user;    /* a task has an id for each of its users: see tasks_split_by_user() */
};

/* @rows are by start, and there is at least one. */
struct scope *scope_create(const struct profile *profile, const struct chosen_row *rows, size_t count);
void scope_destroy(struct scope *scope);

/* Fails with STORE_CHANGED unless a statement found exactly the scope's ticks. */
bool scope_check_ticks(const struct scope *scope, uint64_t ticks, GError **error);
