#include "read/analysis/time_series.h"

#include <math.h>

#include "read/analysis/waits.h"

/* A load that rests on this many sampling periods is right to within a few percent. */
#define ENOUGH_PERIODS 50

/* A cell, with the function that it counts for in place of its stack. */
struct share {
	uint32_t symbol;
	uint8_t state;
	bool is_idle;
	struct cost cost;
};

struct symbol_sum {
	struct cost inside;
	double around;
};

/* What is needed to turn cells into shares. */
struct sharing {
	struct symbol_index *symbols;
	uint32_t *running;   /* by stack: the symbol that it counts for, or 0 if that is not known yet */
	struct waits *waits; /* these two are NULL but for the wall clock */
	bool *idle_threads;
};

static uint32_t running_symbol(struct symbol_index *symbols, profile_id stack)
{
	size_t count;
	const uint32_t *frames = symbol_index_stack(symbols, stack, &count);

	for (size_t i = 0; i < count; i++) {
		struct frame_class class = symbol_index_class(symbols, frames[i]);

		if (class.language && !class.is_builtin)
			return frames[i];
	}
	return count ? frames[0] : 0;
}

static struct share share_of(struct sharing *sharing, const struct timeline_cell *cell)
{
	struct share share = { .state = MIN(cell->state, STATE_COUNT - 1), .cost = cell->cost };
	uint32_t *running = &sharing->running[cell->stack];

	if (sharing->waits && cell->state != STATE_RUNNING) {
		struct tally_entry entry = { cell->event, cell->thread, cell->stack, .state = cell->state };
		struct wait wait = waits_describe(sharing->waits, &entry);

		share.symbol = wait.place.functions[0] ?: wait.place.call;
		share.is_idle = state_is_blocked(cell->state) &&
				(wait.purpose == PURPOSE_WORK || sharing->idle_threads[cell->thread]);
	}
	if (!share.symbol)
		share.symbol = *running = *running ?: running_symbol(sharing->symbols, cell->stack);
	return share;
}

static bool is_of_event(const struct time_series *series, const struct events *events,
			const struct timeline_cell *cell)
{
	return events->by_id[cell->event] == series->event->tally;
}

/* A counting sort by slice. */
static void list_shares(struct time_series *series, const struct events *events)
{
	g_autofree uint32_t *running = g_new0(uint32_t, profile_stack_end(events->profile));
	g_autoptr(Waits) waits =
		series->event->is_wall ? waits_create(events->profile, series->symbols) : NULL;
	g_autofree bool *idle_threads = waits ? waits_find_idle_threads(waits, series->event->tally) : NULL;
	struct sharing sharing = { series->symbols, running, waits, idle_threads };
	uint32_t *firsts = series->first_shares = g_new0(uint32_t, series->grid->slices + 1);
	size_t count;
	const struct timeline_cell *cells = timeline_cells(series->timeline, &count);

	series->shares = g_new0(struct share, count + 1);
	for (size_t i = 0; i < count; i++)
		firsts[cells[i].slice] += is_of_event(series, events, &cells[i]);
	for (uint32_t slice = 0; slice < series->grid->slices; slice++)
		firsts[slice + 1] += firsts[slice];
	for (const struct timeline_cell *cell = cells; cell < cells + count; cell++) {
		if (is_of_event(series, events, cell))
			series->shares[--firsts[cell->slice]] = share_of(&sharing, cell);
	}
}

/* The loads of joined slices include idle threads, which are taken to be spread evenly over their stretch. */
static void find_weights(struct time_series *series, const struct events *events)
{
	series->weights = timeline_weights(series->timeline, events, series->event->tally);
	for (struct slice_range stretch = { 0 }; stretch.first < series->grid->slices;
	     stretch.first = stretch.end) {
		stretch.end = timeline_stretch_end(series->timeline, stretch.first);

		struct range_sums sums = time_series_sum(series, stretch);
		double idle =
			(double)sums.idle.weight / (double)MAX(time_series_covered_ns(series, stretch), 1);

		for (uint32_t slice = stretch.first; slice < stretch.end; slice++)
			series->weights[slice] =
				stretch.end == stretch.first + 1
					? (double)(sums.all.weight - sums.idle.weight)
					: MAX(series->weights[slice] -
						      idle * (double)series->grid->covered_ns[slice],
					      0);
	}
}

