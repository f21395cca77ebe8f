/*
 * Which changes are beyond noise. A function costs more only if two things hold: it grew beside the other
 * functions, which a slower machine does not cause, and it grew on the diff's basis, which cheaper neighbours
 * do not cause. The first is tested against the function's own noise. The second also has the noise that is
 * common to a whole run. The chance of a false alarm is divided among the functions and the whole, by
 * Bonferroni's bound, which holds however they depend on each other.
 *
 * A "bar" is the score that a change must pass to count as real. Its "chance" is the probability that noise
 * alone passes it. A "pool" gathers what all the functions say about variation: see noise.h.
 */
#include <math.h>

#include "base/text.h"
#include "read/analysis/diff/evidence.h"

/* A function with fewer samples on both sides together is not judged, so it raises no bar. */
#define LEAST_SAMPLES 10
/* The chance that a comparison of unchanged code marks anything at all. */
#define FALSE_ALARM_RATE 0.01
/* A gate must also catch what did grow, so it accepts a higher chance of marking a rise. */
#define GATE_FALSE_ALARM_RATE 0.03
/* Of a gate's chance, the whole gets a part between these. */
#define LEAST_PART_OF_WHOLE 0.12
#define MOST_PART_OF_WHOLE 0.5
/* Of the functions' chance in a gate, this part is divided equally, and the rest by their importance. */
#define EQUAL_PART 0.2
#define SHARE_CAP_PERCENT 12
/*
 * The chance for the noise that is common to a run. It can be large, because a function that stands out from
 * the others has passed the bar for false alarms already.
 */
#define COMMON_NOISE_CHANCE 0.05
/* The chance that a growth which is said to be ruled out is there all the same. */
#define RULING_OUT_CHANCE 0.025
/* The part of the functions that is expected to vary unlike the rest, and to change in a new version. */
#define ERRATIC_PART 0.09
#define CHANGED_PART 0.2
/*
 * A reference of few functions has much noise of its own. With up to this many, a gate also takes a rise in
 * the rate alone, if the relative cost agrees at a chance that is this many times larger.
 */
#define FEW_FUNCTIONS 12
#define AGREEMENT_FACTOR 10
/*
 * The test of the rate and that of the relative cost share one chance. The more functions there are, the more
 * the tests agree, and the larger the part that each can have.
 */
#define LEAST_PART_OF_EACH_TEST 0.35
/* With fewer functions than this, most may have changed, so their median says nothing of noise. */
#define LEAST_PEERS 3
/* With single runs, a function that has this share is large, and learns its noise from the other large ones.
 */
#define LARGE_PERCENT 1

struct judge {
	struct diff *diff;
	struct evidence *evidence;
	GPtrArray *judged;                /* the rows with enough samples */
	GPtrArray *peers;                 /* those of them that the pool learns from */
	struct variation_pool *pool;      /* NULL if only sampling noise is known */
	struct variation_pool *rate_pool; /* for a gate on few functions, or NULL */
	double usual_change;              /* with single runs: the median of the functions' changes */
	bool is_gate;                     /* and variation is known, not only sampling noise */
	double whole_part;                /* of a gate's chance */
	double part_of_each_test;
	double importance;    /* of all the judged rows */
	double common_margin; /* what common noise adds, as a part of any cost */
};

/* The scores that a change must pass. */
struct bars {
	double fall;
	double rise;
};

static bool is_by_share(const struct diff *diff)
{
	return diff->options.basis == BASIS_SHARE;
}

static bool has_enough_samples(const struct diff *diff, const struct diff_row *row)
{
	double samples = 0;

	for (int side = 0; side < DIFF_SIDES; side++)
		samples += (diff->options.with_callees ? row->sums[side].total.ticks
						       : row->sums[side].self.ticks) /
			   event_scale(diff_event(diff, side));
	return samples >= LEAST_SAMPLES;
}

/* The logarithm of NEW over OLD. Half a sample is added, so that it is finite for a new function. */
static double change_in(const struct measure *rate)
{
	const struct observed *old = &rate->sides[DIFF_OLD], *new = &rate->sides[DIFF_NEW];

	return log((new->count + 0.5) / new->out_of) - log((old->count + 0.5) / old->out_of);
}

