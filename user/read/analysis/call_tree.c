#include "read/analysis/call_tree.h"

#include "base/error.h"
#include "base/function_name.h"
#include "base/text.h"
#include "read/analysis/ranking.h"

#define AUTOMATIC_SHARE 0.005
#define MAX_SUGGESTIONS 5

struct links {
	uint32_t first_child;
	uint32_t next_sibling;
};

/* Whether a symbol is the one that was asked for. */
struct symbol_mark {
	bool examined;
	bool wanted;
	const struct tally_entry *last_entry; /* that was counted from it */
};

struct builder {
	struct call_tree *tree;
	struct links *links; /* by node, once all paths are added */
	GArray *recursive;   /* of bool, by node */
	GArray *leaf_costs;  /* by node, among callers: of the paths that end in the symbol itself */
	GArray *marks;       /* by symbol */
};

/* Follows @path from level @start to its end or, among callers, back to its beginning. */
static void add_path(struct builder *builder, struct call_path path, size_t start, struct cost cost)
{
	struct stack_tree *stacks = builder->tree->stacks;
	bool outwards = builder->tree->request.view == TREE_OF_CALLERS;
	size_t steps = outwards ? start + 1 : path.depth - start;
	uint32_t node = ROOT_NODE, previous = 0;

	for (size_t step = 0; step < steps; step++) {
		uint32_t label = stack_tree_symbol_label(
			stacks, call_path_at(path, outwards ? start - step : start + step));

		if (label == previous) {
			*(bool *)array_slot(builder->recursive, node, sizeof(bool)) = true;
			continue;
		}
		node = stack_tree_descend(stacks, node, label);
		previous = label;
		if (outwards && start + 1 == path.depth)
			cost_add(array_slot(builder->leaf_costs, node, sizeof(cost)), cost);
	}
	stack_tree_count(stacks, node, cost);
}

static bool is_wanted(const struct call_tree *tree, struct symbol symbol)
{
	const struct tree_request *request = &tree->request;
	const struct symbol *only = request->only;

	if (only)
		return g_str_equal(only->name, symbol.name) &&
		       g_str_equal(request->only_script ?: "",
				   profile_string(tree->stacks->profile, symbol.script)) &&
		       g_str_equal(only->library_name, symbol.library_name) && only->start == symbol.start;

	g_autofree char *marked = g_strconcat(symbol.name, " (inlined)", NULL);

	return function_name_is_spelled(symbol.name, request->symbol) ||
	       function_name_is_spelled(marked, request->symbol);
}

/* Adds @path once for each function in it that has the wanted name. */
static void add_from_symbol(struct builder *builder, struct call_path path, const struct tally_entry *entry)
{
	const struct call_tree *tree = builder->tree;

	for (size_t step = 0; step < path.depth; step++) {
		size_t level = tree->request.view == TREE_OF_CALLERS ? path.depth - 1 - step : step;
		uint32_t symbol = call_path_at(path, level);
		struct symbol_mark *mark = array_slot(builder->marks, symbol, sizeof(*mark));

		if (!mark->examined)
			mark->wanted = is_wanted(tree, symbol_index_symbol(tree->stacks->symbols, symbol));
		mark->examined = true;
		if (mark->wanted && mark->last_entry != entry)
			add_path(builder, path, level, entry->cost);
		mark->last_entry = entry;
	}
}

static void add_entries(struct builder *builder, const struct tally *tally)
{
	struct stack_tree *stacks = builder->tree->stacks;
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		struct call_path path = symbol_index_path(stacks->symbols, entry);

		if (builder->tree->request.view == TREE_FROM_ROOTS)
			add_path(builder, path, 0, entry->cost);
		else
			add_from_symbol(builder, path, entry);
	}
	stack_tree_sum(stacks);
	builder->links = g_new0(struct links, stacks->nodes.end);
	for (uint32_t node = 1; node < stacks->nodes.end; node++) {
		struct links *parent = &builder->links[stack_tree_node(stacks, node).parent];

		builder->links[node].next_sibling = parent->first_child;
		parent->first_child = node;
	}
}

/* The heaviest first, and then by name and library. */
static int compare_nodes(const void *left, const void *right, void *stacks)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	uint64_t a_weight = stack_tree_total(stacks, a).weight, b_weight = stack_tree_total(stacks, b).weight;
	const struct frame_label *one = stack_tree_label(stacks, a), *other = stack_tree_label(stacks, b);

	if (a_weight != b_weight)
		return a_weight > b_weight ? -1 : 1;
	return strcmp(one->name, other->name) ?: strcmp(one->library, other->library);
}

/* A row that is yet to be listed. */
struct pending_row {
	uint32_t node;
	struct tree_row row;
};

/*
 * Pushes the children of @parent that are shown, the heaviest on top, and returns the cost of the others.
 * Their rows start as copies of @row.
 */
static struct cost push_children(struct builder *builder, uint32_t parent, struct tree_row row, GArray *stack)
{
	struct call_tree *tree = builder->tree;
	g_autoptr(GArray) siblings = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	bool asked_for = !row.depth && tree->request.view != TREE_FROM_ROOTS;
	struct cost omitted = { 0 };
	size_t top = tree->request.top, shown = 0;

