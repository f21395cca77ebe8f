/*
 * What a profile's page needs to show only the frames of a language, and their lines.
 *
 * A stack that has such frames is added to the tree a second time, without its other frames. The tree has one
 * node for a function's frame whatever line it was on. So the lines are kept beside it, in a tree of their
 * own whose nodes are called line paths.
 */
#pragma once

#include "read/analysis/annotate/sources.h"
#include "read/export/html/document.h"

/* Both are 0 for a stack that has no frame of a language. */
struct language_stack {
	uint32_t node;
	uint32_t line_path;
};

typedef struct language_stacks LanguageStacks;

/* @tree must have a profile, and outlive the result. */
struct language_stacks *language_stacks_create(struct stack_tree *tree);
void language_stacks_destroy(struct language_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LanguageStacks, language_stacks_destroy)

/* @node is where the whole of @entry's stack ends in the tree. */
struct language_stack language_stacks_add(struct language_stacks *stacks, const struct tally_entry *entry,
					  uint32_t node);

/* Appends the member that script/data.js calls linePaths. */
void language_stacks_append_paths(GString *data, const struct language_stacks *stacks);

/* Likewise for sources, which is empty if @sources is NULL. @facts are those of the tree. */
void language_stacks_append_sources(GString *data, const struct language_stacks *stacks, const GArray *facts,
				    struct sources *sources);

/* The struct label_facts of each label that @tree has now. The strings are its profile's. */
GArray *label_facts_of_tree(const struct stack_tree *tree);