/* The part of a cost that is not its callees', whose evidence a caller only repeats. */
static double own_part(const struct diff *diff, const struct diff_row *row)
{
	const struct row_cost *old = &row->sums[DIFF_OLD], *new = &row->sums[DIFF_NEW];

	return diff->options.with_callees ? ((double)old->self.ticks + new->self.ticks) /
						    ((double)old->total.ticks + new->total.ticks)
					  : 1;
}

static double capped_share(const struct diff *diff, const struct diff_row *row)
{
	return fmin(diff_mean_share(diff, row) * own_part(diff, row), SHARE_CAP_PERCENT);
}

struct vote {
	double change;
	double weight;
};

static int compare_votes(const void *left, const void *right)
{
	double a = ((const struct vote *)left)->change, b = ((const struct vote *)right)->change;

	return (a > b) - (a < b);
}

/* Large peers are few, so they are weighted by share, or one of the least could tip their median. */
static double median_change(const struct judge *judge)
{
	g_autofree struct vote *votes = g_new(struct vote, judge->peers->len);
	double balance = 0;
	unsigned int middle = 0;

	for (unsigned int i = 0; i < judge->peers->len; i++) {
		const struct diff_row *row = judge->peers->pdata[i];
		struct measure rate = evidence_rate(judge->evidence, row);

		votes[i] =
			(struct vote){ change_in(&rate),
				       judge->peers == judge->judged ? 1 : capped_share(judge->diff, row) };
		balance += votes[i].weight;
	}
	qsort(votes, judge->peers->len, sizeof(*votes), compare_votes);
	while (middle + 1 < judge->peers->len && (balance -= 2 * votes[middle].weight) >= 0)
		middle++;
	return votes[middle].change;
}

/* What one function tells the pool. */
struct contribution {
	struct scatter scatters[DIFF_SIDES];
	double weight;
};

/*
 * With single runs, the two sides stand in for two runs, since most functions do not change. Relative costs
 * repeat each other in part: of two functions, each is the other's reference.
 */
static struct contribution contribution_of(const struct judge *judge, const struct diff_row *row)
{
	struct contribution result = { .weight = own_part(judge->diff, row) };

	if (diff_has_repeats(judge->diff)) {
		memcpy(result.scatters, evidence_relative(judge->evidence, row).scatters,
		       sizeof(result.scatters));
		result.weight *= fdim(1, 2.0 / judge->judged->len);
		return result;
	}

	struct measure rate = evidence_rate(judge->evidence, row);

	result.scatters[0] = (struct scatter){ pow(change_in(&rate) - judge->usual_change, 2) / rate.variance,
					       1, rate.gain };
	return result;
}

static struct variation_pool *pool_functions(const struct judge *judge, double outliers)
{
	struct variation_pool *pool = variation_pool_create(outliers);

	for (unsigned int i = 0; i < judge->peers->len; i++) {
		struct contribution contribution = contribution_of(judge, judge->peers->pdata[i]);

		variation_pool_add(pool, contribution.scatters, contribution.weight);
	}
	return pool;
}

static struct variation_pool *pool_rates(const struct judge *judge)
{
	struct variation_pool *pool = variation_pool_create(ERRATIC_PART);

	for (unsigned int i = 0; i < judge->judged->len; i++)
		variation_pool_add(pool, evidence_rate(judge->evidence, judge->judged->pdata[i]).scatters,
				   own_part(judge->diff, judge->judged->pdata[i]));
	return pool;
}

/* The number of equal functions that would make as steady a reference. */
static double effective_functions(const struct judge *judge)
{
	double sum = 0, squares = 0;

	for (unsigned int i = 0; i < judge->judged->len; i++) {
		double share = capped_share(judge->diff, judge->judged->pdata[i]);

		sum += share;
		squares += share * share;
	}
	return squares > 0 ? sum * sum / squares : 0;
}

/*
 * With single runs, a change in many functions cannot be told from noise. A table shows such changes, but a
 * gate must not fail on them.
 */
static void learn_variation(struct judge *judge)
{
	if (diff_has_repeats(judge->diff)) {
		judge->pool = pool_functions(judge, ERRATIC_PART);
	} else if (judge->diff->options.is_gate && judge->peers->len >= LEAST_PEERS) {
		judge->usual_change = median_change(judge);
		judge->pool = pool_functions(judge, CHANGED_PART);
		if (!variation_pool_shows_any(judge->pool))
			g_clear_pointer(&judge->pool, g_free);
	}
	judge->is_gate = judge->diff->options.is_gate && judge->pool;
	judge->part_of_each_test = 1;

	double fullness = effective_functions(judge) / FEW_FUNCTIONS;

	if (judge->is_gate && diff_has_repeats(judge->diff) && !is_by_share(judge->diff) && fullness <= 1) {
		judge->rate_pool = pool_rates(judge);
		judge->part_of_each_test = LEAST_PART_OF_EACH_TEST + (1 - LEAST_PART_OF_EACH_TEST) * fullness;
	}
}

