/* `diff --fail-above`: whether anything grew by more than a limit, and whether the data can tell. */
#pragma once

#include "read/analysis/diff/diff.h"

enum gate_result {
	GATE_PASSED,
	GATE_FAILED,
	GATE_UNDECIDED, /* nothing is known to be over the limit, but something might be */
};

struct gate_options {
	double limit;      /* in percent of the old cost */
	double cutoff;     /* rows with less than this percentage on both sides are passed over */
	bool lacks_files;  /* some of a side's files could not be read */
	bool has_cut_file; /* or one was cut off */
};

typedef struct gate {
	struct gate_options options;
	enum gate_result result;
	/* Both hold rows of the diff, in its order, and last the whole. */
	GPtrArray *regressions; /* that really grew by more than the limit */
	GPtrArray *undecided;   /* large ones in which such a growth could have gone unseen */
	/* Lines that tell why it did not pass, and what to do. They are not yet escaped. */
	GPtrArray *reasons;
} Gate;

/* @diff was made with is_gate, and must outlive the result. */
struct gate *gate_create(const struct diff *diff, struct gate_options options);
void gate_destroy(struct gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gate, gate_destroy)
