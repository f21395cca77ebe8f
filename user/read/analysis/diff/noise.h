/*
 * The statistics of noise, which has two sources. The first is sampling: a count of samples differs by chance
 * from one recording to the next. A "score" is a change in standard deviations of that noise.
 *
 * The second is variation. Runs of one program differ by more than sampling explains: caches, clock speeds
 * and neighbours change what the same work costs. A cost's variation is the standard deviation of that
 * effect, as a part of the cost.
 *
 * Two runs a side say very little about one function's variation, and Student's test on them is nearly blind.
 * But a program has many functions, and most vary about as much as each other. So this is a hierarchical
 * model, like the moderated tests for gene expression. The logarithms of the functions' variations are normal
 * around a typical value, with some width, except for a few outliers that can have any variation. All
 * functions together tell the typical value and the width, and a function's own runs then tell where it lies.
 * The result is not one estimate but a probability for each of a ladder of levels, so that what is still
 * unknown widens the test.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A count, and what it is out of: an amount of observation, or all the samples of its side. */
struct observed {
	double count;
	double out_of;
};

/* The score of the change from @old to @new, which is positive for a rise. Counts need not be whole. */
double noise_score_rate(struct observed old, struct observed new);
double noise_score_share(struct observed old, struct observed new);

/* The levels go from 0.1% to about 300%, each a quarter above the last. */
#define VARIATION_LEVELS 37

/* How much the runs of one side differ in one cost. All zeros says nothing, as for a single run. */
struct scatter {
	double squares; /* of the runs' deviations, in units of sampling variance */
	double freedom; /* one less than the runs */
	double size;    /* a variation of v adds size * v^2 to the expected squares */
};

struct variation {
	double chances[VARIATION_LEVELS]; /* by level; they add up to 1 */
};

/* Each of these takes a pair of scatters, one for each side. */

/* For a cost that has no peers, such as the whole. */
struct variation variation_alone(const struct scatter *pair);

typedef struct variation_pool VariationPool;

/* @outliers is the part of the scatters that is expected to have nothing in common with the rest. */
struct variation_pool *variation_pool_create(double outliers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VariationPool, g_free)

/* @weight, from 0 to 1, is the part of this evidence that the pool does not get from other functions too. */
void variation_pool_add(struct variation_pool *pool, const struct scatter *pair, double weight);

/* The variation of a function that was added with @weight, or was not added if that is 0. */
struct variation variation_of_member(const struct variation_pool *pool, const struct scatter *pair,
				     double weight);

/* The same, but by the other functions alone. */
struct variation variation_of_peers(const struct variation_pool *pool, const struct scatter *pair,
				    double weight);

/* Whether the pool is better explained by some variation than by none. */
bool variation_pool_shows_any(const struct variation_pool *pool);

/*
 * The score that noise exceeds, in one direction, with the probability @chance. A score is in standard
 * deviations of sampling, and a variation of v adds @gain * v^2 to its variance. @variation is NULL for
 * sampling alone.
 */
double variation_bar(const struct variation *variation, double gain, double chance);
