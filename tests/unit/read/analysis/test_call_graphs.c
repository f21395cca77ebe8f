#include "base/text.h"
#include "read/analysis/call_graph.h"
#include "read/analysis/call_tree.h"
#include "read/export/exporter.h"
#include "read/render/views.h"
#include "unit/support/scene.h"

static const struct table_style everything = { 0 };

static struct call_tree *grow(const struct scene *scene, enum tree_view view, const char *symbol,
			      double cutoff)
{
	struct call_tree *tree = call_tree_create(
		scene->profile, scene->tally,
		(struct tree_request){ .view = view, .symbol = symbol, .cutoff = cutoff }, NULL);

	assert_non_null(tree);
	return tree;
}

static char *tree_text(const struct scene *scene, enum tree_view view, const char *symbol, double cutoff)
{
	g_autoptr(CallTree) tree = grow(scene, view, symbol, cutoff);
	GString *out = g_string_new(NULL);

	call_tree_write(out, tree, &everything);
	return g_string_free(out, FALSE);
}

static struct scene *example(void)
{
	struct scene *scene = scene_create();

	scene_ticks(scene, "main;serve;hash", 40);
	scene_ticks(scene, "main;serve;reply;k:write", 30);
	scene_ticks(scene, "main;walk;walk;walk;hash", 19);
	scene_ticks(scene, "main;rare", 1);
	scene->next.stop = STOP_NO_RULE;
	scene_ticks(scene, "hash", 10);
	return scene;
}

static void trees_have_their_shape(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();
	g_autofree char *tree = tree_text(scene, TREE_FROM_ROOTS, NULL, 2);
	g_autofree char *callers = tree_text(scene, TREE_OF_CALLERS, "hash", 0);

	assert_string_equal(
		tree, "Call tree:\n"
		      "    self       %    total       %  symbol, which is called by the row or fork above\n"
		      "       0    0.0%       90   90.0%  main  in app\n"
		      "       0    0.0%       70   70.0%  |- serve\n"
		      "      40   40.0%       40   40.0%  |  |- hash\n"
		      "       0    0.0%       30   30.0%  |  `- reply\n"
		      "      30   30.0%       30   30.0%  |     write  in [kernel]\n"
		      "       0    0.0%       19   19.0%  `- walk (recursive)\n"
		      "      19   19.0%       19   19.0%     hash\n"
		      "\n"
		      "       0    0.0%       10   10.0%  [truncated]\n"
		      "      10   10.0%       10   10.0%  hash  in app\n"
		      "\n"
		      "1 branch left out, with a total below the cutoff of 2%.\n");
	assert_string_equal(callers,
			    "Callers of hash:\n"
			    "    self       %    total       %  symbol, which calls the row or fork above\n"
			    "      69   69.0%       69   69.0%  hash  in app\n"
			    "      40   40.0%       40   40.0%  |- serve\n"
			    "      40   40.0%       40   40.0%  |  main\n"
			    "      19   19.0%       19   19.0%  |- walk (recursive)\n"
			    "      19   19.0%       19   19.0%  |  main\n"
			    "      10   10.0%       10   10.0%  `- [truncated]\n");
}

/* Six functions that call each other at random, so nearly every stack is recursive. */
static struct scene *tangle(void)
{
	struct scene *scene = scene_create();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 300; i++) {
		g_autoptr(GString) frames = g_string_new("main");

		for (int depth = g_rand_int_range(random, 0, 12); depth > 0; depth--)
			g_string_append_printf(frames, ";f%d", g_rand_int_range(random, 0, 6));
		scene->next.stop = i % 10 ? STOP_ROOT : STOP_NO_RULE;
		scene_ticks(scene, frames->str, 1 + i % 3);
	}
	return scene;
}

