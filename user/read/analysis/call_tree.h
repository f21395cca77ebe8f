/*
 * The rows of --tree, --callers and --callees: a stack tree that starts at the stacks' roots or at one
 * symbol, pruned and listed. A sample counts once under each root, and a function that calls itself directly
 * is one row.
 */
#pragma once

#include "read/analysis/stack_tree.h"
#include "read/query/events.h"

enum tree_view {
	TREE_FROM_ROOTS,
	TREE_OF_CALLERS, /* from the symbol's innermost frame in each stack */
	TREE_OF_CALLEES, /* from its outermost */
};

/* As a cutoff: half a percent of the ticks that the tree holds. */
#define AUTOMATIC_CUTOFF (-1.0)

struct tree_request {
	enum tree_view view;
	/* As a table prints it, whole or shortened. Each function of that name is a root. */
	const char *symbol;
	const struct symbol *only; /* NULL, or the one function of that name that is wanted */
	const char *only_script;   /* the path of that one's script, or NULL */
	struct naming naming;
	size_t top;    /* the most rows under any one row, or 0 for all */
	double cutoff; /* rows with a smaller percentage of total weight are left out */
};

struct tree_row {
	struct frame_label label;
	struct cost total;
	struct cost self;    /* among callers: with the symbol itself as the innermost frame */
	struct cost omitted; /* in the rows under it that are left out */
	size_t parent;       /* its index, unless @depth is 0 */
	uint32_t depth;
	bool recursive;
	bool has_siblings;
	bool is_last; /* of its siblings */
};

typedef struct call_tree {
	struct tree_request request;
	struct event_tally event;
	struct cost all;     /* of the tally */
	struct cost omitted; /* in roots that are left out */
	size_t omitted_rows; /* at any depth, without those under them */
	double cutoff;       /* the request's, or what AUTOMATIC_CUTOFF came to */
	GArray *rows;        /* each is followed by those under it, heaviest first */
	struct stack_tree *stacks;
} CallTree;

/* Fails if no tick has the request's symbol in its stack. */
struct call_tree *call_tree_create(const struct profile *profile, const struct tally *tally,
				   struct tree_request request, GError **error);
void call_tree_destroy(struct call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_destroy)
