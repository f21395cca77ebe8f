#include "read/analysis/call_tree.h"

#include <stddef.h>

#include "base/error.h"
#include "base/text.h"
#include "profile/table.h"

#define AUTOMATIC_SHARE 0.005
#define MAX_SUGGESTIONS 5

/* Node 0 stands above the roots. */
struct node {
	uint32_t parent;
	uint32_t symbol;
	uint32_t first_child;
	uint32_t next_sibling;
	struct cost total;
	struct cost self;
	bool recursive;
};

#define NODE_SHAPE ((struct table_shape){ sizeof(struct node), offsetof(struct node, first_child) })

struct mark {
	bool examined;
	bool wanted;
	const struct tally_entry *last_entry; /* that was counted from it */
};

struct builder {
	const struct profile *profile;
	struct call_tree *tree;
	struct table nodes;
	GArray *marks; /* by symbol */
	uint32_t first_root;
	uint64_t weight; /* of all the roots */
};

static struct node *node_at(const struct builder *builder, uint32_t number)
{
	return table_row(&builder->nodes, NODE_SHAPE, number);
}

static struct callable callable_at(const struct builder *builder, uint32_t number)
{
	return callable_of(builder->profile, builder->tree->symbol_index, node_at(builder, number)->symbol);
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t symbol)
{
	uint32_t next = builder->nodes.end;
	uint32_t number = table_intern(&builder->nodes, NODE_SHAPE,
				       &(struct node){ .parent = parent, .symbol = symbol });

	if (number == next) {
		uint32_t *first = parent ? &node_at(builder, parent)->first_child : &builder->first_root;

		node_at(builder, number)->next_sibling = *first;
		*first = number;
	}
	return number;
}

/* Follows @path from @start to its end or, among callers, back to its beginning. */
static void add_path(struct builder *builder, const GArray *path, size_t start,
		     const struct tally_entry *entry)
{
	bool outwards = builder->tree->request.view == TREE_OF_CALLERS;
	size_t steps = outwards ? start + 1 : path->len - start;
	uint32_t at = 0;

	builder->weight += entry->cost.weight;
	for (size_t step = 0; step < steps; step++) {
		uint32_t symbol = g_array_index(path, uint32_t, outwards ? start - step : start + step);

		if (at && node_at(builder, at)->symbol == symbol) {
			node_at(builder, at)->recursive = true;
			continue;
		}
		at = child_of(builder, at, symbol);
		cost_add(&node_at(builder, at)->total, entry->cost);
		if (outwards && start + 1 == path->len)
			cost_add(&node_at(builder, at)->self, entry->cost);
	}
	if (!outwards)
		cost_add(&node_at(builder, at)->self, entry->cost);
}

static bool is_wanted(const struct tree_request *request, struct callable callable)
{
	if (request->only)
		return callable_equal(request->only, &callable);

	g_autofree char *label = g_strconcat(callable.name, callable.inlined ? " (inlined)" : NULL, NULL);
	g_autofree char *escaped = text_escaped(label);
	g_autofree char *shortened = text_shorten(escaped, MAX_NAME_WIDTH);
	const char *const spellings[] = { callable.name, escaped, shortened, NULL };

	return g_strv_contains(spellings, request->symbol);
}

static struct mark *mark_of(struct builder *builder, uint32_t symbol)
{
	if (symbol >= builder->marks->len)
		g_array_set_size(builder->marks, symbol + 1);

	struct mark *mark = &g_array_index(builder->marks, struct mark, symbol);

	if (!mark->examined)
		mark->wanted = is_wanted(&builder->tree->request,
					 callable_of(builder->profile, builder->tree->symbol_index, symbol));
	mark->examined = true;
	return mark;
}

static void add_from_symbol(struct builder *builder, const GArray *path, const struct tally_entry *entry)
{
	for (size_t step = 0; step < path->len; step++) {
		size_t at = builder->tree->request.view == TREE_OF_CALLERS ? path->len - 1 - step : step;
		struct mark *mark = mark_of(builder, g_array_index(path, uint32_t, at));

		if (mark->wanted && mark->last_entry != entry)
			add_path(builder, path, at, entry);
		mark->last_entry = entry;
	}
}

static void add_entries(struct builder *builder, const struct tally *tally)
{
	g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (size_t i = 0; i < count; i++) {
		call_path(builder->tree->symbol_index, &entries[i], path);
		if (builder->tree->request.view == TREE_FROM_ROOTS)
			add_path(builder, path, 0, &entries[i]);
		else
			add_from_symbol(builder, path, &entries[i]);
	}
}

