#include "read/analysis/diff/noise.h"

#include <math.h>

#define LOWEST_LEVEL 0.001
#define LEVEL_RATIO 1.25
/*
 * Before any evidence, each order of magnitude of variation up to this one is equally likely, and larger ones
 * are ever less so.
 */
#define USUAL_LIMIT 0.08
#define RARITY_POWER 3
/* An outlier that varies less than this does no harm, so the model does not look for one. */
#define LEAST_OUTLIER 0.02
#define OUTLIER_RARITY_POWER 1.5
/* More degrees of freedom would claim a precision that the ladder of levels does not have. */
#define MOST_FREEDOM 30
/* As a ratio of likelihoods. */
#define ENOUGH_EVIDENCE 2
#define NEGLIGIBLE 1e-30
/* Normal noise reaches this score too seldom to matter. */
#define UNREACHED_SCORE 7

/* The standard deviations that the logarithms of the variations may have, with their prior chances. */
static const struct {
	double value;
	double chance;
} widths[] = { { 0.12, 0.6 }, { 0.5, 0.25 }, { 1, 0.15 } };

#define WIDTHS G_N_ELEMENTS(widths)
/* A model is one typical level with one width. The first has no variation to speak of. */
#define MODELS (VARIATION_LEVELS * WIDTHS)

struct variation_pool {
	double outliers;
	struct variation outlier_levels;
	struct variation models[MODELS]; /* how the functions that are no outliers spread over the levels */
	double priors[MODELS];
	double log_likelihoods[MODELS];
};

static double level_value(size_t level)
{
	return LOWEST_LEVEL * pow(LEVEL_RATIO, level);
}

static double level_prior(size_t level, double power)
{
	return fmin(1, pow(USUAL_LIMIT / level_value(level), power));
}

static void normalize(double *chances, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += chances[i];
	for (size_t i = 0; i < count; i++)
		chances[i] /= sum;
}

/* Turns logarithms into chances that add up to 1, without overflow. */
static void normalize_logarithms(double *values, size_t count)
{
	double most = -INFINITY;

	for (size_t i = 0; i < count; i++)
		most = fmax(most, values[i]);
	for (size_t i = 0; i < count; i++)
		values[i] = fmax(exp(values[i] - most), NEGLIGIBLE);
	normalize(values, count);
}

/* The squares are a chi-squared variable, stretched by the variation. */
static double log_likelihood(struct scatter scatter, double value)
{
	if (scatter.freedom <= 0)
		return 0;

	double stretch = 1 + value * value * scatter.size / scatter.freedom;

	return -fmin(scatter.freedom, MOST_FREEDOM) / 2 *
	       (log(stretch) + scatter.squares / scatter.freedom / stretch);
}

static struct variation likelihoods_of(const struct scatter *pair)
{
	struct variation result;

	for (size_t level = 0; level < VARIATION_LEVELS; level++) {
		double value = level_value(level);

		result.chances[level] = log_likelihood(pair[0], value) + log_likelihood(pair[1], value);
	}
	normalize_logarithms(result.chances, VARIATION_LEVELS);
	return result;
}

struct variation variation_alone(const struct scatter *pair)
{
	struct variation result = likelihoods_of(pair);

	for (size_t level = 0; level < VARIATION_LEVELS; level++)
		result.chances[level] *= level_prior(level, RARITY_POWER);
	normalize(result.chances, VARIATION_LEVELS);
	return result;
}

struct variation_pool *variation_pool_create(double outliers)
{
	struct variation_pool *pool = g_new0(struct variation_pool, 1);
	double priors[VARIATION_LEVELS];

	pool->outliers = outliers;
	for (size_t level = 0; level < VARIATION_LEVELS; level++) {
		priors[level] = level_prior(level, RARITY_POWER);
		pool->outlier_levels.chances[level] =
			level_value(level) < LEAST_OUTLIER ? 0 : level_prior(level, OUTLIER_RARITY_POWER);
	}
	normalize(pool->outlier_levels.chances, VARIATION_LEVELS);
	for (size_t model = 0; model < MODELS; model++) {
		size_t typical = model / WIDTHS;
		double *chances = pool->models[model].chances;

		for (size_t level = 0; level < VARIATION_LEVELS; level++) {
			double distance = ((double)level - (double)typical) * log(LEVEL_RATIO) /
					  widths[model % WIDTHS].value;

			chances[level] = priors[level] * exp(-distance * distance / 2);
		}
		normalize(chances, VARIATION_LEVELS);
		pool->priors[model] = priors[typical] * widths[model % WIDTHS].chance;
	}
	normalize(pool->priors, MODELS);
	return pool;
}

