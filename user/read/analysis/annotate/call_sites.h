/*
 * Where in one function its total cost arises: by line, and under each line by callee. Unlike an annotation
 * this needs no self ticks and no machine code, so it also serves a function that only calls others, or that
 * was inlined. In a recursion a sample counts for the innermost call, so the lines add up to the total.
 */
#pragma once

#include "read/analysis/annotate/sources.h"
#include "read/query/events.h"
#include "read/query/symbol_index.h"

/* No string in this file is escaped yet. */

struct callee_cost {
	struct symbol symbol;
	struct cost total;
};

struct call_site {
	const char *file; /* NULL for all the samples whose line is not known */
	uint32_t number;
	char *text; /* NULL until call_sites_add_source() finds it */
	struct cost self;
	struct cost total;
	GArray *callees; /* heaviest first */
};

struct calling_function {
	struct symbol symbol;
	struct cost self;
	struct cost total;
	GPtrArray *sites;  /* heaviest first */
	profile_id thread; /* one that ran it */
	char *note;        /* why its source is not shown, or NULL */
};

typedef struct call_sites {
	const struct events *events;
	GPtrArray *functions; /* heaviest first; there may be none */
	struct symbol_index *symbols;
} CallSites;

/* Of the first event, for each function that tables call @name. The profile must not change meanwhile. */
struct call_sites *call_sites_create(const struct events *events, struct naming naming, const char *name);
void call_sites_destroy(struct call_sites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallSites, call_sites_destroy)

/* Gives the lines of @function their text, from a file that is no newer than @built_ns or the recording. */
void call_sites_add_source(const struct call_sites *sites, struct calling_function *function,
			   struct sources *sources, uint64_t built_ns);
