/*
 * Ticks summed by call path: from the roots, or outwards or inwards from one symbol. A sample is on one path,
 * so it counts once, and a function that calls itself directly is one row.
 */
#pragma once

#include "read/analysis/call_paths.h"
#include "read/render/tick_table.h"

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
	const struct callable *only; /* NULL, or the one of them that is wanted */
};

struct tree_row {
	struct callable callable;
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
	double cutoff;
	GArray *rows; /* each is followed by those under it, heaviest first */
	const struct profile *profile;
	struct symbol_index *symbol_index;
} CallTree;

/* The style's cutoff applies to totals, and its top to the rows under each row. Fails if no tick has the
 * symbol. */
struct call_tree *call_tree_create(const struct profile *profile, const struct tally *tally,
				   struct tree_request request, const struct table_style *style,
				   GError **error);
void call_tree_destroy(struct call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_destroy)

void call_tree_text(GString *out, const struct call_tree *tree, const struct table_style *style);
void call_tree_json(GString *out, const struct call_tree *tree);
void call_tree_csv(GString *out, const struct call_tree *tree);
