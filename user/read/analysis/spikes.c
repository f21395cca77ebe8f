#include "read/analysis/spikes.h"

#include <math.h>

/* The slices on each side that show what is usual. A rise that lasts longer is plain from the intervals. */
#define REACH 30
#define FEWEST_NEIGHBOURS 4
#define LEAST_RISE 0.25 /* of the usual load */
#define LEAST_DEVIATIONS 6
/* The standard deviation of a normal distribution, in median absolute deviations. */
#define DEVIATION_PER_MAD 1.4826
/* A function takes over if it gains this much of the load. */
#define TAKEOVER_SHARE 0.4
/* If one slice in this many has an unusual top function, the program just goes through phases. */
#define TAKEOVER_RARITY 20
/* Beside the highest spike, one that is lower by this factor is not worth a line. */
#define MINOR_FACTOR 10

struct search {
	struct time_series *series;
	uint32_t slices;
	double *loads;
	double tick_weight;
	GArray *spikes;
};

struct norm {
	double load;
	double deviation;
};

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static struct slice_range around(const struct search *search, struct slice_range range)
{
	return (struct slice_range){ range.first - MIN(range.first, REACH),
				     MIN(range.end + REACH, search->slices) };
}

/* Its load is NaN if too little was recorded around @range. */
static struct norm norm_around(const struct search *search, struct slice_range range)
{
	struct slice_range near = around(search, range);
	double values[2 * REACH];
	size_t count = 0;

	for (uint32_t slice = near.first; slice < near.end; slice++) {
		if ((slice < range.first || slice >= range.end) && !isnan(search->loads[slice]))
			values[count++] = search->loads[slice];
	}
	if (count < FEWEST_NEIGHBOURS)
		return (struct norm){ NAN, NAN };

	double load = median(values, count);

	for (size_t i = 0; i < count; i++)
		values[i] = fabs(values[i] - load);
	return (struct norm){ load, DEVIATION_PER_MAD * median(values, count) };
}

/* The square root of a Poisson count has a standard deviation of a half, however small the count is. */
static bool is_beyond_sampling(const struct search *search, struct slice_range range, double load,
			       double usual)
{
	double ticks_per_load = (double)time_series_covered_ns(search->series, range) / search->tick_weight;

	return sqrt(load * ticks_per_load) - sqrt(usual * ticks_per_load + 1) >= LEAST_DEVIATIONS / 2.0;
}

/* How far the load of @slice is above the usual, or 0 if that is not remarkable. */
static double rise_at(const struct search *search, uint32_t slice)
{
	struct slice_range range = { slice, slice + 1 };
	struct norm norm = norm_around(search, range);
	double load = search->loads[slice], rise = load - norm.load;

	return rise > LEAST_RISE * norm.load && rise > LEAST_DEVIATIONS * norm.deviation &&
			       is_beyond_sampling(search, range, load, norm.load)
		       ? rise
		       : 0;
}

static struct spike describe(const struct search *search, struct slice_range range, double rise)
{
	return (struct spike){ range, time_series_load(search->series, range),
			       norm_around(search, range).load, .rise = rise };
}

static void find_rises(struct search *search)
{
	for (uint32_t first = 0, end = 0; first < search->slices; first = ++end) {
		double highest = 0;

		for (double rise; end < search->slices && (rise = rise_at(search, end)) > 0; end++)
			highest = MAX(highest, rise);
		if (end == first)
			continue;

		struct spike spike = describe(search, (struct slice_range){ first, end }, highest);

		if (!isnan(spike.load - spike.usual_load))
			g_array_append_val(search->spikes, spike);
	}
}

