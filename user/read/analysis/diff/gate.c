#include "read/analysis/diff/gate.h"

#include <math.h>

#include "base/text.h"

#define MAX_REGRESSIONS_NAMED 10
/* The gate must be able to see a change in each function with a larger share than this. */
#define LARGE_PERCENT 5
/* Runs that differ by 8% make one run cost this much more than another in about 1 pair of 40. */
#define SINGLE_RUN_DRIFT_PERCENT 25

/* The tolerance keeps rounding from tipping a growth of exactly the limit over it. */
static bool is_over(const struct gate *gate, double growth)
{
	return growth > gate->options.limit + 1e-9;
}

/* Single runs do not show how much the machine's speed varies, and that changes the whole. */
static bool may_be_drift(const struct diff *diff, const struct diff_row *row)
{
	return row == &diff->all && !diff_has_repeats(diff) && diff_growth(row) <= SINGLE_RUN_DRIFT_PERCENT;
}

/* A function that is most of the whole has little to stand out from, but its growth shows in the whole. */
static double blur_of(const struct diff *diff, const struct diff_row *row)
{
	double share = diff_share(diff, row, DIFF_OLD) / 100;

	return share > 0.5 && diff->options.basis != BASIS_SHARE ? fmin(row->blur, diff->all.blur / share)
								 : row->blur;
}

static bool is_undecided(const struct gate *gate, const struct diff *diff, const struct diff_row *row)
{
	double fall = row->costs[DIFF_OLD] - row->costs[DIFF_NEW];

	if (diff_larger_share(diff, row) <= LARGE_PERCENT)
		return false;
	/* What is known to have fallen has not grown, however wide its noise is. */
	if (row->verdict != VERDICT_NOISE && fall > 0)
		return false;
	return is_over(gate, diff_growth(row)) || is_over(gate, blur_of(diff, row));
}

static void sort_row(struct gate *gate, const struct diff *diff, const struct diff_row *row)
{
	if (diff_larger_share(diff, row) < gate->options.cutoff)
		return;
	if (row->verdict == VERDICT_MORE && is_over(gate, diff_growth(row)) &&
	    (gate->regressions->len || !may_be_drift(diff, row)))
		g_ptr_array_add(gate->regressions, (void *)row);
	else if (is_undecided(gate, diff, row))
		g_ptr_array_add(gate->undecided, (void *)row);
}

static void explain_failure(struct gate *gate)
{
	const GPtrArray *rows = gate->regressions;

	for (unsigned int i = 0; i < MIN(rows->len, MAX_REGRESSIONS_NAMED); i++) {
		const struct diff_row *row = rows->pdata[i];

		if (isinf(diff_growth(row)))
			lines_add(gate->reasons, "%s is new, which is over the limit of %g%%",
				  row->function.name, gate->options.limit);
		else
			lines_add(gate->reasons, "%s grew by %.1f%%, which is over the limit of %g%%",
				  row->function.name, diff_growth(row), gate->options.limit);
	}
	if (rows->len > MAX_REGRESSIONS_NAMED)
		lines_add(gate->reasons, "so did %u more", rows->len - MAX_REGRESSIONS_NAMED);
}

/* The least limit at which @row would not be undecided. */
static double limit_for(const struct diff *diff, const struct diff_row *row)
{
	return fmax(blur_of(diff, row), diff_growth(row));
}

static char *describe_doubt(const struct diff *diff, const struct diff_row *row)
{
	const char *name = row == &diff->all ? "the whole" : row->function.name;

	if (isinf(limit_for(diff, row)))
		return g_strdup_printf("Noise could hide a change of any size in %s", name);
	if (diff_growth(row) <= blur_of(diff, row))
		return g_strdup_printf("Noise could hide a change of %.0f%% in %s", ceil(blur_of(diff, row)),
				       name);
	return g_strdup_printf(
		"The cost of %s grew by %.1f%%, but a change in the machine could hide the cause", name,
		diff_growth(row));
}

static void explain_doubt(struct gate *gate, const struct diff *diff)
{
	const struct diff_row *worst = gate->undecided->pdata[0];

	for (unsigned int i = 1; i < gate->undecided->len; i++) {
		if (limit_for(diff, gate->undecided->pdata[i]) >= limit_for(diff, worst))
			worst = gate->undecided->pdata[i];
	}

	g_autofree char *doubt = describe_doubt(diff, worst);
	g_autofree char *other_limit =
		isinf(limit_for(diff, worst))
			? g_strdup("")
			: g_strdup_printf(", or raise the limit to %.0f", ceil(limit_for(diff, worst)));

	lines_add(gate->reasons, "cannot tell whether anything grew by over %g%%. %s. %s%s",
		  gate->options.limit, doubt,
		  diff_has_repeats(diff)
			  ? "Add runs to each side, make each longer or steadier"
			  : "Give each side a folder of several runs, record for longer or faster with -F",
		  other_limit);
}

static enum gate_result decide(struct gate *gate, const struct diff *diff)
{
	if (!tally_cost(diff->sides[DIFF_NEW].tally).ticks) {
		lines_add(gate->reasons,
			  "NEW has no ticks to hold to the limit. `sysprof report` on it says more");
		return GATE_FAILED;
	}
	if (gate->regressions->len) {
		explain_failure(gate);
		return GATE_FAILED;
	}
	if (gate->options.lacks_files)
		lines_add(gate->reasons,
			  "the gate cannot pass, since some files could not be read and a change may be in "
			  "them. Record them again, or take them out of the folder");
	/* A command that does more work for longer can cost the same each second. */
	if (gate->options.has_cut_file && diff->lacks_command_ends)
		lines_add(
			gate->reasons,
			"the gate cannot pass, since a recording was cut off, and the commands could not be "
			"compared by the run. Record it again, or take it out of the folder");
	if (gate->undecided->len)
		explain_doubt(gate, diff);
	return gate->reasons->len ? GATE_UNDECIDED : GATE_PASSED;
}

struct gate *gate_create(const struct diff *diff, struct gate_options options)
{
	struct gate *gate = g_new(struct gate, 1);

	*gate = (struct gate){ .options = options,
			       .regressions = g_ptr_array_new(),
			       .undecided = g_ptr_array_new(),
			       .reasons = g_ptr_array_new_with_free_func(g_free) };
	for (unsigned int i = 0; i < diff->ranked->len; i++)
		sort_row(gate, diff, diff->ranked->pdata[i]);
	if (diff->options.basis != BASIS_SHARE)
		sort_row(gate, diff, &diff->all);
	gate->result = decide(gate, diff);
	return gate;
}

void gate_destroy(struct gate *gate)
{
	g_ptr_array_unref(gate->regressions);
	g_ptr_array_unref(gate->undecided);
	g_ptr_array_unref(gate->reasons);
	g_free(gate);
}
