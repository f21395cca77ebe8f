#include "read/analysis/call_graph.h"

#include "base/table.h"
#include "base/text.h"

#define GRAPH_CUTOFF 0.5
/* When the user gives a cutoff, edges are kept down to this fraction of it. */
#define EDGE_PART 0.2

#define EDGE_SHAPE ((struct table_shape){ sizeof(struct graph_edge), 3 * sizeof(uint32_t) })

static struct graph_node *node_at(const struct call_graph *graph, uint32_t symbol)
{
	return &g_array_index(graph->nodes, struct graph_node, symbol);
}

static struct graph_edge *edge_at(const struct call_graph *graph, size_t index)
{
	return &g_array_index(graph->edges, struct graph_edge, index);
}

static void sum_nodes(struct call_graph *graph, const struct tally *tally)
{
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		struct call_path path = symbol_index_path(graph->symbols, entry);

		for (size_t level = 0; level < path.depth; level++) {
			uint32_t symbol = call_path_at(path, level);
			struct graph_node *node = array_slot(graph->nodes, symbol, sizeof(*node));

			if (!node->last_entry)
				node->symbol = symbol_index_symbol(graph->symbols, symbol);
			cost_add_once(&node->total, &node->last_entry, entry);
			if (level + 1 == path.depth)
				cost_add(&node->self, entry->cost);
		}
	}
}

static void add_edges(const struct call_graph *graph, struct table *sums, const struct tally_entry *entry)
{
	struct call_path path = symbol_index_path(graph->symbols, entry);
	struct graph_edge key = { 0 };
	bool has_caller = false;

	for (size_t level = 0; level < path.depth; level++) {
		key.callee = call_path_at(path, level);
		if (!node_at(graph, key.callee)->shown) {
			key.indirect = true;
			continue;
		}
		if (has_caller) {
			struct graph_edge *edge = table_intern_row(sums, EDGE_SHAPE, &key);

			cost_add_once(&edge->cost, &edge->last_entry, entry);
		}
		key = (struct graph_edge){ .caller = key.callee };
		has_caller = true;
	}
}

static int compare_edges(const void *left, const void *right)
{
	const struct graph_edge *a = left, *b = right;

	return (a->cost.weight < b->cost.weight) - (a->cost.weight > b->cost.weight);
}

/* Replaces the edges with those between the nodes that are marked as shown. */
static void sum_edges(struct call_graph *graph, const struct tally *tally)
{
	struct table sums;
	size_t count;

	table_init(&sums, EDGE_SHAPE);
	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		add_edges(graph, &sums, entry);
	g_array_append_vals(g_array_set_size(graph->edges, 0), table_row(&sums, EDGE_SHAPE, 1), sums.end - 1);
	table_deinit(&sums);
	g_array_sort(graph->edges, compare_edges);
}

struct interest {
	uint32_t symbol;
	uint64_t heaviest_in;
	uint64_t heaviest_out;
	double score;
};

static int compare_interests(const void *left, const void *right)
{
	const struct interest *a = left, *b = right;

	return (a->score < b->score) - (a->score > b->score)
		       ?: (a->symbol > b->symbol) - (a->symbol < b->symbol);
}

/*
 * The largest totals are mostly links in chains, which one dashed edge can stand for. So a function
 * scores by the ticks that end in it, and by those that bypass its heaviest callee or its heaviest caller.
 */
static void keep_highest_scores(struct call_graph *graph)
{
	g_autofree struct interest *interests = g_new0(struct interest, graph->nodes->len);

	for (size_t i = 0; i < graph->edges->len; i++) {
		const struct graph_edge *edge = edge_at(graph, i);
		struct interest *caller = &interests[edge->caller], *callee = &interests[edge->callee];

		if (caller == callee)
			continue;
		caller->heaviest_out = MAX(caller->heaviest_out, edge->cost.weight);
		callee->heaviest_in = MAX(callee->heaviest_in, edge->cost.weight);
	}
	for (uint32_t symbol = 0; symbol < graph->nodes->len; symbol++) {
		const struct graph_node *node = node_at(graph, symbol);
		struct interest *interest = &interests[symbol];
		double total = node->total.weight;

		interest->symbol = symbol;
		interest->score = !node->shown ? -1
					       : 2.0 * node->self.weight + (total - interest->heaviest_out) +
							 (total - interest->heaviest_in) / 2;
	}
	qsort(interests, graph->nodes->len, sizeof(*interests), compare_interests);
	for (size_t i = GRAPH_DEFAULT_NODES; i < graph->nodes->len; i++)
		node_at(graph, interests[i].symbol)->shown = false;
}

/* Each node keeps its heaviest caller, so that none is taken for a root. */
static void prune_edges(struct call_graph *graph, double cutoff)
{
	g_autofree bool *reached = g_new0(bool, graph->nodes->len);
	size_t kept = 0;

	for (size_t i = 0; i < graph->edges->len; i++) {
		struct graph_edge edge = *edge_at(graph, i);

		if (reached[edge.callee] && percent(edge.cost.weight, graph->all.weight) < cutoff)
			continue;
		reached[edge.callee] |= edge.caller != edge.callee;
		*edge_at(graph, kept++) = edge;
	}
	graph->edges_omitted = graph->edges->len - kept;
	g_array_set_size(graph->edges, kept);
}

struct call_graph *call_graph_create(const struct profile *profile, const struct tally *tally,
				     struct naming naming, double cutoff)
{
	struct call_graph *graph = g_new(struct call_graph, 1);

	*graph = (struct call_graph){
		.event = event_of(profile, tally),
		.all = tally_cost(tally),
		.nodes = g_array_new(FALSE, TRUE, sizeof(struct graph_node)),
		.edges = g_array_new(FALSE, FALSE, sizeof(struct graph_edge)),
		.symbols = symbol_index_create(profile, naming),
	};
	sum_nodes(graph, tally);
	for (uint32_t symbol = 0; symbol < graph->nodes->len; symbol++) {
		struct graph_node *node = node_at(graph, symbol);

		node->shown = node->total.ticks && percent(node->total.weight, graph->all.weight) >=
							   (cutoff < 0 ? GRAPH_CUTOFF : cutoff);
		graph->functions += node->total.ticks > 0;
		graph->functions_shown += node->shown;
	}
	sum_edges(graph, tally);
	if (cutoff < 0 && graph->functions_shown > GRAPH_DEFAULT_NODES) {
		keep_highest_scores(graph);
		graph->functions_shown = GRAPH_DEFAULT_NODES;
		sum_edges(graph, tally);
	}
	prune_edges(graph, cutoff < 0 ? GRAPH_CUTOFF : cutoff * EDGE_PART);
	return graph;
}

void call_graph_destroy(struct call_graph *graph)
{
	g_array_unref(graph->nodes);
	g_array_unref(graph->edges);
	symbol_index_destroy(graph->symbols);
	g_free(graph);
}