/*
 * The share is capped so that a dominant function leaves some of the chance to the others. Its own growth
 * shows in the whole anyway.
 */
static double importance_of(const struct diff *diff, const struct diff_row *row)
{
	return pow(fmin(diff_mean_share(diff, row), SHARE_CAP_PERCENT), 2);
}

/* The more one function dominates, the more the whole is the only place where a change can show. */
static void divide_chances(struct judge *judge)
{
	double dominance = 0;

	for (unsigned int i = 0; i < judge->judged->len; i++) {
		double share = diff_mean_share(judge->diff, judge->judged->pdata[i]);

		judge->importance += importance_of(judge->diff, judge->judged->pdata[i]);
		dominance += judge->diff->options.with_callees ? 0 : pow(share / 100, 3);
	}
	if (!is_by_share(judge->diff))
		judge->whole_part =
			LEAST_PART_OF_WHOLE + (MOST_PART_OF_WHOLE - LEAST_PART_OF_WHOLE) * dominance;
	judge->diff->false_alarm_rate =
		fmax(judge->diff->false_alarm_rate,
		     judge->is_gate ? GATE_FALSE_ALARM_RATE + FALSE_ALARM_RATE / 2 : FALSE_ALARM_RATE);
}

static double chance_of_fall(const struct judge *judge)
{
	return FALSE_ALARM_RATE / 2 / (judge->judged->len + 1);
}

/* A gate spends most of its chance where a miss would cost most. */
static double chance_of_rise(const struct judge *judge, const struct diff_row *row)
{
	if (!judge->is_gate || !has_enough_samples(judge->diff, row))
		return chance_of_fall(judge);

	double part = judge->whole_part;

	if (row != &judge->diff->all)
		part = (1 - part) * (EQUAL_PART / judge->judged->len +
				     (1 - EQUAL_PART) * importance_of(judge->diff, row) / judge->importance);
	return fmax(GATE_FALSE_ALARM_RATE * part * judge->part_of_each_test, chance_of_fall(judge) / 10);
}

static struct bars bars_for(const struct judge *judge, const struct diff_row *row,
			    const struct variation *variation, double gain)
{
	double fall = variation_bar(variation, gain, chance_of_fall(judge));

	return (struct bars){ fall, judge->is_gate
					    ? variation_bar(variation, gain, chance_of_rise(judge, row))
					    : fall };
}

/* A share has no second test, so its common noise must pass the bar for false alarms by itself. */
static void learn_common_noise(struct judge *judge)
{
	const struct diff *diff = judge->diff;

	if (!diff_has_repeats(diff) || (is_by_share(diff) && diff->options.with_callees))
		return;

	struct measure common = evidence_common(judge->evidence);
	struct variation variation = variation_alone(common.scatters);
	double chance = is_by_share(diff) ? diff->false_alarm_rate / 2 : COMMON_NOISE_CHANCE;

	if (isfinite(common.variance))
		judge->common_margin =
			sqrt(common.variance * fdim(pow(variation_bar(&variation, common.gain, chance), 2),
						    pow(variation_bar(NULL, 0, chance), 2)));
}

static double with_common_noise(const struct judge *judge, double bar, const struct measure *measure)
{
	return hypot(bar, judge->common_margin / sqrt(measure->variance));
}

static enum diff_verdict direction(double score, struct bars bars)
{
	return score > bars.rise ? VERDICT_MORE : score < -bars.fall ? VERDICT_LESS : VERDICT_NOISE;
}

/*
 * It is not known which functions the lost ticks were in. So a change counts only if it is real both without
 * them and with them spread evenly.
 */
static enum diff_verdict rate_direction(const struct judge *judge, const struct measure *rate,
					struct bars bars)
{
	struct observed old = rate->sides[DIFF_OLD], new = rate->sides[DIFF_NEW];
	enum diff_verdict as_kept = direction(noise_score_rate(old, new), bars);

