#include "read/analysis/diff/evidence.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/analysis/summary.h"

/* Folded counts that are typically this large are sums of periods. */
#define LEAST_PERIOD 100000
#define NOTABLE_LOSS_PERCENT 1
/* A function with this percentage of the weight has a balance of one half. */
#define BALANCE_PERCENT 3

/* Sums for one cost on one side. */
struct sums {
	double squares;     /* of its samples' weights */
	double in_this_run; /* its weight */
	/* Over the runs: the square of its weight, over the run's extent or the run's reference. */
	double by_extent;
	double by_reference;
	const struct tally_entry *last; /* that was added to it */
};

struct side_sums {
	struct sums *functions; /* by number */
	struct sums all;
	GArray *touched; /* the numbers of the functions in this run */
	/* Every weight times its function's balance, and times the square of that. */
	double reference;
	double reference_squares;
	double reference_in_this_run;
	/* Summed over the runs: the square of the reference, over the run's extent. */
	double reference_by_basis;
	/* Over the runs: the squares of their extents and of their references. */
	double squared_extents;
	double squared_references;
	size_t busy_runs;  /* that have samples */
	double least_unit; /* no sample is taken to weigh less */
};

struct evidence {
	const struct diff *diff;
	bool is_balanced;
	struct side_sums sides[DIFF_SIDES];
};

static double square(double value)
{
	return value * value;
}

static double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

static double balance_of(const struct evidence *evidence, const struct diff_row *row)
{
	return evidence->is_balanced ? 1 / (1 + diff_mean_share(evidence->diff, row) / BALANCE_PERCENT) : 1;
}

static void sums_add(struct sums *sums, const struct tally_entry *entry)
{
	sums->squares += (double)entry->cost.weight * entry->cost.weight / entry->cost.ticks;
	sums->in_this_run += entry->cost.weight;
	sums->last = entry;
}

static void add_entry(struct evidence *evidence, enum diff_side at, const struct tally_entry *entry)
{
	const struct diff *diff = evidence->diff;
	struct side_sums *side = &evidence->sides[at];
	size_t depth;
	const uint32_t *frames = diff_stack(diff, at, entry->stack, &depth);
	size_t charged = diff_charged_frame(diff, frames, depth);
	double balance = balance_of(evidence, diff_row(diff, frames[charged]));

	sums_add(&side->all, entry);
	side->reference_in_this_run += balance * entry->cost.weight;
	side->reference_squares += square(balance) * entry->cost.weight;
	if (!diff->options.with_callees) {
		frames += charged;
		depth = 1;
	}
	for (size_t i = 0; i < depth; i++) {
		struct sums *sums = &side->functions[frames[i]];

		if (!sums->in_this_run)
			g_array_append_vals(side->touched, &frames[i], 1);
		if (sums->last != entry)
			sums_add(sums, entry);
	}
}

static void sums_end_run(struct sums *sums, double extent, double reference)
{
	sums->by_extent += ratio(square(sums->in_this_run), extent);
	sums->by_reference += ratio(square(sums->in_this_run), reference);
	sums->in_this_run = 0;
}

/* @scale is from event_scale(). */
static void end_run(struct side_sums *side, enum diff_basis basis, const struct run_cover *cover,
		    double scale)
{
	const double extents[] = { [BASIS_SECOND] =
					   (double)(cover->duration_ns + cover->pooled_ns) / NS_PER_SECOND,
				   [BASIS_RUN] = (1 + cover->pooled_runs) * scale,
				   [BASIS_SHARE] = side->all.in_this_run };
	double extent = extents[basis], reference = side->reference_in_this_run;

	for (unsigned int i = 0; i < side->touched->len; i++)
		sums_end_run(&side->functions[g_array_index(side->touched, uint32_t, i)], extent, reference);
	sums_end_run(&side->all, extent, reference);
	g_array_set_size(side->touched, 0);
	side->reference += reference;
	side->reference_by_basis += ratio(square(reference), extent);
	side->squared_extents += square(extent);
	side->squared_references += square(reference);
	side->reference_in_this_run = 0;
	side->busy_runs++;
}

static profile_id run_of(const struct profile *profile, const struct tally_entry *entry)
{
	return profile_event(profile, entry->event)->run;
}

/* The parts of an imported file are no repeats of one another. */
static profile_id whole_of(const struct profile *profile, const struct tally_entry *entry)
{
	return profile_run(profile, run_of(profile, entry))->first_part;
}

static int compare_runs_then_weights(const void *left, const void *right, void *profile)
{
	const struct tally_entry *a = *(void *const *)left, *b = *(void *const *)right;
	profile_id one = whole_of(profile, a), other = whole_of(profile, b);

	return (one > other) - (one < other)
		       ?: (a->cost.weight > b->cost.weight) - (a->cost.weight < b->cost.weight);
}

/*
 * A folded count of 1 is one sample, even if the counts have fractions. But a tool that folds `perf script`
 * output may sum periods instead, and to take those for samples would make every change look certain.
 */
