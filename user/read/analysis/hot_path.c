#include "read/analysis/hot_path.h"

#include "base/table.h"
#include "base/text.h"

/* The path goes on to a callee that has this much of its caller's cost, and of its program's. */
#define LEAST_OF_CALLER 25
#define LEAST_OF_PROGRAM 10
/* A function that has this much of all the cost is on the path, whoever calls it, unless it is plumbing. */
#define DOMINANT_PERCENT 20

/* How much a frame tells, from the most to the least. */
enum rank {
	RANK_UNSET,
	RANK_OWN_SCRIPT,
	RANK_PACKAGE_SCRIPT,
	RANK_TOP_LEVEL,
	RANK_STANDARD_SCRIPT,
	RANK_OWN,
	RANK_PACKAGE,
	RANK_UNNAMED,
	RANK_PLUMBING,
	RANK_KERNEL,
	RANK_NOTHING,
};

struct symbol_facts {
	uint32_t rank;
	uint32_t position; /* in the reduced stack, if that has the symbol there */
};

/*
 * A node of the tree of reduced stacks, which comes after its parent. The root's children are programs. The
 * label of each is the id of its name plus one, and the labels of all other nodes are symbols.
 */
struct node {
	uint32_t parent;
	uint32_t label;
};

/* A node at which stacks end. Few do, and there may be millions of nodes, so these facts are kept apart. */
struct end {
	uint32_t node;
	uint32_t program; /* a node */
	uint64_t weight;
};

#define ROOT_NODE 0
#define NODE_SHAPE ((struct table_shape){ sizeof(struct node), sizeof(struct node) })
#define END_SHAPE ((struct table_shape){ sizeof(struct end), offsetof(struct end, program) })

struct path_finder {
	struct symbol_index *symbols;
	GArray *facts;   /* by symbol */
	GArray *reduced; /* the symbols of the stack at hand */
	struct table ends;
	struct node *nodes;
	uint32_t node_count;
	uint64_t *weights; /* by node: of the stacks that end at it or under it */
};

/* A script's top level starts it, as _start does a native program. V8 gives it no name. */
static bool is_top_level(struct symbol symbol)
{
	static const char *const names[] = { "<module>",       "{main}",    "<main>", "<top (required)>",
					     "(main program)", "(require)", NULL };

	return g_strv_contains(names, symbol.name) ||
	       (symbol.start == script_start(1, 1) && g_str_equal(symbol.name, "(anonymous)"));
}

static enum rank rank_of(struct symbol symbol, struct frame_class class)
{
	if (class.role == ROLE_START_UP || class.role == ROLE_UNKNOWN || class.is_builtin)
		return RANK_NOTHING;
	if (class.language && class.role == ROLE_STANDARD)
		return RANK_STANDARD_SCRIPT;
	if (class.language)
		return is_top_level(symbol)     ? RANK_TOP_LEVEL
		       : class.role == ROLE_OWN ? RANK_OWN_SCRIPT
						: RANK_PACKAGE_SCRIPT;
	if (!symbol.has_name)
		return frame_is_plumbing(class) ? RANK_NOTHING : RANK_UNNAMED;
	if (frame_is_plumbing(class))
		return class.role == ROLE_KERNEL ? RANK_KERNEL : RANK_PLUMBING;
	return class.role == ROLE_OWN ? RANK_OWN : RANK_PACKAGE;
}

static struct symbol_facts *facts_of(struct path_finder *finder, uint32_t symbol)
{
	struct symbol_facts *facts = array_slot(finder->facts, symbol, sizeof(*facts));

	if (!facts->rank)
		facts->rank = rank_of(symbol_index_symbol(finder->symbols, symbol),
				      symbol_index_class(finder->symbols, symbol));
	return facts;
}

/* A symbol that is there already takes the stack back to that place. */
static void keep(struct path_finder *finder, uint32_t symbol)
{
	struct symbol_facts *facts = facts_of(finder, symbol);
	GArray *reduced = finder->reduced;

	if (facts->position < reduced->len && g_array_index(reduced, uint32_t, facts->position) == symbol)
		g_array_set_size(reduced, facts->position);
	facts->position = reduced->len;
	g_array_append_val(reduced, symbol);
}