	old.out_of *= judge->diff->sides[DIFF_OLD].kept;
	new.out_of *= judge->diff->sides[DIFF_NEW].kept;
	return direction(noise_score_rate(old, new), bars) == as_kept ? as_kept : VERDICT_NOISE;
}

static enum diff_verdict share_direction(const struct measure *share, struct bars bars)
{
	return direction(noise_score_share(share->sides[DIFF_OLD], share->sides[DIFF_NEW]), bars);
}

/* The change in cost that has the score @bar. */
static double margin_at(const struct judge *judge, const struct diff_row *row, double bar)
{
	const struct diff *diff = judge->diff;
	double old = row->costs[DIFF_OLD], new = row->costs[DIFF_NEW], variance = 0, lost = 0;

	for (int side = 0; side < DIFF_SIDES; side++)
		variance += row->costs[side] * evidence_unit(judge->evidence, row, side) *
			    diff->sides[side].scale *
			    (is_by_share(diff) ? fdim(1, row->costs[side] / 100) : 1);
	if (!is_by_share(diff))
		lost = fmax(old, new) * fabs(diff->sides[DIFF_OLD].kept - diff->sides[DIFF_NEW].kept);
	return bar * sqrt(variance) + lost;
}

static double blur_at(const struct judge *judge, const struct diff_row *row, double bar)
{
	return row->costs[DIFF_OLD] > 0 ? percent(margin_at(judge, row, bar), row->costs[DIFF_OLD])
					: INFINITY;
}

static void set_margin(const struct judge *judge, struct diff_row *row, struct bars bars)
{
	row->margin = margin_at(judge, row, diff_growth(row) < 0 ? bars.fall : bars.rise);
	row->blur = blur_at(judge, row, bars.rise);
}

static void judge_share(const struct judge *judge, struct diff_row *row, const struct variation *variation)
{
	struct measure share = evidence_share(judge->evidence, row);
	struct bars bars = bars_for(judge, row, variation, share.gain);

	bars = (struct bars){ with_common_noise(judge, bars.fall, &share),
			      with_common_noise(judge, bars.rise, &share) };
	set_margin(judge, row, bars);
	row->verdict = share_direction(&share, bars);
}

/*
 * A change must pass the usual bars, given the function's own noise. It must also pass the lower bar of
 * COMMON_NOISE_CHANCE, given its own noise and the common noise together.
 */
static struct bars rate_bars_for(const struct judge *judge, const struct diff_row *row,
				 const struct variation *variation, const struct measure *rate)
{
	struct bars bars = bars_for(judge, row, variation, rate->gain);
	double least =
		with_common_noise(judge, variation_bar(variation, rate->gain, COMMON_NOISE_CHANCE), rate);

	return (struct bars){ fmax(bars.fall, least), fmax(bars.rise, least) };
}

/* Sets the row's figures by these bars. */
static void apply_bars(const struct judge *judge, struct diff_row *row, struct bars rate_bars,
		       struct bars relative_bars)
{
	struct measure rate = evidence_rate(judge->evidence, row),
		       relative = evidence_relative(judge->evidence, row);

	set_margin(judge, row, rate_bars);
	row->blur = fmax(row->blur, 100 * expm1(relative_bars.rise * sqrt(relative.variance)));
	row->verdict = rate_direction(judge, &rate, rate_bars);
	if (row->verdict != VERDICT_NOISE && row->verdict != share_direction(&relative, relative_bars))
		row->verdict = VERDICT_IN_STEP;
}

static void judge_rate(const struct judge *judge, struct diff_row *row, const struct variation *variation)
{
	struct measure rate = evidence_rate(judge->evidence, row),
		       relative = evidence_relative(judge->evidence, row);
	struct bars rate_bars = rate_bars_for(judge, row, variation, &rate);
	struct bars relative_bars = bars_for(judge, row, variation, relative.gain);

	apply_bars(judge, row, rate_bars, relative_bars);
	if (!judge->rate_pool || !variation || diff_is_real(row))
		return;

	struct variation of_rate =
		variation_of_member(judge->rate_pool, rate.scatters, own_part(judge->diff, row));
	double chance = chance_of_rise(judge, row), blur = row->blur;
	struct diff_row first = *row;

	rate_bars.rise = variation_bar(&of_rate, rate.gain, chance);
	relative_bars.rise = variation_bar(variation, relative.gain, AGREEMENT_FACTOR * chance);
	apply_bars(judge, row, rate_bars, relative_bars);
	blur = fmin(blur, row->blur);
	if (row->verdict != VERDICT_MORE)
		*row = first;
	row->blur = blur;
}

