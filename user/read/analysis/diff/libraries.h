/*
 * Decides which libraries of two profiles are builds of the same library, though a name may have changed with
 * the version. Such libraries form a family, and functions are matched only within one.
 */
#pragma once

#include "read/analysis/diff/match.h"

/* The builds of one library, on both sides. */
struct family {
	const char *name;
	bool present[DIFF_SIDES];
	bool has_lines[DIFF_SIDES];
	uint64_t weight[DIFF_SIDES];
	uint64_t unnamed_weight[DIFF_SIDES];
	bool rebuilt; /* a build is on one side only, or has no id, so addresses say nothing */
};

struct families {
	struct family **of_library[DIFF_SIDES]; /* NULL for a library that is in no stack */
	bool *sampled[DIFF_SIDES];              /* by function: whether it is in any stack */
	GPtrArray *all;
	GHashTable *by_name[DIFF_SIDES]; /* of any of a family's libraries */
	bool nameless;                   /* a side is folded stacks, so all code is one family */
};

void families_init(struct families *families, const struct diff_samples sides[DIFF_SIDES]);

/* The family of a side's library that is called @name. It is added for a script that was only inlined. */
struct family *families_named(struct families *families, enum diff_side side, const char *name);
void families_deinit(struct families *families);