static void assert_rows_add_up(const struct call_tree *tree, uint64_t ticks)
{
	g_autofree uint64_t *below = g_new0(uint64_t, tree->rows->len);
	uint64_t roots = tree->omitted.ticks;

	for (size_t i = tree->rows->len; i-- > 0;) {
		const struct tree_row *row = &g_array_index(tree->rows, struct tree_row, i);

		assert_int_equal(row->total.ticks, row->self.ticks + row->omitted.ticks + below[i]);
		*(row->depth ? &below[row->parent] : &roots) += row->total.ticks;
	}
	assert_int_equal(roots, ticks);
}

static const struct graph_node *node_called(const struct call_graph *graph, const char *name)
{
	for (size_t i = 0; i < graph->nodes->len; i++) {
		if (!g_strcmp0(g_array_index(graph->nodes, struct graph_node, i).symbol.name, name))
			return &g_array_index(graph->nodes, struct graph_node, i);
	}
	g_assert_not_reached();
}

static void every_view_has_the_totals_of_the_table(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = tangle();
	g_autoptr(Events) events = events_split(scene->profile, scene->tally);
	g_autoptr(Ranking) table = ranking_create(events, BY_SYMBOL, everything.naming);
	g_autoptr(CallGraph) graph = call_graph_create(scene->profile, scene->tally, everything.naming, 0);
	g_autoptr(CallTree) tree = grow(scene, TREE_FROM_ROOTS, NULL, 1);

	assert_int_equal(table->count, 7);
	assert_rows_add_up(tree, 600);
	for (const struct ranking_row *row = table->rows; row < table->rows + table->count; row++) {
		g_autoptr(CallTree) callers = grow(scene, TREE_OF_CALLERS, row->name, 0);
		g_autoptr(CallTree) callees = grow(scene, TREE_OF_CALLEES, row->name, 1);

		assert_rows_add_up(callees, row->costs->total.ticks);
		assert_int_equal(g_array_index(callers->rows, struct tree_row, 0).total.ticks,
				 row->costs->total.ticks);
		assert_int_equal(g_array_index(callers->rows, struct tree_row, 0).self.ticks,
				 row->costs->self.ticks);
		assert_int_equal(node_called(graph, row->name)->total.ticks, row->costs->total.ticks);
		assert_int_equal(node_called(graph, row->name)->self.ticks, row->costs->self.ticks);
	}
}

/* @expected is "caller>callee ticks" for each edge, with ~ for an indirect one. */
static void assert_edges(const struct scene *scene, double cutoff, const char *expected)
{
	g_autoptr(CallGraph) graph =
		call_graph_create(scene->profile, scene->tally, everything.naming, cutoff);
	g_autoptr(GString) edges = g_string_new(NULL);
	const struct graph_node *nodes = (const struct graph_node *)graph->nodes->data;

	for (size_t i = 0; i < graph->edges->len; i++) {
		const struct graph_edge *edge = &g_array_index(graph->edges, struct graph_edge, i);

		g_string_append_printf(edges, "%s%s%c%s %d", i ? ", " : "", nodes[edge->caller].symbol.name,
				       edge->indirect ? '~' : '>', nodes[edge->callee].symbol.name,
				       (int)edge->cost.ticks);
	}
	assert_string_equal(edges->str, expected);
}

static void edges_count_once_and_never_invent_a_call(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();

	scene_ticks(scene, "main;a;b;a;b;b;b", 8);
	scene_ticks(scene, "main;x;b", 1);
	scene_ticks(scene, "main;y;b", 1);
	assert_edges(scene, 20, "main>a 8, a>b 8, b>a 8, b>b 8, main~b 2");
}