/*
 * With few runs the bar for a rise is high, and a growth can be ruled out long before it could be proved.
 * Returns the least such growth, in percent.
 */
static double growth_ruled_out(const struct judge *judge, const struct diff_row *row,
			       const struct variation *variation)
{
	if (!diff_has_repeats(judge->diff) || !judge->is_gate || !variation)
		return INFINITY;

	struct measure measure =
		(is_by_share(judge->diff) ? evidence_share : evidence_rate)(judge->evidence, row);
	double bar = variation_bar(variation, measure.gain, RULING_OUT_CHANCE);

	if (row != &judge->diff->all)
		bar = with_common_noise(judge, bar, &measure);
	return blur_at(judge, row, bar) + fmax(diff_growth(row), 0);
}

static void judge_function(const struct judge *judge, struct diff_row *row)
{
	bool is_judged = has_enough_samples(judge->diff, row);
	const struct variation *variation = NULL;
	struct variation estimate;

	if (judge->pool && is_judged) {
		struct contribution contribution = contribution_of(judge, row);

		estimate = (diff_has_repeats(judge->diff) ? variation_of_member : variation_of_peers)(
			judge->pool, contribution.scatters, contribution.weight);
		variation = &estimate;
	}
	(is_by_share(judge->diff) ? judge_share : judge_rate)(judge, row, variation);
	row->blur = fmin(row->blur, growth_ruled_out(judge, row, variation));
	if (!is_judged) {
		row->verdict = VERDICT_NOISE;
		row->blur = INFINITY;
	}
}

static void judge_whole(const struct judge *judge, struct diff_row *all)
{
	struct measure rate = evidence_rate(judge->evidence, all);
	struct variation variation = variation_alone(rate.scatters);
	struct bars bars = bars_for(judge, all, diff_has_repeats(judge->diff) ? &variation : NULL, rate.gain);

	set_margin(judge, all, bars);
	all->blur = fmin(all->blur, growth_ruled_out(judge, all, &variation));
	if (has_enough_samples(judge->diff, all) && !is_by_share(judge->diff))
		all->verdict = rate_direction(judge, &rate, bars);
}

/*
 * Small functions are many, and those on one path, such as a system call's, rise and fall together. Their
 * scatter would pass for the noise of the large functions, and blind a gate to those.
 */
static void judge_large_functions_again(const struct judge *first)
{
	g_autoptr(GPtrArray) large = g_ptr_array_new();
	struct judge judge = { first->diff, first->evidence, first->judged, .peers = large };
	unsigned int independent = 0;

	for (unsigned int i = 0; i < judge.judged->len; i++) {
		struct diff_row *row = judge.judged->pdata[i];

		if (diff_mean_share(judge.diff, row) >= LARGE_PERCENT)
			g_ptr_array_add(large, row);
		independent += capped_share(judge.diff, row) >= LARGE_PERCENT;
	}
	if (independent < LEAST_PEERS || large->len == judge.judged->len)
		return;
	learn_variation(&judge);
	divide_chances(&judge);
	for (unsigned int i = 0; i < large->len; i++)
		judge_function(&judge, large->pdata[i]);
	g_free(judge.pool);
}

void diff_judge(struct diff *diff)
{
	g_autoptr(Evidence) evidence = evidence_create(diff);
	g_autoptr(GPtrArray) judged = g_ptr_array_new();
	struct judge judge = { .diff = diff, .evidence = evidence, .judged = judged, .peers = judged };

	for (unsigned int i = 0; i < diff->ranked->len; i++) {
		if (has_enough_samples(diff, diff->ranked->pdata[i]))
			g_ptr_array_add(judged, diff->ranked->pdata[i]);
	}
	diff->compared = judged->len;
	learn_variation(&judge);
	divide_chances(&judge);
	learn_common_noise(&judge);
	for (unsigned int i = 0; i < diff->ranked->len; i++)
		judge_function(&judge, diff->ranked->pdata[i]);
	judge_whole(&judge, &diff->all);
	if (diff->options.is_gate && !diff_has_repeats(diff))
		judge_large_functions_again(&judge);
	g_free(judge.pool);
	g_free(judge.rate_pool);
}
