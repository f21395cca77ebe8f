/*
 * Functions and the calls between them, pruned to what can be drawn. A sample counts once in each node and in
 * each edge, however often its stack passes through them.
 */
#pragma once

#include "read/query/events.h"
#include "read/query/symbol_index.h"

/* Without a cutoff, the graph keeps this many functions: those where ticks end, or paths part or meet. */
#define GRAPH_DEFAULT_NODES 40

struct graph_node {
	struct symbol symbol;
	struct cost self;
	struct cost total;
	const struct tally_entry *last_entry; /* for cost_add_once() */
	bool shown;
};

struct graph_edge {
	uint32_t caller; /* indexes of nodes */
	uint32_t callee;
	uint32_t indirect; /* through functions that are not shown */
	struct cost cost;
	const struct tally_entry *last_entry; /* for cost_add_once() */
};

typedef struct call_graph {
	struct event_tally event;
	struct cost all;
	GArray *nodes; /* by symbol */
	GArray *edges; /* heaviest first */
	size_t functions;
	size_t functions_shown;
	size_t edges_omitted;
	struct symbol_index *symbols;
} CallGraph;

/* Keeps the functions whose total is at least @cutoff percent or, if that is negative, the default. */
struct call_graph *call_graph_create(const struct profile *profile, const struct tally *tally,
				     struct naming naming, double cutoff);
void call_graph_destroy(struct call_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallGraph, call_graph_destroy)
