#include "read/query/stretches.h"

#include <math.h>

#include "base/table.h"

/* Besides one for each interval. */
#define SPARE_STRETCHES 48
/* Loads that differ by this much of their sum are alike. Among those, short stretches are joined first. */
#define LIKENESS 0.025

struct stretch {
	uint32_t first;
	bool is_changed; /* in this round */
	double covered_ns;
	struct sketch sketch;
};

/* Joining a stretch to the one before it. */
struct join {
	uint32_t index;
	double loss;
};

uint32_t stretches_count(const uint32_t *stretch_of, uint32_t end)
{
	uint32_t count = 0;

	for (uint32_t slice = 0; slice < end; slice++)
		count += stretch_of[slice] == slice;
	return count;
}

static GArray *list_stretches(const uint32_t *stretch_of, const struct time_grid *grid,
			      const struct sketch *sketches, uint32_t end)
{
	GArray *list = g_array_new(FALSE, TRUE, sizeof(struct stretch));

	for (uint32_t slice = 0; slice < end; slice++) {
		struct stretch *last =
			array_slot(list, list->len - (stretch_of[slice] != slice), sizeof(*last));

		last->first = stretch_of[slice];
		last->covered_ns += (double)grid->covered_ns[slice];
		for (int kind = 0; kind < SKETCH_CLASSES; kind++)
			last->sketch.weights[kind] += sketches[slice].weights[kind];
	}
	return list;
}

/* This is Ward's criterion for clusters, but with less regard for their sizes, since a spike is short. */
static double loss_of_joining(const struct stretch *a, const struct stretch *b)
{
	double squares = 0, sum = 0;

	if (!a->covered_ns || !b->covered_ns)
		return 0;
	for (int kind = 0; kind < SKETCH_CLASSES; kind++) {
		double left = a->sketch.weights[kind] / a->covered_ns;
		double right = b->sketch.weights[kind] / b->covered_ns;

		squares += (left - right) * (left - right);
		sum += left + right;
	}
	return sqrt(1 / (1 / a->covered_ns + 1 / b->covered_ns)) * (squares + pow(LIKENESS * sum, 2));
}

static int compare_losses(const void *left, const void *right)
{
	double a = ((const struct join *)left)->loss, b = ((const struct join *)right)->loss;

	return (a > b) - (a < b);
}

/* Joins up to @most pairs, from the third of all pairs that lose least. Returns how many it joined. */
static uint32_t join_some(uint32_t *stretch_of, const struct time_grid *grid, const GArray *list,
			  uint32_t most)
{
	struct stretch *each = (struct stretch *)list->data;
	g_autoptr(GArray) joins = g_array_new(FALSE, FALSE, sizeof(struct join));
	uint32_t joined = 0;

	for (uint32_t i = 1; i < list->len; i++) {
		struct join join = { i, loss_of_joining(&each[i - 1], &each[i]) };

		if (each[i].first % grid->slices_an_interval)
			g_array_append_val(joins, join);
	}
	g_array_sort(joins, compare_losses);
	for (uint32_t i = 0; i < joins->len / 3 && joined < most; i++) {
		struct stretch *later = &each[g_array_index(joins, struct join, i).index];

		if (later[-1].is_changed || later->is_changed)
			continue;
		later[-1].is_changed = later->is_changed = true;
		for (uint32_t slice = later->first; slice < grid->slices && stretch_of[slice] == later->first;
		     slice++)
			stretch_of[slice] = later[-1].first;
		joined++;
	}
	return joined;
}

bool stretches_join(uint32_t *stretch_of, const struct time_grid *grid, const struct sketch *sketches,
		    uint32_t end, uint32_t wanted)
{
	uint32_t before = stretches_count(stretch_of, end), count = before;

	wanted = MAX(wanted, end / grid->slices_an_interval + SPARE_STRETCHES);
	for (uint32_t joined = 1; joined && count > wanted; count -= joined) {
		g_autoptr(GArray) list = list_stretches(stretch_of, grid, sketches, end);

		joined = join_some(stretch_of, grid, list, count - wanted);
	}
	return count < before;
}