struct time_series *time_series_create(const struct timeline *timeline, const struct events *events,
				       const struct event_tally *event, struct naming naming)
{
	struct time_series *series = g_new(struct time_series, 1);

	*series = (struct time_series){ &timeline->grid, event, symbol_index_create(events->profile, naming),
					.timeline = timeline,
					.sums = g_array_new(FALSE, TRUE, sizeof(struct symbol_sum)) };
	list_shares(series, events);
	find_weights(series, events);
	return series;
}

void time_series_destroy(struct time_series *series)
{
	symbol_index_destroy(series->symbols);
	g_free(series->weights);
	g_free(series->shares);
	g_free(series->first_shares);
	g_array_unref(series->sums);
	g_free(series);
}

uint64_t time_series_covered_ns(const struct time_series *series, struct slice_range range)
{
	uint64_t covered = 0;

	for (uint32_t slice = range.first; slice < range.end; slice++)
		covered += series->grid->covered_ns[slice];
	return covered;
}

double time_series_load(const struct time_series *series, struct slice_range range)
{
	const struct time_grid *grid = series->grid;
	uint64_t covered = time_series_covered_ns(series, range);
	uint64_t half =
		MIN((range.end - range.first) * grid->slice_ns, grid->span.until - grid->span.since) / 2;
	double weight = 0;

	if (!covered || covered < (grid->period_ns ? MIN(half, ENOUGH_PERIODS * grid->period_ns) : half))
		return NAN;
	for (uint32_t slice = range.first; slice < range.end; slice++)
		weight += series->weights[slice];
	return weight / (double)covered;
}

#define EACH_SHARE(share, series, range)                                                                     \
	for (const struct share *(share) = (series)->shares + (series)->first_shares[(range).first];         \
	     (share) < (series)->shares + (series)->first_shares[(range).end]; (share)++)

static struct symbol_sum *sum_of(struct time_series *series, uint32_t symbol)
{
	return array_slot(series->sums, symbol, sizeof(struct symbol_sum));
}

/* Ties go by name, so that files and the store agree. */
static bool comes_first(const struct time_series *series, uint32_t symbol, uint32_t other)
{
	return !other || (symbol != other && strcmp(symbol_index_symbol(series->symbols, symbol).name,
						    symbol_index_symbol(series->symbols, other).name) < 0);
}

struct range_sums time_series_sum(struct time_series *series, struct slice_range range)
{
	struct range_sums sums = { 0 };

	EACH_SHARE(share, series, range)
	{
		cost_add(&sums.all, share->cost);
		cost_add(share->is_idle ? &sums.idle : &sum_of(series, share->symbol)->inside, share->cost);
		sums.state_weights[share->state] += share->is_idle ? 0 : share->cost.weight;
	}
	EACH_SHARE(share, series, range)
	{
		struct cost cost = sum_of(series, share->symbol)->inside;

		sum_of(series, share->symbol)->inside = (struct cost){ 0 };
		if (cost.ticks &&
		    (cost.weight > sums.top_cost.weight ||
		     (cost.weight == sums.top_cost.weight && comes_first(series, share->symbol, sums.top)))) {
			sums.top = share->symbol;
			sums.top_cost = cost;
		}
	}
	return sums;
}

/* Widens @range to whole stretches. */
static struct slice_range widen(const struct time_series *series, struct slice_range range)
{
	return (struct slice_range){ series->timeline->stretch_of[range.first],
				     timeline_stretch_end(series->timeline, range.end - 1) };
}

struct riser time_series_find_riser(struct time_series *series, struct slice_range range,
				    struct slice_range around)
{
	struct riser best = { 0 };

	range = widen(series, range);
	around = widen(series, around);

	double inside_ns = (double)MAX(time_series_covered_ns(series, range), 1);
	double around_ns = MAX((double)time_series_covered_ns(series, around) - inside_ns, 1);

	EACH_SHARE(share, series, around)
	sum_of(series, share->symbol)->around += share->is_idle ? 0 : (double)share->cost.weight;
	EACH_SHARE(share, series, range)
	cost_add(&sum_of(series, share->symbol)->inside, share->is_idle ? (struct cost){ 0 } : share->cost);
	EACH_SHARE(share, series, range)
	{
		const struct symbol_sum *sum = sum_of(series, share->symbol);
		struct riser riser = { share->symbol, (double)sum->inside.weight / inside_ns,
				       (sum->around - (double)sum->inside.weight) / around_ns };

		if (riser.load - riser.usual_load > best.load - best.usual_load)
			best = riser;
	}
	g_array_set_size(series->sums, 0);
	return best;
}
