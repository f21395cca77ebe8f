/*
 * Both scores are signed roots of a likelihood ratio, with half a sample's correction for continuity. Unlike
 * a difference over its standard error, that stays true for a handful of ticks, and for sides of very
 * unequal size.
 */
#include "read/analysis/diff/noise.h"

#include <math.h>

static double deviance(double expected, double excess)
{
	return expected > 0 && expected + excess > 0 ? 2 * (expected + excess) * log1p(excess / expected) : 0;
}

/* The deviance of @count samples, of which NEW has @excess more than its @part. */
static double split_deviance(double count, double part, double excess)
{
	return deviance(count * part, excess) + deviance(count * (1 - part), -excess);
}

/* @rest is the other samples of both sides, or 0 if they have no bearing. */
static double score(struct observed old, struct observed new, double rest)
{
	if (old.out_of <= 0 || new.out_of <= 0)
		return 0;

	double count = old.count + new.count;
	double part = new.out_of / (old.out_of + new.out_of);
	double excess = copysign(fdim(fabs(new.count - count *part), 0.5), new.count - count *part);
	double sum = split_deviance(count, part, excess) + split_deviance(rest, part, -excess);

	return copysign(sqrt(fmax(sum, 0)), excess);
}

double noise_score_rate(struct observed old, struct observed new)
{
	return score(old, new, 0);
}

double noise_score_share(struct observed old, struct observed new)
{
	return score(old, new, old.out_of - old.count + new.out_of - new.count);
}