static void allow_for_folded_counts(struct diff *diff, enum diff_side at, struct side_sums *side,
				    const GPtrArray *entries)
{
	const struct tally_entry *typical = entries->len ? entries->pdata[entries->len / 2] : NULL;
	double scale = event_scale(diff_event(diff, at));

	side->least_unit = scale;
	if (!typical || typical->cost.weight < LEAST_PERIOD * scale)
		return;
	side->least_unit = typical->cost.weight;
	lines_add(diff->caveats, "The counts of %s %s, so noise is judged as if %.0f were one sample.",
		  diff_side_names[at],
		  event_has(diff_event(diff, at), RUN_WEIGHTS) ? "are amounts" : "look like sums of periods",
		  side->least_unit / scale);
}

static void sum_side(struct evidence *evidence, struct diff *diff, enum diff_side at)
{
	const struct diff_whole *whole = &diff->sides[at];
	struct side_sums *side = &evidence->sides[at];
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	size_t count;
	const struct tally_entry *entries = tally_entries(whole->tally, &count);
	uint64_t weight = tally_cost(whole->tally).weight;

	side->functions = g_new0(struct sums, diff->rows->len);
	side->touched = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(sorted, (void *)&entries[i]);
	g_ptr_array_sort_with_data(sorted, compare_runs_then_weights, (void *)whole->profile);
	for (size_t i = 0; i < count; i++) {
		profile_id run = run_of(whole->profile, sorted->pdata[i]);

		add_entry(evidence, at, sorted->pdata[i]);
		if (i + 1 == count || whole_of(whole->profile, sorted->pdata[i + 1]) !=
					      whole_of(whole->profile, sorted->pdata[i]))
			end_run(side, diff->options.basis, &whole->input.covers[run],
				event_scale(diff_event(diff, at)));
	}
	side->least_unit = weight ? side->all.squares / weight : MAX(diff_event(diff, at)->most_period, 1);
	if (!event_has(diff_event(diff, at), RUN_WEIGHTS | RUN_COUNTS))
		allow_for_folded_counts(diff, at, side, sorted);
}

static void allow_for_losses(struct diff *diff, enum diff_side at)
{
	struct summary summary = summarize(diff->sides[at].profile, diff->sides[at].tally);
	double missed = summary.event.is_clock ? summary.counters[COUNTER_TIMER_MISSED] : 0;
	double share =
		percent(summary.counters[COUNTER_LOST] + missed, summary_target_ticks(&summary) + missed);

	diff->sides[at].kept = 1 - share / 100;
	if (share > NOTABLE_LOSS_PERCENT && diff->options.basis != BASIS_SHARE)
		lines_add(diff->caveats,
			  "%s lost or missed %.1f%% of its ticks, so its costs may be that much "
			  "too low. --basis share does not depend on them.",
			  diff_side_names[at], share);
}

struct evidence *evidence_create(struct diff *diff)
{
	struct evidence *evidence = g_new0(struct evidence, 1);

	evidence->diff = diff;
	/*
	 * Costs with callees overlap, so they have no one balance. With a single run on each side there is no
	 * variation to keep apart.
	 */
	evidence->is_balanced = !diff->options.with_callees && diff_has_repeats(diff);
	for (int side = 0; side < DIFF_SIDES; side++) {
		sum_side(evidence, diff, side);
		allow_for_losses(diff, side);
	}
	return evidence;
}

void evidence_destroy(struct evidence *evidence)
{
	for (int side = 0; side < DIFF_SIDES; side++) {
		g_free(evidence->sides[side].functions);
		g_array_unref(evidence->sides[side].touched);
	}
	g_free(evidence);
}

static const struct sums *sums_of(const struct evidence *evidence, const struct diff_row *row,
				  enum diff_side side)
{
	return row == &evidence->diff->all
		       ? &evidence->sides[side].all
		       : &evidence->sides[side].functions[row - diff_row(evidence->diff, 0)];
}

double evidence_unit(const struct evidence *evidence, const struct diff_row *row, enum diff_side side)
{
	return fmax(evidence->sides[side].least_unit,
		    ratio(sums_of(evidence, row, side)->squares, diff_weight(evidence->diff, row, side)));
}

static struct division divide(size_t runs, double squared_parts, double whole)
{
	return (struct division){ runs, fmax(ratio(squared_parts, square(whole)), ratio(1, runs)) };
}

/* @precision is the inverse of the sampling variance of the cost's logarithm. */
static struct scatter scatter_of(struct division division, double deviations, double variance,
				 double precision)
{
	if (division.runs < 2 || variance <= 0)
		return (struct scatter){ 0 };
	return (struct scatter){ fmax(deviations, 0) / variance, division.runs - 1,
				 precision * fdim(1, division.concentration) };
}

/* @is_bounded says that the counts are part of what they are out of. */
static struct measure finish_measure(struct measure *measure, bool is_bounded)
{
	const struct observed *old = &measure->sides[DIFF_OLD], *new = &measure->sides[DIFF_NEW];
	double usual = ratio(old->count + new->count, old->out_of + new->out_of);
	double precision = usual * (is_bounded ? 1 - usual : 1) *
			   ratio(old->out_of * new->out_of, old->out_of + new->out_of);

