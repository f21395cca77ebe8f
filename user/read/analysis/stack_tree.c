#include "read/analysis/stack_tree.h"

/* Many entries share a stack, and this saves walking it for each. */
struct known_end {
	profile_id process_name;
	profile_id stack;
	uint32_t stop;
	uint32_t node;
};

#define NODE_SHAPE ((struct table_shape){ sizeof(struct stack_node), sizeof(struct stack_node) })
#define END_SHAPE ((struct table_shape){ sizeof(struct known_end), offsetof(struct known_end, node) })

const char *const frame_kind_names[FRAME_KIND_COUNT] = { "native",  "kernel",    "JIT",    "inlined",
							 "unknown", "truncated", "process" };

enum frame_kind frame_kind_of_code(enum code_kind kind)
{
	static const enum frame_kind kinds[] = { [CODE_UNMAPPED] = FRAME_UNKNOWN,
						 [CODE_NATIVE] = FRAME_NATIVE,
						 [CODE_KERNEL] = FRAME_KERNEL,
						 [CODE_JIT] = FRAME_JIT };

	return kind < G_N_ELEMENTS(kinds) ? kinds[kind] : FRAME_UNKNOWN;
}

struct stack_tree *stack_tree_create(const struct profile *profile, struct naming naming)
{
	struct stack_tree *tree = g_new(struct stack_tree, 1);

	*tree = (struct stack_tree){
		.labels = g_array_new(FALSE, FALSE, sizeof(struct frame_label)),
		.costs = g_array_new(FALSE, TRUE, sizeof(struct cost)),
		.profile = profile,
		.symbols = profile ? symbol_index_create(profile, naming) : NULL,
		.symbol_labels = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
		.process_labels = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
	};
	table_init(&tree->nodes, NODE_SHAPE);
	table_init(&tree->known_ends, END_SHAPE);
	stack_tree_add_label(tree, (struct frame_label){ "all", "", FRAME_GROUP });
	stack_tree_add_label(tree, (struct frame_label){ TRUNCATED_NAME, "", FRAME_TRUNCATED });
	return tree;
}

void stack_tree_destroy(struct stack_tree *tree)
{
	g_array_unref(tree->labels);
	table_deinit(&tree->nodes);
	g_array_unref(tree->costs);
	symbol_index_destroy(tree->symbols);
	g_array_unref(tree->symbol_labels);
	g_array_unref(tree->process_labels);
	table_deinit(&tree->known_ends);
	g_free(tree);
}

uint32_t stack_tree_add_label(struct stack_tree *tree, struct frame_label label)
{
	return g_array_append_val(tree->labels, label)->len - 1;
}

uint32_t stack_tree_symbol_label(struct stack_tree *tree, uint32_t symbol)
{
	if (symbol == TRUNCATED_SYMBOL)
		return TRUNCATED_LABEL;

	uint32_t *label = array_slot(tree->symbol_labels, symbol, sizeof(*label));

	if (!*label) {
		struct symbol found = symbol_index_symbol(tree->symbols, symbol);
		enum frame_kind kind =
			frame_kind_of_code(profile_library(tree->profile, found.library)->kind);

		*label = stack_tree_add_label(tree,
					      (struct frame_label){ found.name, found.place,
								    found.inlined ? FRAME_INLINED : kind });
	}
	return *label;
}

static uint32_t label_of_process(struct stack_tree *tree, profile_id name)
{
	uint32_t *label = array_slot(tree->process_labels, name, sizeof(*label));

	if (!*label)
		*label = stack_tree_add_label(
			tree, (struct frame_label){ name_or_unknown(tree->profile, name), "", FRAME_GROUP });
	return *label;
}

uint32_t stack_tree_descend(struct stack_tree *tree, uint32_t parent, uint32_t label)
{
	return table_intern(&tree->nodes, NODE_SHAPE, &(struct stack_node){ parent, label });
}

uint32_t stack_tree_add(struct stack_tree *tree, const struct tally_entry *entry)
{
	const struct profile_process *process =
		profile_process(tree->profile, profile_thread(tree->profile, entry->thread)->process);
	struct known_end key = { process->name, entry->stack, entry->stop, ROOT_NODE };
	struct known_end *end = table_intern_row(&tree->known_ends, END_SHAPE, &key);

	if (end->node != ROOT_NODE)
		return end->node;
	/* If a folded stack names a process, that name is its first frame already. */
	if (run_has(tree->profile, process->run, RUN_TASK_NAMES))
		end->node = stack_tree_descend(tree, ROOT_NODE, label_of_process(tree, process->name));

	struct call_path path = symbol_index_path(tree->symbols, entry);

	for (size_t i = 0; i < path.depth; i++)
		end->node = stack_tree_descend(tree, end->node,
					       stack_tree_symbol_label(tree, call_path_at(path, i)));
	return end->node;
}

void stack_tree_count(struct stack_tree *tree, uint32_t node, struct cost cost)
{
	cost_add(array_slot(tree->costs, node, sizeof(cost)), cost);
}

void stack_tree_sum(struct stack_tree *tree)
{
	struct cost *costs = (struct cost *)g_array_set_size(tree->costs, tree->nodes.end)->data;

	for (uint32_t node = tree->nodes.end - 1; node != ROOT_NODE; node--)
		cost_add(&costs[stack_tree_node(tree, node).parent], costs[node]);
}