/* A lone main() or a row of addresses says little, so what they call is kept too, if it has the next rank. */
static bool needs_callees(enum rank rank, size_t kept)
{
	return rank == RANK_UNNAMED || ((rank == RANK_OWN_SCRIPT || rank == RANK_OWN) && kept == 1);
}

static void reduce(struct path_finder *finder, profile_id stack)
{
	size_t depth, innermost = 0;
	const uint32_t *frames = symbol_index_stack(finder->symbols, stack, &depth);
	enum rank best = RANK_NOTHING;

	for (size_t i = 0; i < depth; i++) {
		enum rank rank = facts_of(finder, frames[i])->rank;

		innermost = rank < best ? i : innermost;
		best = MIN(best, rank);
	}
	g_array_set_size(finder->reduced, 0);
	for (size_t i = best == RANK_NOTHING ? 1 : depth; i-- > 0;)
		if (facts_of(finder, frames[i])->rank == best)
			keep(finder, frames[i]);
	for (size_t i = needs_callees(best, finder->reduced->len) ? innermost : 0; i-- > 0;)
		if (facts_of(finder, frames[i])->rank == best + 1)
			keep(finder, frames[i]);
}

/* The threads of a server run the same stacks, and each is reduced only once. */
struct known_stack {
	profile_id program;
	profile_id stack;
	uint32_t end; /* the number of its row */
};

#define KNOWN_SHAPE ((struct table_shape){ sizeof(struct known_stack), offsetof(struct known_stack, end) })

static uint32_t add_stack(struct path_finder *finder, struct table *nodes, const struct known_stack *stack)
{
	/* A row of zeros would be the root itself. */
	uint32_t program = table_intern(nodes, NODE_SHAPE, &(struct node){ ROOT_NODE, stack->program + 1 });
	uint32_t node = program;

	reduce(finder, stack->stack);
	for (size_t i = 0; i < finder->reduced->len; i++)
		node = table_intern(nodes, NODE_SHAPE,
				    &(struct node){ node, g_array_index(finder->reduced, uint32_t, i) });
	return table_intern(&finder->ends, END_SHAPE, &(struct end){ node, program, 0 });
}

static struct end *end_at(const struct path_finder *finder, uint32_t number)
{
	return table_row(&finder->ends, END_SHAPE, number);
}

static void add_stacks(struct path_finder *finder, const struct profile *profile, const struct tally *tally)
{
	struct table known, nodes;
	size_t count;

	table_init(&known, KNOWN_SHAPE);
	table_init(&nodes, NODE_SHAPE);
	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		profile_id program =
			profile_process(profile, profile_thread(profile, entry->thread)->process)->name;
		struct known_stack *stack = table_intern_row(
			&known, KNOWN_SHAPE, &(struct known_stack){ program, entry->stack, 0 });

		stack->end = stack->end ?: add_stack(finder, &nodes, stack);
		end_at(finder, stack->end)->weight += entry->cost.weight;
	}
	finder->node_count = nodes.end;
	finder->nodes = (struct node *)g_steal_pointer(&nodes.rows);
	table_deinit(&nodes);
	table_deinit(&known);
}

static uint64_t weight_of(const struct path_finder *finder, uint32_t node)
{
	return finder->weights[node];
}

static uint64_t self_weight_of(const struct path_finder *finder, uint32_t node)
{
	return end_at(finder, *table_slot(&finder->ends, END_SHAPE, &node))->weight;
}

static uint32_t label_of(const struct path_finder *finder, uint32_t node)
{
	return finder->nodes[node].label;
}

static uint32_t parent_of(const struct path_finder *finder, uint32_t node)
{
	return finder->nodes[node].parent;
}

static bool is_function(const struct path_finder *finder, uint32_t node)
{
	return parent_of(finder, node) != ROOT_NODE;
}

static const char *name_of(const struct path_finder *finder, uint32_t symbol)
{
	return symbol_index_symbol(finder->symbols, symbol).name;
}

/* Ties go by name, so that the path does not depend on the order of the samples. */
static bool outweighs(const struct path_finder *finder, uint64_t weight, uint32_t symbol,
		      uint64_t other_weight, uint32_t other)
{
	return weight != other_weight ? weight > other_weight
				      : strcmp(name_of(finder, symbol), name_of(finder, other)) < 0;
}