/* By slice: the function that has enough of it to have taken over, or 0. */
static uint32_t *find_leaders(const struct search *search)
{
	uint32_t *leaders = g_new0(uint32_t, search->slices);

	for (struct slice_range stretch = { 0 }; stretch.first < search->slices;
	     stretch.first = stretch.end) {
		stretch.end = timeline_stretch_end(search->series->timeline, stretch.first);

		struct range_sums sums = time_series_sum(search->series, stretch);

		if ((double)sums.top_cost.weight <
		    TAKEOVER_SHARE * (double)(sums.all.weight - sums.idle.weight))
			continue;
		for (uint32_t slice = stretch.first; slice < stretch.end; slice++)
			leaders[slice] = sums.top;
	}
	return leaders;
}

/* Returns the short runs of slices whose leader leads none of the slices around them. */
static GArray *find_unusual_leads(const struct search *search)
{
	g_autofree uint32_t *leaders = find_leaders(search);
	GArray *leads = g_array_new(FALSE, FALSE, sizeof(struct slice_range));

	for (struct slice_range lead = { 0 }; lead.first < search->slices; lead.first = lead.end) {
		uint32_t leader = leaders[lead.first], led = 0;

		while (lead.end < search->slices && leaders[lead.end] == leader)
			lead.end++;

		struct slice_range near = around(search, lead);

		for (uint32_t slice = near.first; slice < near.end; slice++)
			led += leaders[slice] == leader;
		if (leader && led == lead.end - lead.first && led <= REACH)
			g_array_append_val(leads, lead);
	}
	return leads;
}

static bool overlaps_a_spike(const struct search *search, struct slice_range range)
{
	for (unsigned int i = 0; i < search->spikes->len; i++) {
		struct slice_range other = g_array_index(search->spikes, struct spike, i).slices;

		if (other.first < range.end && range.first < other.end)
			return true;
	}
	return false;
}

static struct riser riser_in(const struct search *search, struct slice_range range)
{
	return time_series_find_riser(search->series, range, around(search, range));
}

static void find_takeovers(struct search *search)
{
	g_autoptr(GArray) leads = find_unusual_leads(search);
	const struct slice_range *each = (const struct slice_range *)leads->data;
	uint32_t led = 0, recorded = 0;

	for (uint32_t slice = 0; slice < search->slices; slice++)
		recorded += !isnan(search->loads[slice]);
	for (unsigned int i = 0; i < leads->len; i++)
		led += each[i].end - each[i].first;
	for (unsigned int i = 0; led <= recorded / TAKEOVER_RARITY && i < leads->len; i++) {
		struct riser riser = riser_in(search, each[i]);
		struct spike spike = describe(search, each[i], riser.load - riser.usual_load);

		if (spike.rise >= TAKEOVER_SHARE * spike.usual_load &&
		    spike.rise >= TAKEOVER_SHARE * spike.load &&
		    is_beyond_sampling(search, each[i], riser.load, riser.usual_load) &&
		    !overlaps_a_spike(search, each[i]))
			g_array_append_val(search->spikes, spike);
	}
}

static int compare_rises(const void *left, const void *right)
{
	return compare_doubles(&((const struct spike *)right)->rise, &((const struct spike *)left)->rise);
}

GArray *spikes_find(struct time_series *series, unsigned int most)
{
	struct cost all = tally_cost(series->event->tally);
	g_autofree double *loads = g_new(double, series->grid->slices);
	GArray *spikes = g_array_new(FALSE, FALSE, sizeof(struct spike));
	struct search search = { series, series->grid->slices, loads,
				 (double)MAX(all.weight, 1) / (double)MAX(all.ticks, 1), spikes };
	unsigned int kept = 0;

	for (uint32_t slice = 0; slice < search.slices; slice++)
		loads[slice] = time_series_load(series, (struct slice_range){ slice, slice + 1 });
	find_rises(&search);
	find_takeovers(&search);
	g_array_sort(spikes, compare_rises);

	struct spike *each = (struct spike *)spikes->data;

	for (; kept < MIN(spikes->len, most) && each[kept].rise * MINOR_FACTOR >= each->rise; kept++)
		each[kept].cause = riser_in(&search, each[kept].slices);
	return g_array_set_size(spikes, kept);
}
