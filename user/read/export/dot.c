/* The call graph in Graphviz's language. */
#include <inttypes.h>
#include <math.h>

#include "base/function_name.h"
#include "base/text.h"
#include "read/analysis/call_graph.h"
#include "read/export/exporter.h"
#include "read/render/heading.h"

#define NAME_WIDTH 40
/* Graphviz refuses a quoted string of over 16 KB, and an escape can be five bytes. */
#define MAX_LABEL_CHARACTERS 1000

/* Appends one line of a quoted label. Graphviz reads escapes there, and HTML's entities too. */
static void append_name(GString *out, const char *name, size_t width)
{
	g_autofree char *shortened = function_name_shorten(name, width);
	const char *end =
		g_utf8_offset_to_pointer(shortened, MIN(g_utf8_strlen(shortened, -1), MAX_LABEL_CHARACTERS));

	for (const char *at = shortened; at < end; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *at);
		if (*at == '&')
			g_string_append(out, "amp;");
	}
}

/* A clock's cost is given in ticks, as in folded stacks, and any other in estimated events. */
static void append_cost(GString *out, const struct call_graph *graph, struct cost cost)
{
	if (graph->event.is_clock)
		g_string_append_printf(out, "%" PRIu64, cost.ticks);
	else
		g_string_append(out, event_amount(&graph->event, cost.weight).text);
}

static void append_share(GString *out, const struct call_graph *graph, const char *label, struct cost cost)
{
	g_string_append_printf(out, "\\n%s ", label);
	append_cost(out, graph, cost);
	g_string_append_printf(out, " (%.1f%%)", percent(cost.weight, graph->all.weight));
}

static void append_node(GString *out, const struct call_graph *graph, uint32_t symbol, uint64_t most_self,
			struct naming naming)
{
	const struct graph_node *node = &g_array_index(graph->nodes, struct graph_node, symbol);
	double heat = sqrt(percent(node->self.weight, most_self) / 100);

	g_string_append_printf(out, "  n%u [label=\"", symbol);
	append_name(out, node->symbol.name, naming.full_names ? SIZE_MAX : NAME_WIDTH);
	if (*node->symbol.library_name) {
		g_string_append(out, node->symbol.inlined ? "\\ninlined in " : "\\n");
		append_name(out, node->symbol.place, NAME_WIDTH);
	}
	append_share(out, graph, "self", node->self);
	append_share(out, graph, "total", node->total);
	g_string_append_printf(out, "\", fontsize=%.0f, fillcolor=\"0.07 %.2f 1\"];\n", 11 + 9 * heat,
			       0.03 + 0.6 * heat);
}

static void append_edge(GString *out, const struct call_graph *graph, const struct graph_edge *edge)
{
	double share = percent(edge->cost.weight, graph->all.weight);

	g_string_append_printf(out, "  n%u -> n%u [label=\" ", edge->caller, edge->callee);
	append_cost(out, graph, edge->cost);
	g_string_append_printf(out, "\", penwidth=%.1f, weight=%.0f%s];\n", 0.7 + 0.4 * sqrt(share),
			       1 + share, edge->indirect ? ", style=dashed" : "");
}

static void append_legend(GString *out, const struct call_graph *graph, const struct events *events)
{
	g_autofree char *heading = heading_line(events->profile, events->each);

	append_name(g_string_append(out, "  label=\""), heading, SIZE_MAX);
	g_string_append_printf(
		out,
		"\\l%zu of %zu functions are shown, and %zu light edge%s between them left out.\\l"
		"A dashed edge passes through functions that are not shown.\\l\";\n",
		graph->functions_shown, graph->functions, graph->edges_omitted, plural(graph->edges_omitted));
}

static void write_dot(GString *out, const struct export_request *request)
{
	const struct events *events = request->result->events;
	g_autoptr(CallGraph) graph =
		call_graph_create(events->profile, events->each->tally, request->naming, request->cutoff);
	const struct graph_node *nodes = (const struct graph_node *)graph->nodes->data;
	uint64_t most_self = 0;

	g_string_append(out,
			"digraph sysprof {\n"
			"  graph [fontname=Helvetica, labelloc=t, labeljust=l, nodesep=0.25, ranksep=0.25];\n"
			"  node [fontname=Helvetica, shape=box, style=\"filled,rounded\", color=gray40];\n"
			"  edge [fontname=Helvetica, fontsize=11, color=gray35];\n");
	append_legend(out, graph, events);
	for (uint32_t symbol = 0; symbol < graph->nodes->len; symbol++)
		most_self = MAX(most_self, nodes[symbol].self.weight);
	for (uint32_t symbol = 0; symbol < graph->nodes->len; symbol++) {
		if (nodes[symbol].shown)
			append_node(out, graph, symbol, most_self, request->naming);
	}
	for (size_t i = 0; i < graph->edges->len; i++)
		append_edge(out, graph, &g_array_index(graph->edges, struct graph_edge, i));
	g_string_append(out, "}\n");
}

const struct exporter dot_exporter = {
	.name = "dot",
	.extensions = { ".dot", ".gv" },
	.help = "a call graph for Graphviz",
	.cutoff_help = "for dot the " G_STRINGIFY(GRAPH_DEFAULT_NODES) " functions that say most",
	.options = EXPORT_TAKES_CUTOFF,
	.detail = DETAIL_FUNCTIONS,
	.write = write_dot,
};