static bool is_heavier(const struct path_finder *finder, uint32_t node, uint32_t other)
{
	return !other || outweighs(finder, weight_of(finder, node), label_of(finder, node),
				   weight_of(finder, other), label_of(finder, other));
}

static uint32_t program_of(const struct path_finder *finder, uint32_t node)
{
	while (is_function(finder, node))
		node = parent_of(finder, node);
	return node;
}

static void sum_nodes(struct path_finder *finder)
{
	finder->weights = g_new0(uint64_t, finder->node_count);
	for (uint32_t i = 1; i < finder->ends.end; i++)
		finder->weights[end_at(finder, i)->node] = end_at(finder, i)->weight;
	for (uint32_t node = finder->node_count - 1; node != ROOT_NODE; node--)
		finder->weights[parent_of(finder, node)] += weight_of(finder, node);
}

/* By node, and to be freed. The root's is taken to be the heaviest outermost function of any program. */
static uint32_t *find_heaviest_children(const struct path_finder *finder)
{
	uint32_t *children = g_new0(uint32_t, finder->node_count);

	for (uint32_t node = 1; node < finder->node_count; node++) {
		uint32_t parent = parent_of(finder, node);
		uint32_t *heaviest = &children[is_function(finder, parent) ? parent : ROOT_NODE];

		if (is_function(finder, node) && is_heavier(finder, node, *heaviest))
			*heaviest = node;
	}
	return children;
}

static uint32_t follow_heaviest_calls(const struct path_finder *finder)
{
	g_autofree uint32_t *heaviest_children = find_heaviest_children(finder);
	uint32_t node = heaviest_children[ROOT_NODE];
	uint64_t program = weight_of(finder, program_of(finder, node));

	for (uint32_t child; (child = heaviest_children[node]); node = child) {
		uint64_t weight = weight_of(finder, child);

		if (weight <= self_weight_of(finder, node) ||
		    percent(weight, weight_of(finder, node)) < LEAST_OF_CALLER ||
		    percent(weight, program) < LEAST_OF_PROGRAM)
			break;
	}
	return node;
}

/* The weight of one function in one program, over some of its nodes. */
struct function_sum {
	uint32_t program;
	uint32_t symbol;
	uint64_t weight;
};

#define SUM_SHAPE ((struct table_shape){ sizeof(struct function_sum), offsetof(struct function_sum, weight) })

/* Adds @part to its function, which becomes *@best if it now has the most. */
static void add_to_function(const struct path_finder *finder, struct table *sums, struct function_sum part,
			    struct function_sum *best)
{
	struct function_sum *sum =
		table_intern_row(sums, SUM_SHAPE, &(struct function_sum){ part.program, part.symbol, 0 });

	sum->weight += part.weight;
	if (!best->symbol || outweighs(finder, sum->weight, sum->symbol, best->weight, best->symbol))
		*best = *sum;
}

static struct function_sum find_heaviest_function(const struct path_finder *finder)
{
	struct function_sum best = { 0 };
	struct table sums;

	table_init(&sums, SUM_SHAPE);
	for (uint32_t i = 1; i < finder->ends.end; i++) {
		const struct end *end = end_at(finder, i);

		add_to_function(
			finder, &sums,
			(struct function_sum){ end->program, label_of(finder, end->node), end->weight },
			&best);
	}
	table_deinit(&sums);
	return best;
}

/* One place in the tree where the steps so far occur: the nodes of the last of them, and of the first. */
struct occurrence {
	uint32_t last;
	uint32_t first;
};

static struct function_sum find_heaviest_caller(const struct path_finder *finder, const GArray *places)
{
	struct function_sum best = { 0 };
	struct table sums;

	table_init(&sums, SUM_SHAPE);
	for (size_t i = 0; i < places->len; i++) {
		struct occurrence place = g_array_index(places, struct occurrence, i);
		uint32_t caller = parent_of(finder, place.first);

		if (is_function(finder, caller))
			add_to_function(finder, &sums,
					(struct function_sum){ .symbol = label_of(finder, caller),
							       weight_of(finder, place.last) },
					&best);
	}
	table_deinit(&sums);
	return best;
}