static void the_default_graph_keeps_hot_leaves_over_long_chains(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id stack = scene_stack(scene, "main");

	for (int i = 0; i < 2 * GRAPH_DEFAULT_NODES; i++)
		stack = scene_call(scene, stack, scene_function(scene, scene->app, "link", i));
	scene_ticks_at(scene, scene_call(scene, stack, scene_function(scene, scene->app, "warm", 0)), 2);
	scene_ticks_at(scene, scene_call(scene, stack, scene_function(scene, scene->app, "hot", 0)), 98);

	g_autoptr(CallGraph) graph = call_graph_create(scene->profile, scene->tally, everything.naming, -1);

	assert_int_equal(graph->functions_shown, GRAPH_DEFAULT_NODES);
	assert_true(node_called(graph, "warm")->shown && node_called(graph, "main")->shown);
}

static void deep_trees_stay_on_the_screen(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	profile_id stack = 0;

	for (int i = 0; i < 8000; i++) {
		stack = scene_call(scene, stack,
				   scene_function(scene, scene->app, i % 2 ? "odd" : "even", 0));
		if (i % 100 == 99)
			scene_ticks_at(scene,
				       scene_call(scene, stack, scene_function(scene, scene->app, "leaf", 0)),
				       1);
	}

	g_autofree char *text = tree_text(scene, TREE_FROM_ROOTS, NULL, 0);
	g_autoptr(CallTree) tree = grow(scene, TREE_FROM_ROOTS, NULL, 0);
	g_autoptr(GString) json = g_string_new(NULL);

	for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1)
		assert_in_range(end - line, 0, 90);
	assert_contains(text, "[79] `- leaf\n");
	call_tree_write(json, tree, &(struct table_style){ .format = TABLE_JSON });

	g_autoptr(json_t) parsed = json_loads(json->str, 0, NULL);

	assert_int_equal(json_array_size(json_object_get(parsed, "rows")), 8080);
}

static void hostile_names_stay_text(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = scene_create();
	g_autoptr(GString) dot = g_string_new(NULL);

	scene_ticks(scene, "main;\"],URL=\"x\n\033&lt\\N\\", 1);

	g_autoptr(Events) events = events_split(scene->profile, scene->tally);
	g_autofree char *text = tree_text(scene, TREE_OF_CALLERS, "\"],URL=\"x\\x0a\\x1b&lt\\N\\", 0);

	events->each->name = "\"";
	exporter_called("dot")->write(
		dot, &(struct export_request){ .result = &(struct query_result){ .events = events },
					       .cutoff = -1 });
	assert_contains(dot->str, "[label=\"\\\"],URL=\\\"x\\\\x0a\\\\x1b&amp;lt\\\\N\\\\\\napp\\nself 1 "
				  "(100.0%)\\ntotal 1 (100.0%)\",");
	assert_contains(dot->str, "  label=\"10.0 s on 2 CPUs at 100 Hz (\\\"): 1 tick, 100.0% busy\\l");
	assert_lacks(text, "\033");
}

static void a_tree_is_also_csv(G_GNUC_UNUSED void **state)
{
	g_autoptr(Scene) scene = example();
	g_autoptr(CallTree) tree = grow(scene, TREE_OF_CALLEES, "reply", 0);
	g_autoptr(GString) csv = g_string_new(NULL);

	call_tree_write(csv, tree, &(struct table_style){ .format = TABLE_CSV });
	assert_string_equal(csv->str,
			    "name,library,self,total,self_percent,total_percent,self_weight,total_weight,"
			    "omitted_ticks,depth,parent,inlined,recursive\n"
			    "\"reply\",\"app\",0,30,0.0,30.0,0,300000000,0,0,,false,false\n"
			    "\"write\",\"[kernel]\",30,30,30.0,30.0,300000000,300000000,0,1,0,false,false\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(trees_have_their_shape),
		cmocka_unit_test(every_view_has_the_totals_of_the_table),
		cmocka_unit_test(edges_count_once_and_never_invent_a_call),
		cmocka_unit_test(the_default_graph_keeps_hot_leaves_over_long_chains),
		cmocka_unit_test(deep_trees_stay_on_the_screen),
		cmocka_unit_test(hostile_names_stay_text),
		cmocka_unit_test(a_tree_is_also_csv),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
