#include "read/analysis/diff/diff.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/table.h"
#include "base/text.h"
#include "read/query/java_methods.h"

/* When one function gains what another loses, the one that gained is the news. */
#define RISE_PRECEDENCE 1.1

const char *const diff_basis_names[] = { "second", "run", "share", NULL };
const char *const diff_side_names[DIFF_SIDES] = { "OLD", "NEW" };

uint64_t diff_weight(const struct diff *diff, const struct diff_row *row, enum diff_side side)
{
	return diff->options.with_callees ? row->sums[side].total.weight : row->sums[side].self.weight;
}

double diff_share(const struct diff *diff, const struct diff_row *row, enum diff_side side)
{
	return percent(diff_weight(diff, row, side), tally_cost(diff->sides[side].tally).weight);
}

double diff_growth(const struct diff_row *row)
{
	double change = row->costs[DIFF_NEW] - row->costs[DIFF_OLD];

	return change > 0 && !row->costs[DIFF_OLD] ? INFINITY : percent(change, row->costs[DIFF_OLD]);
}

static void measure_side(struct diff_whole *side, struct diff_input input)
{
	const struct profile *profile = input.events->profile;
	g_autofree bool *counted = g_new0(bool, profile_run_end(profile));

	*side = (struct diff_whole){ .input = input, .profile = profile, .tally = input.events->each->tally };
	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		profile_id run = profile_event(profile, id)->run,
			   whole = profile_run(profile, run)->first_part;

		if (input.events->by_id[id] != side->tally || !input.covers[run].chosen || counted[whole])
			continue;
		counted[whole] = true;
		side->runs++;
		side->pools += !input.covers[run].is_pooled;
		if (event_has(input.events->each, RUN_DURATION))
			side->seconds += (double)input.covers[run].duration_ns / NS_PER_SECOND;
		side->commands += input.covers[run].whole &&
				  profile_run(profile, run)->counters[COUNTER_FINISHED_COMMANDS];
	}
}

static bool settle_basis(struct diff *diff, GError **error)
{
	const struct event_tally *old = diff_event(diff, DIFF_OLD), *new = diff_event(diff, DIFF_NEW);
	unsigned int lacks = old->lacks | new->lacks;
	bool is_unweighted = lacks & RUN_WEIGHTS;
	bool same_event = g_str_equal(old->name, new->name) ||
			  (old->is_clock && new->is_clock && old->is_wall == new->is_wall);
	enum diff_basis *basis = &diff->options.basis;
	size_t commands = diff->sides[DIFF_OLD].commands + diff->sides[DIFF_NEW].commands;
	bool whole_commands = commands == diff->sides[DIFF_OLD].runs + diff->sides[DIFF_NEW].runs;

	if (*basis == BASIS_AUTOMATIC) {
		/* Another tool does not say whether it ran a command to its end. But amounts are totals. */
		if (lacks)
			*basis = lacks & RUN_COUNTS && !is_unweighted ? BASIS_RUN : BASIS_SHARE;
		else
			*basis = whole_commands ? BASIS_RUN : BASIS_SECOND;
		diff->lacks_command_ends = *basis == BASIS_SECOND && commands;
	}
	if (!same_event && !is_unweighted)
		return fail(error,
			    "OLD is of %s and NEW of %s, which do not compare. Name one that both have with "
			    "--event",
			    old->name, new->name);
	if (is_unweighted && (*basis == BASIS_SECOND || (*basis == BASIS_RUN && !same_event)))
		return fail(error, "%s no time or rate. Compare with --basis share",
			    lacks == RUN_EVERYTHING ? "folded stacks have" : "bare counts of samples have");
	if (*basis == BASIS_SECOND && lacks & RUN_DURATION)
		return fail(error,
			    "%s does not say how long it was recorded for. Compare with --basis share or run",
			    diff_side_names[event_has(old, RUN_DURATION) ? DIFF_NEW : DIFF_OLD]);
	return true;
}

static bool settle_scale(struct diff *diff, enum diff_side at, GError **error)
{
	struct diff_whole *side = &diff->sides[at];
	const double extents[] = { [BASIS_SECOND] = side->seconds,
				   [BASIS_RUN] = side->runs * event_scale(diff_event(diff, at)),
				   [BASIS_SHARE] = tally_cost(side->tally).weight };

	side->extent = extents[diff->options.basis];
	if (!side->extent || (!tally_cost(side->tally).ticks && !tally_cost(diff->sides[!at].tally).ticks))
		return fail(
			error,
			"%s has no ticks%s, so there is nothing to compare. `sysprof report` on it says more",
			diff_side_names[at],
			tally_skipped(side->tally).ticks ? " that pass the filters" : "");
	side->scale = 1 / (diff->options.basis == BASIS_SHARE ? side->extent / 100 : side->extent);
	return true;
}

size_t diff_charged_frame(const struct diff *diff, const uint32_t *frames, size_t depth)
{
	for (size_t i = 0; diff->options.charges_callers && i < depth; i++)
		if (!counts_for_caller(matching_function(diff->matching, frames[i]).class))
			return i;
	return 0;
}

static void sum_side(struct diff *diff, enum diff_side side)
{
	const struct tally *tally = diff->sides[side].tally;
	size_t count, depth;

	diff->all.sums[side].self = diff->all.sums[side].total = tally_cost(tally);
	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		const uint32_t *frames = diff_stack(diff, side, entry->stack, &depth);
		size_t charged = diff_charged_frame(diff, frames, depth);

		for (size_t i = 0; i < depth; i++) {
			struct diff_row *row = array_slot(diff->rows, frames[i], sizeof(*row));

			if (i == charged)
				cost_add(&row->sums[side].self, entry->cost);
			cost_add_once(&row->sums[side].total, &row->sums[side].last_entry, entry);
		}
	}
}