	measure->variance = precision > 0 ? 1 / precision : INFINITY;
	measure->gain =
		(measure->divisions[DIFF_OLD].concentration + measure->divisions[DIFF_NEW].concentration) /
		measure->variance;
	return *measure;
}

/* Fills in one side of @measure. @by_extent is as in struct sums. */
static void observe_rate(const struct evidence *evidence, struct measure *measure, enum diff_side side,
			 double weight, double unit, double by_extent)
{
	const struct diff *diff = evidence->diff;
	const struct side_sums *sums = &evidence->sides[side];
	double extent = diff->sides[side].extent, rate = weight / extent;
	struct division division =
		divide(diff->options.basis == BASIS_SHARE ? sums->busy_runs : diff->sides[side].pools,
		       sums->squared_extents, extent);

	measure->sides[side] = (struct observed){ weight / unit, extent / unit };
	measure->scatters[side] = scatter_of(division, by_extent - weight * rate, unit * rate, weight / unit);
	measure->divisions[side] = division;
}

struct measure evidence_rate(const struct evidence *evidence, const struct diff_row *row)
{
	struct measure measure;

	for (int side = 0; side < DIFF_SIDES; side++)
		observe_rate(evidence, &measure, side, diff_weight(evidence->diff, row, side),
			     evidence_unit(evidence, row, side), sums_of(evidence, row, side)->by_extent);
	return finish_measure(&measure, false);
}

struct measure evidence_common(const struct evidence *evidence)
{
	struct measure measure;

	for (int side = 0; side < DIFF_SIDES; side++) {
		const struct side_sums *sums = &evidence->sides[side];
		double balance = sums->reference > 0 ? sums->reference_squares / sums->reference : 1;

		observe_rate(evidence, &measure, side, sums->reference, sums->least_unit * balance,
			     sums->reference_by_basis);
	}
	return finish_measure(&measure, false);
}

/* The reference without one function. It must be exactly 0 if that function is all there is. */
struct rest {
	double weight;
	double squares;
};

static struct rest rest_of(const struct evidence *evidence, const struct diff_row *row, enum diff_side side)
{
	const struct side_sums *sums = &evidence->sides[side];
	uint64_t weight = diff_weight(evidence->diff, row, side);
	double balance = balance_of(evidence, row);

	if (weight == tally_cost(evidence->diff->sides[side].tally).weight)
		return (struct rest){ 0 };
	return (struct rest){ fdim(sums->reference, balance * weight),
			      fdim(sums->reference_squares, square(balance) * weight) };
}

static struct scatter relative_scatter(const struct evidence *evidence, const struct diff_row *row,
				       enum diff_side side, struct division division)
{
	double weight = diff_weight(evidence->diff, row, side), balance = balance_of(evidence, row);
	double reference = evidence->sides[side].reference, part = ratio(balance * weight, reference);
	struct rest rest = rest_of(evidence, row, side);
	/* Of the function's deviation from its usual part of the reference, summed over the runs. */
	double variance = evidence_unit(evidence, row, side) * square((1 - part) * balance) * weight +
			  evidence->sides[side].least_unit * square(part) * rest.squares;
	double deviations =
		square(balance) * sums_of(evidence, row, side)->by_reference - balance * weight * part;

	return scatter_of(division, deviations, rest.weight > 0 ? variance / reference : 0,
			  ratio(square(reference * part * (1 - part)), variance));
}

static struct division divide_reference(const struct side_sums *sums)
{
	return divide(sums->busy_runs, sums->squared_references, sums->reference);
}

struct measure evidence_relative(const struct evidence *evidence, const struct diff_row *row)
{
	const struct rest rests[] = { rest_of(evidence, row, DIFF_OLD), rest_of(evidence, row, DIFF_NEW) };
	/* This factor turns the rest's weight into its effective samples. It is the same on both sides. */
	double stretch = ratio(rests[DIFF_OLD].weight + rests[DIFF_NEW].weight,
			       rests[DIFF_OLD].squares + rests[DIFF_NEW].squares);
	struct measure measure;

	for (int side = 0; side < DIFF_SIDES; side++) {
		double weight = diff_weight(evidence->diff, row, side),
		       unit = evidence_unit(evidence, row, side);

		measure.divisions[side] = divide_reference(&evidence->sides[side]);
		measure.sides[side] =
			(struct observed){ weight / unit, (weight + stretch * rests[side].weight) / unit };
		measure.scatters[side] = relative_scatter(evidence, row, side, measure.divisions[side]);
	}
	return finish_measure(&measure, true);
}

struct measure evidence_share(const struct evidence *evidence, const struct diff_row *row)
{
	struct measure measure = { 0 };

	for (int side = 0; side < DIFF_SIDES; side++) {
		double unit = evidence_unit(evidence, row, side);

		measure.divisions[side] = divide_reference(&evidence->sides[side]);
		measure.sides[side] =
			(struct observed){ diff_weight(evidence->diff, row, side) / unit,
					   tally_cost(evidence->diff->sides[side].tally).weight / unit };
	}
	return finish_measure(&measure, true);
}