static void keep_those_called_by(const struct path_finder *finder, GArray *places, uint32_t symbol)
{
	for (size_t i = places->len; i-- > 0;) {
		struct occurrence *place = &g_array_index(places, struct occurrence, i);

		place->first = parent_of(finder, place->first);
		if (!is_function(finder, place->first) || label_of(finder, place->first) != symbol)
			g_array_remove_index_fast(places, i);
	}
}

static void prepend_step(struct hot_path *path, uint32_t number)
{
	struct symbol symbol = symbol_index_symbol(path->symbols, number);
	struct path_step step = { symbol.name, symbol_index_class(path->symbols, number), symbol.has_name };

	g_array_prepend_val(path->steps, step);
}

static void sum_places(struct hot_path *path, const struct path_finder *finder, const GArray *places)
{
	path->weight = path->end_weight = 0;
	for (size_t i = 0; i < places->len; i++) {
		uint32_t last = g_array_index(places, struct occurrence, i).last;

		path->weight += weight_of(finder, last);
		path->end_weight += self_weight_of(finder, last);
	}
}

/* Starts from @places, which are of one function, and adds each caller that has over half of its cost. */
static void add_steps(struct hot_path *path, const struct path_finder *finder, GArray *places)
{
	sum_places(path, finder, places);
	prepend_step(path, label_of(finder, g_array_index(places, struct occurrence, 0).last));

	uint64_t whole = path->weight;
	struct function_sum caller;

	while ((caller = find_heaviest_caller(finder, places)).symbol && caller.weight > whole / 2) {
		keep_those_called_by(finder, places, caller.symbol);
		prepend_step(path, caller.symbol);
	}
	path->has_many_callers = caller.symbol;
	sum_places(path, finder, places);
}

static bool passes_through(const struct path_finder *finder, uint32_t node, struct function_sum function)
{
	while (is_function(finder, node) && label_of(finder, node) != function.symbol)
		node = parent_of(finder, node);
	return is_function(finder, node) && program_of(finder, node) == function.program;
}

static void choose_path(struct hot_path *path, const struct path_finder *finder,
			const struct profile *profile)
{
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct occurrence));
	struct function_sum function = find_heaviest_function(finder);
	uint32_t end = follow_heaviest_calls(finder), program = program_of(finder, end);
	bool is_plumbing = frame_is_plumbing(symbol_index_class(finder->symbols, function.symbol));
	bool is_dominant =
		function.weight > weight_of(finder, end) ||
		(!is_plumbing && percent(function.weight, weight_of(finder, ROOT_NODE)) >= DOMINANT_PERCENT);

	if (is_dominant && !passes_through(finder, end, function)) {
		program = function.program;
		for (uint32_t node = 1; node < finder->node_count; node++)
			if (is_function(finder, node) && label_of(finder, node) == function.symbol &&
			    program_of(finder, node) == program)
				g_array_append_vals(places, &(struct occurrence){ node, node }, 1);
	} else {
		g_array_append_vals(places, &(struct occurrence){ end, end }, 1);
	}
	add_steps(path, finder, places);
	path->program = name_or_unknown(profile, label_of(finder, program) - 1);
	path->program_weight = weight_of(finder, program);
}

struct hot_path *hot_path_create(const struct profile *profile, const struct tally *tally,
				 struct naming naming)
{
	struct hot_path *path = g_new0(struct hot_path, 1);
	g_autoptr(GArray) facts = g_array_new(FALSE, TRUE, sizeof(struct symbol_facts));
	g_autoptr(GArray) reduced = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	path->steps = g_array_new(FALSE, FALSE, sizeof(struct path_step));
	path->symbols = symbol_index_create(profile, naming);

	struct path_finder finder = { path->symbols, facts, .reduced = reduced };

	table_init(&finder.ends, END_SHAPE);
	add_stacks(&finder, profile, tally);
	sum_nodes(&finder);
	if (tally_cost(tally).ticks)
		choose_path(path, &finder, profile);
	table_deinit(&finder.ends);
	g_free(finder.nodes);
	g_free(finder.weights);
	return path;
}

void hot_path_destroy(struct hot_path *path)
{
	g_array_unref(path->steps);
	symbol_index_destroy(path->symbols);
	g_free(path);
}