static void set_costs(const struct diff *diff, struct diff_row *row)
{
	for (int side = 0; side < DIFF_SIDES; side++)
		row->costs[side] = diff_weight(diff, row, side) * diff->sides[side].scale;
}

static void make_rows(struct diff *diff)
{
	for (int side = 0; side < DIFF_SIDES; side++)
		sum_side(diff, side);
	for (uint32_t i = 0; i < diff->rows->len; i++) {
		struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);

		row->function = matching_function(diff->matching, i);
		set_costs(diff, row);
		if (row->costs[DIFF_OLD] || row->costs[DIFF_NEW])
			g_ptr_array_add(diff->ranked, row);
	}
	diff->all.function = (struct matched){ .name = "[all]", .library = "" };
	set_costs(diff, &diff->all);
}

/*
 * A change in cost that is not real may be due to the machine, so such rows are ranked by the change in their
 * share.
 */
static double prominence(const struct diff *diff, const struct diff_row *row)
{
	double change = diff_is_real(row) ? row->costs[DIFF_NEW] - row->costs[DIFF_OLD]
					  : diff_share(diff, row, DIFF_NEW) - diff_share(diff, row, DIFF_OLD);

	return change > 0 ? change * RISE_PRECEDENCE : -change;
}

static int compare_rows(const void *left, const void *right, void *diff)
{
	const struct diff_row *a = *(void *const *)left, *b = *(void *const *)right;
	double one = prominence(diff, a), other = prominence(diff, b);

	if (diff_is_real(a) != diff_is_real(b))
		return diff_is_real(a) ? -1 : 1;
	if (one != other)
		return one > other ? -1 : 1;
	if (a->costs[DIFF_NEW] != b->costs[DIFF_NEW])
		return a->costs[DIFF_NEW] > b->costs[DIFF_NEW] ? -1 : 1;
	return strcmp(a->function.name, b->function.name) ?: strcmp(a->function.library, b->function.library);
}

static void mention_single_runs(struct diff *diff)
{
	bool in_a_function = diff->ranked->len && diff_is_real(diff->ranked->pdata[0]);

	if (diff_is_real(&diff->all) && !in_a_function && diff->sides[DIFF_OLD].runs == 1 &&
	    diff->sides[DIFF_NEW].runs == 1)
		lines_add(diff->caveats, "The whole changed, but no function stands out. One run a side "
					 "cannot tell that from a change in the machine, so give each side a "
					 "folder of three or more.");
}

static bool has_waits(const struct tally *tally)
{
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		if (entry->state != STATE_RUNNING)
			return true;
	}
	return false;
}

struct diff *diff_create(const struct diff_input inputs[DIFF_SIDES], struct diff_options options,
			 GError **error)
{
	g_autoptr(Diff) diff = g_new0(struct diff, 1);
	struct diff_samples samples[DIFF_SIDES];
	bool ends_at_places = !options.with_callees && (has_waits(inputs[DIFF_OLD].events->each->tally) ||
							has_waits(inputs[DIFF_NEW].events->each->tally));

	diff->options = options;
	diff->rows = g_array_new(FALSE, TRUE, sizeof(struct diff_row));
	diff->ranked = g_ptr_array_new();
	diff->caveats = g_ptr_array_new_with_free_func(g_free);
	for (int side = 0; side < DIFF_SIDES; side++) {
		measure_side(&diff->sides[side], inputs[side]);
		samples[side] = (struct diff_samples){ diff->sides[side].profile, diff->sides[side].tally,
						       ends_at_places };
	}
	if (!settle_basis(diff, error) || !settle_scale(diff, DIFF_OLD, error) ||
	    !settle_scale(diff, DIFF_NEW, error))
		return NULL;
	diff->matching = matching_create(samples, options.naming, diff->caveats);
	if (ends_at_places)
		lines_add(diff->caveats,
			  "Waits and other time in the kernel count for the program's own function "
			  "that led there. --total compares every function.");
	make_rows(diff);
	diff_judge(diff);
	g_ptr_array_sort_with_data(diff->ranked, compare_rows, diff);
	mention_single_runs(diff);
	return g_steal_pointer(&diff);
}

unsigned int diff_languages(const struct diff *diff)
{
	unsigned int languages = 0;

	for (int side = 0; side < DIFF_SIDES && !diff->options.naming.no_native; side++)
		languages |= notable_languages(diff->sides[side].profile, diff->sides[side].tally);
	return languages;
}

struct diff *diff_create_of_languages(const struct diff *of_symbols, bool charges_callers)
{
	const struct diff_input inputs[] = { of_symbols->sides[DIFF_OLD].input,
					     of_symbols->sides[DIFF_NEW].input };
	struct diff_options options = of_symbols->options;

	options.naming.only_language = true;
	options.charges_callers = charges_callers;
	return diff_languages(of_symbols) ? diff_create(inputs, options, NULL) : NULL;
}

void diff_destroy(struct diff *diff)
{
	g_clear_pointer(&diff->matching, matching_destroy);
	g_array_unref(diff->rows);
	g_ptr_array_unref(diff->ranked);
	g_ptr_array_unref(diff->caveats);
	g_free(diff);
}

const char *diff_verdict_name(enum diff_verdict verdict)
{
	static const char *const names[] = { "noise", "in step", "less", "more" };

	return names[verdict];
}
