/*
 * The hottest path: one chain of calls that says where the program spends its time, in the program's terms.
 *
 * Each stack is first reduced to its most telling frames. Those are the program's own functions, in its own
 * language if it has one. Only a stack with none of them keeps a package's, the standard library's or the
 * kernel's. A recursion is reduced to its last round. So a function is charged with the plumbing that it
 * calls.
 *
 * The path is a stretch of those reduced stacks, and its cost is that of the samples that have all of it. It
 * is never pieced together from several stacks. It follows the heaviest calls from the root. But if one
 * function has much of the time and is off that way, the path ends there, and has the callers that most of
 * its time has.
 */
#pragma once

#include "read/query/symbol_index.h"

struct path_step {
	const char *name; /* not yet escaped */
	struct frame_class class;
	bool has_name; /* or else @name is an address, or "[unknown]" */
};

typedef struct hot_path {
	GArray *steps;         /* outermost first. It is empty only if there are no samples */
	bool has_many_callers; /* the first step is no root, but none of its callers stands out */
	uint64_t weight;
	uint64_t end_weight; /* the part of that which no further step would have */
	const char *program; /* the name of its processes; not yet escaped */
	uint64_t program_weight;
	struct symbol_index *symbols;
} HotPath;

/* @tally holds one event. @profile must not change while the result lives. */
struct hot_path *hot_path_create(const struct profile *profile, const struct tally *tally,
				 struct naming naming);
void hot_path_destroy(struct hot_path *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HotPath, hot_path_destroy)

static inline const struct path_step *hot_path_step(const struct hot_path *path, size_t index)
{
	return &g_array_index(path->steps, struct path_step, index);
}