static int compare_nodes(const void *left, const void *right, void *builder)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	uint64_t a_weight = node_at(builder, a)->total.weight, b_weight = node_at(builder, b)->total.weight;

	if (a_weight != b_weight)
		return a_weight > b_weight ? -1 : 1;
	return strcmp(callable_at(builder, a).name, callable_at(builder, b).name)
		       ?: strcmp(callable_at(builder, a).library, callable_at(builder, b).library);
}

/* A row that waits for its turn. */
struct pending {
	uint32_t node;
	struct tree_row row;
};

/* Stacks the siblings from @first that are shown, the heaviest on top, and returns the sum of the others. */
static struct cost push_siblings(struct builder *builder, uint32_t first, struct tree_row place, size_t top,
				 GArray *stack)
{
	struct call_tree *tree = builder->tree;
	g_autoptr(GArray) siblings = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	bool asked_for = !place.depth && tree->request.view != TREE_FROM_ROOTS;
	struct cost omitted = { 0 };
	size_t shown = 0;

	for (uint32_t at = first; at; at = node_at(builder, at)->next_sibling)
		g_array_append_val(siblings, at);
	g_array_sort_with_data(siblings, compare_nodes, builder);
	for (size_t i = 0; i < siblings->len; i++) {
		struct cost total = node_at(builder, g_array_index(siblings, uint32_t, i))->total;

		if (asked_for ||
		    ((!top || i < top) && percent(total.weight, tree->all.weight) >= tree->cutoff)) {
			shown++;
		} else {
			cost_add(&omitted, total);
		}
	}
	tree->omitted_rows += siblings->len - shown;
	place.has_siblings = shown > 1;
	for (size_t i = shown; i-- > 0;) {
		struct pending pending = { g_array_index(siblings, uint32_t, i), place };

		pending.row.is_last = i + 1 == shown;
		g_array_append_val(stack, pending);
	}
	return omitted;
}

/* With a stack of its own, since a tree may be thousands of frames deep. */
static void list_rows(struct builder *builder, size_t top)
{
	struct call_tree *tree = builder->tree;
	g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(struct pending));

	tree->omitted = push_siblings(builder, builder->first_root, (struct tree_row){ 0 }, top, stack);
	while (stack->len) {
		struct pending next = g_array_index(stack, struct pending, stack->len - 1);
		const struct node *node = node_at(builder, next.node);
		struct tree_row below = { .parent = tree->rows->len, .depth = next.row.depth + 1 };

		g_array_set_size(stack, stack->len - 1);
		next.row.callable = callable_at(builder, next.node);
		next.row.total = node->total;
		next.row.self = node->self;
		next.row.recursive = node->recursive;
		next.row.omitted = push_siblings(builder, node->first_child, below, top, stack);
		g_array_append_val(tree->rows, next.row);
	}
}

/* The busiest names that hold @part, or that @part holds, in either case. */
static void suggest(GPtrArray *names, const struct ranking *ranking, const char *part)
{
	for (size_t i = 0; i < ranking->count && names->len < MAX_SUGGESTIONS; i++) {
		const char *name = ranking->rows[i].name;

		if ((strcasestr(name, part) || strcasestr(part, name)) &&
		    !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
			g_ptr_array_add(names, (char *)name);
	}
}

static void fail_unknown(const struct profile *profile, const struct tally *tally, const char *symbol,
			 struct naming naming, GError **error)
{
	g_autoptr(Ranking) ranking = ranking_create(profile, tally, BY_SYMBOL, naming);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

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
				   struct tree_request request, const struct table_style *style,
				   GError **error)
{
	g_autoptr(CallTree) tree = g_new(struct call_tree, 1);
	g_autoptr(GArray) marks = g_array_new(FALSE, TRUE, sizeof(struct mark));
	struct builder builder = { .profile = profile, .tree = tree, .marks = marks };

	*tree = (struct call_tree){
		.request = request,
		.event = event_of(profile, tally),
		.all = { tally_cost(tally).ticks, tally_cost(tally).weight },
		.cutoff = style->cutoff,
		.rows = g_array_new(FALSE, FALSE, sizeof(struct tree_row)),
		.profile = profile,
		.symbol_index = symbol_index_create(profile, style->naming),
	};
	table_init(&builder.nodes, NODE_SHAPE);
	add_entries(&builder, tally);
	if (tree->cutoff < 0)
		tree->cutoff = AUTOMATIC_SHARE * percent(builder.weight, tree->all.weight);
	list_rows(&builder, style->top);
	table_deinit(&builder.nodes);
	if (tree->rows->len || request.view == TREE_FROM_ROOTS)
		return g_steal_pointer(&tree);
	fail_unknown(profile, tally, request.symbol, style->naming, error);
	return NULL;
}

void call_tree_destroy(struct call_tree *tree)
{
	if (!tree)
		return;
	g_array_unref(tree->rows);
	symbol_index_destroy(tree->symbol_index);
	g_free(tree);
}
