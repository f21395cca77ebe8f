/*
 * Call paths merged where they begin alike. Flame graphs draw this tree, and call trees list it.
 *
 * A label is what a frame is called: a symbol, or a group of stacks such as a process. A node stands for the
 * sequence of labels from the root down to it, so a function has one label and any number of nodes. Both are
 * numbered in the order in which they are added, which puts every node after its parent.
 */
#pragma once

#include "base/table.h"
#include "read/query/symbol_index.h"

/* It decides a frame's colour. */
enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INLINED,
	FRAME_UNKNOWN,
	FRAME_TRUNCATED,
	FRAME_GROUP, /* the root or a process, which are not functions */
	FRAME_KIND_COUNT
};

/* The kinds, as legends spell them. */
extern const char *const frame_kind_names[FRAME_KIND_COUNT];

enum frame_kind frame_kind_of_code(enum code_kind kind);

/* The strings are borrowed, and not yet escaped. */
struct frame_label {
	const char *name;
	const char *library;
	enum frame_kind kind;
};

struct stack_node {
	uint32_t parent;
	uint32_t label;
};

/* Every tree has these. The root has label 0, which is called "all". */
#define ROOT_NODE 0
#define TRUNCATED_LABEL 1

typedef struct stack_tree {
	GArray *labels;     /* of struct frame_label */
	struct table nodes; /* of struct stack_node */
	GArray *costs;      /* of struct cost, by node. A view that keeps its own costs leaves it empty */

	/* The rest turns the stacks of one profile into labels. */
	const struct profile *profile;
	struct symbol_index *symbols;
	GArray *symbol_labels;   /* by symbol: its label, or 0 if it has none yet */
	GArray *process_labels;  /* likewise, by the string of a process's name */
	struct table known_ends; /* the node at which each stack that was added ends */
} StackTree;

/* @profile must not change while the tree is in use. It is NULL for a tree whose caller adds all labels. */
struct stack_tree *stack_tree_create(const struct profile *profile, struct naming naming);
void stack_tree_destroy(struct stack_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackTree, stack_tree_destroy)

/* Adds @entry's call path under a node for its process's name, and returns the node at which it ends. */
uint32_t stack_tree_add(struct stack_tree *tree, const struct tally_entry *entry);

/* These return the number of a label. The label of a symbol is added when it is first asked for. */
uint32_t stack_tree_add_label(struct stack_tree *tree, struct frame_label label);
uint32_t stack_tree_symbol_label(struct stack_tree *tree, uint32_t symbol);

/* Returns the child of @parent that has @label, and adds it if there is none. */
uint32_t stack_tree_descend(struct stack_tree *tree, uint32_t parent, uint32_t label);

/* Count each path at the node where it ends, then call stack_tree_sum() once, and then read the totals. */
void stack_tree_count(struct stack_tree *tree, uint32_t node, struct cost cost);
void stack_tree_sum(struct stack_tree *tree);

/* The cost of the paths that end at @node or under it. */
static inline struct cost stack_tree_total(const struct stack_tree *tree, uint32_t node)
{
	return g_array_index(tree->costs, struct cost, node);
}

static inline struct stack_node stack_tree_node(const struct stack_tree *tree, uint32_t node)
{
	return ((const struct stack_node *)tree->nodes.rows)[node];
}

static inline const struct frame_label *stack_tree_label(const struct stack_tree *tree, uint32_t node)
{
	return &g_array_index(tree->labels, struct frame_label, stack_tree_node(tree, node).label);
}
