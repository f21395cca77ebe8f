/* Runs the diff gate, in this process, on made-up programs whose runs differ at random. */
#pragma once

#include "read/analysis/diff/diff.h"
#include "unit/support/scene.h"

/*
 * A program has the function "hot", some equal peers, and perhaps the function "odd". Every figure of noise
 * is a standard deviation between runs, as a part of the cost. What is 0 is absent.
 */
struct experiment {
	unsigned int runs[DIFF_SIDES];
	unsigned int peers;
	/* The mean ticks of a run in OLD. */
	double hot_ticks;
	double peer_ticks;
	double odd_ticks;
	bool peers_fall_off; /* as 1/rank */

	double own_noise;    /* drawn for each function */
	double common_noise; /* drawn once for a run */
	double odd_noise;    /* in place of the own noise of "odd" */
	double noise_width;  /* of the logarithm of the peers' own noise */
	bool has_heavy_tails;

	/* How NEW differs, as a part of the cost. */
	double hot_growth;
	double odd_growth;
	double whole_growth;
	double extra_length; /* of its runs */

	enum diff_basis basis;
	bool with_callees;
	double limit; /* in percent */
};

/* In percent of the trials. */
struct gate_rates {
	double passed;
	double failed;
	double undecided;
};

/* The same arguments give the same result. */
struct gate_rates gate_trials(struct experiment experiment, unsigned int trials);

double random_normal(GRand *random);
uint64_t random_poisson(GRand *random, double mean);
