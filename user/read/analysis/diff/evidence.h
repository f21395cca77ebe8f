/*
 * What the runs of one side say about each function: how many samples its cost rests on, and how much the
 * runs differ in it. Only sums are kept, so memory follows the functions and not the runs.
 *
 * A function is measured in two ways. Its rate is its weight over the side's extent (its seconds, its runs or
 * its total weight, as the basis says). Its relative cost is its weight beside the reference, which is the
 * weight of all the other functions. A slower machine changes the rate but not the relative cost. Each
 * function counts in the reference by its balance, from 0 to 1, so that the noise of one large function does
 * not become the noise of all the others.
 */
#pragma once

#include "read/analysis/diff/diff.h"
#include "read/analysis/diff/noise.h"

typedef struct evidence Evidence;

/* How a side is divided among its runs. */
struct division {
	size_t runs;
	double concentration; /* the sum of the squares of the runs' parts: 1/runs if they are equal */
};

/* One measure of one cost, on both sides. */
struct measure {
	struct observed sides[DIFF_SIDES];
	struct scatter scatters[DIFF_SIDES];
	struct division divisions[DIFF_SIDES];
	double variance; /* from sampling, of the logarithm of NEW over OLD, if nothing changed */
	double gain;     /* as variation_bar() takes it */
};

/* @diff must have its sums, and outlive the result. This sets what its sides kept, and may add caveats. */
struct evidence *evidence_create(struct diff *diff);
void evidence_destroy(struct evidence *evidence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evidence, evidence_destroy)

/* @row may be the whole. */
struct measure evidence_rate(const struct evidence *evidence, const struct diff_row *row);
struct measure evidence_relative(const struct evidence *evidence, const struct diff_row *row);

/* The function's share, which is its relative cost if every balance is 1. It has no scatters. */
struct measure evidence_share(const struct evidence *evidence, const struct diff_row *row);

/* The reference as a cost on the diff's basis. Its variation is what all functions have in common. */
struct measure evidence_common(const struct evidence *evidence);

/* The weight of one of the samples of @row, which may be the whole. */
double evidence_unit(const struct evidence *evidence, const struct diff_row *row, enum diff_side side);