	for (uint32_t at = builder->links[parent].first_child; at; at = builder->links[at].next_sibling)
		g_array_append_val(siblings, at);
	g_array_sort_with_data(siblings, compare_nodes, tree->stacks);
	for (size_t i = 0; i < siblings->len; i++) {
		struct cost total = stack_tree_total(tree->stacks, g_array_index(siblings, uint32_t, i));

		if (asked_for ||
		    ((!top || i < top) && percent(total.weight, tree->all.weight) >= tree->cutoff))
			shown++;
		else
			cost_add(&omitted, total);
	}
	tree->omitted_rows += siblings->len - shown;
	row.has_siblings = shown > 1;
	for (size_t i = shown; i-- > 0;) {
		struct pending_row pending = { g_array_index(siblings, uint32_t, i), row };

		pending.row.is_last = i + 1 == shown;
		g_array_append_val(stack, pending);
	}
	return omitted;
}

static struct cost self_cost(const struct builder *builder, uint32_t node)
{
	const struct stack_tree *stacks = builder->tree->stacks;
	struct cost self = stack_tree_total(stacks, node);

	if (builder->tree->request.view == TREE_OF_CALLERS)
		return *(struct cost *)array_slot(builder->leaf_costs, node, sizeof(self));
	for (uint32_t at = builder->links[node].first_child; at; at = builder->links[at].next_sibling) {
		self.ticks -= stack_tree_total(stacks, at).ticks;
		self.weight -= stack_tree_total(stacks, at).weight;
	}
	return self;
}

/* This does not recurse, since a tree may be thousands of frames deep. */
static void list_rows(struct builder *builder)
{
	struct call_tree *tree = builder->tree;
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct pending_row));

	tree->omitted = push_children(builder, ROOT_NODE, (struct tree_row){ 0 }, stack);
	while (stack->len) {
		struct pending_row next = g_array_index(stack, struct pending_row, stack->len - 1);
		struct tree_row below = { .parent = tree->rows->len, .depth = next.row.depth + 1 };

		g_array_set_size(stack, stack->len - 1);
		next.row.label = *stack_tree_label(tree->stacks, next.node);
		next.row.total = stack_tree_total(tree->stacks, next.node);
		next.row.self = self_cost(builder, next.node);
		next.row.recursive = *(bool *)array_slot(builder->recursive, next.node, sizeof(bool));
		next.row.omitted = push_children(builder, next.node, below, stack);
		g_array_append_val(tree->rows, next.row);
	}
}

/* Adds the busiest names that contain @part or that @part contains, ignoring case. */
static void suggest(GPtrArray *names, const struct ranking *ranking, const char *part)
{
	for (size_t i = 0; i < ranking->count && names->len < MAX_SUGGESTIONS; i++) {
		const char *name = ranking->rows[i].name;

		if (!strcasestr(name, part) && !strcasestr(part, name))
			continue;

		g_autofree char *shortened = function_name_shorten(name, MAX_NAME_WIDTH);

		if (!g_ptr_array_find_with_equal_func(names, shortened, g_str_equal, NULL))
			g_ptr_array_add(names, g_steal_pointer(&shortened));
	}
}

static void fail_unknown(const struct profile *profile, const struct tally *tally, const char *symbol,
			 struct naming naming, GError **error)
{
	g_autoptr(Events) events = events_split(profile, tally);
	g_autoptr(Ranking) ranking = ranking_create(events, BY_SYMBOL, naming);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	suggest(names, ranking, symbol);

	const char *lead = names->len ? " Did you mean: " : ranking->count ? " The busiest are: " : "";

	if (!names->len)
		suggest(names, ranking, "");
	g_ptr_array_add(names, NULL);

	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);

	fail(error,
	     "no tick has a symbol called '%s' in its stack.%s%s%s `sysprof report --top 0` lists them all",
	     symbol, lead, list, *list ? "." : "");
}

struct call_tree *call_tree_create(const struct profile *profile, const struct tally *tally,
				   struct tree_request request, GError **error)
{
	g_autoptr(CallTree) tree = g_new(struct call_tree, 1);
	g_autoptr(GArray) marks = g_array_new(FALSE, TRUE, sizeof(struct symbol_mark));
	g_autoptr(GArray) recursive = g_array_new(FALSE, TRUE, sizeof(bool));
	g_autoptr(GArray) leaf_costs = g_array_new(FALSE, TRUE, sizeof(struct cost));
	struct builder builder = { tree, NULL, recursive, leaf_costs, marks };

	*tree = (struct call_tree){
		.request = request,
		.event = event_of(profile, tally),
		.all = tally_cost(tally),
		.cutoff = request.cutoff,
		.rows = g_array_new(FALSE, FALSE, sizeof(struct tree_row)),
		.stacks = stack_tree_create(profile, request.naming),
	};
	add_entries(&builder, tally);
	if (tree->cutoff < 0)
		tree->cutoff = AUTOMATIC_SHARE *
			       percent(stack_tree_total(tree->stacks, ROOT_NODE).weight, tree->all.weight);
	list_rows(&builder);
	g_free(builder.links);
	if (tree->rows->len || request.view == TREE_FROM_ROOTS)
		return g_steal_pointer(&tree);
	fail_unknown(profile, tally, request.symbol, request.naming, error);
	return NULL;
}

void call_tree_destroy(struct call_tree *tree)
{
	g_array_unref(tree->rows);
	stack_tree_destroy(tree->stacks);
	g_free(tree);
}