static double chance_of_level(const struct variation_pool *pool, const struct variation *usual, size_t level)
{
	return (1 - pool->outliers) * usual->chances[level] +
	       pool->outliers * pool->outlier_levels.chances[level];
}

static double likelihood_under(const struct variation_pool *pool, size_t model,
			       const struct variation *likelihoods)
{
	double sum = 0;

	for (size_t level = 0; level < VARIATION_LEVELS; level++)
		sum += chance_of_level(pool, &pool->models[model], level) * likelihoods->chances[level];
	return sum;
}

void variation_pool_add(struct variation_pool *pool, const struct scatter *pair, double weight)
{
	struct variation likelihoods = likelihoods_of(pair);

	for (size_t model = 0; model < MODELS; model++)
		pool->log_likelihoods[model] += weight * log(likelihood_under(pool, model, &likelihoods));
}

struct variation variation_of_peers(const struct variation_pool *pool, const struct scatter *pair,
				    double weight)
{
	struct variation likelihoods = likelihoods_of(pair), result = { 0 };
	double chances[MODELS];

	for (size_t model = 0; model < MODELS; model++) {
		chances[model] = log(pool->priors[model]) + pool->log_likelihoods[model];
		if (weight > 0)
			chances[model] -= weight * log(likelihood_under(pool, model, &likelihoods));
	}
	normalize_logarithms(chances, MODELS);
	for (size_t model = 0; model < MODELS; model++) {
		for (size_t level = 0; chances[model] > NEGLIGIBLE && level < VARIATION_LEVELS; level++)
			result.chances[level] += chances[model] * pool->models[model].chances[level];
	}
	return result;
}

struct variation variation_of_member(const struct variation_pool *pool, const struct scatter *pair,
				     double weight)
{
	struct variation likelihoods = likelihoods_of(pair), result = variation_of_peers(pool, pair, weight);

	for (size_t level = 0; level < VARIATION_LEVELS; level++)
		result.chances[level] = likelihoods.chances[level] * chance_of_level(pool, &result, level);
	normalize(result.chances, VARIATION_LEVELS);
	return result;
}

bool variation_pool_shows_any(const struct variation_pool *pool)
{
	double ratio = 0;

	for (size_t model = 0; model < MODELS; model++)
		ratio += pool->priors[model] * exp(pool->log_likelihoods[model] - pool->log_likelihoods[0]);
	return ratio > ENOUGH_EVIDENCE;
}

/* A mixture of normal distributions around 0. */
struct mixture {
	size_t count;
	double chances[VARIATION_LEVELS];
	double deviations[VARIATION_LEVELS];
};

static double chance_above(const struct mixture *mixture, double score)
{
	double sum = 0;

	for (size_t i = 0; i < mixture->count; i++) {
		if (score < UNREACHED_SCORE * mixture->deviations[i])
			sum += mixture->chances[i] * erfc(score / mixture->deviations[i] / M_SQRT2) / 2;
	}
	return sum;
}

double variation_bar(const struct variation *variation, double gain, double chance)
{
	struct mixture mixture = { .count = !variation, .chances = { 1 }, .deviations = { 1 } };
	double low = 0.1, high = 1;

	for (size_t level = 0; variation && level < VARIATION_LEVELS; level++) {
		if (variation->chances[level] < chance / 1000)
			continue;
		mixture.chances[mixture.count] = variation->chances[level];
		mixture.deviations[mixture.count++] = sqrt(1 + gain * pow(level_value(level), 2));
	}
	while (chance_above(&mixture, high) > chance) {
		low = high;
		high *= 2;
	}
	while (high > low * 1.001) {
		double middle = sqrt(low * high);

		if (chance_above(&mixture, middle) > chance)
			low = middle;
		else
			high = middle;
	}
	return high;
}

static double deviance(double expected, double excess)
{
	return expected > 0 && expected + excess > 0 ? 2 * (expected + excess) * log1p(excess / expected) : 0;
}

/* The deviance of @count samples, of which NEW has @excess more than its @part. */
static double split_deviance(double count, double part, double excess)
{
	return deviance(count * part, excess) + deviance(count * (1 - part), -excess);
}

/*
 * The signed root of a likelihood ratio, with half a sample's correction for continuity. Unlike a difference
 * over its standard error, that stays true for a handful of ticks, and for sides of very unequal size. @rest
 * is the other samples of both sides, or 0 if they have no bearing.
 */
static double likelihood_score(struct observed old, struct observed new, double rest)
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
	return likelihood_score(old, new, 0);
}

double noise_score_share(struct observed old, struct observed new)
{
	return likelihood_score(old, new, old.out_of - old.count + new.out_of - new.count);
}
