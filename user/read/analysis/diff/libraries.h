/* Decides which libraries of two profiles are builds of one thing, and how far their functions compare. */
#pragma once

#include "read/analysis/diff/match.h"

/* The libraries, on both sides, that are one thing. */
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
	bool nameless; /* a side is folded stacks, so all code is one family */
};

void families_init(struct families *families, const struct diff_samples sides[DIFF_SIDES]);
void families_deinit(struct families *families);
