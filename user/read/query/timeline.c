#include "read/query/timeline.h"

#include "profile/sample_time.h"

/* All the samples of one event in one slice. */
struct load {
	profile_id event;
	uint32_t slice;
	struct cost cost;
};

#define TIMELINE_SHAPE                                                                                       \
	((struct table_shape){ sizeof(struct timeline_cell), offsetof(struct timeline_cell, cost) })
#define LOAD_SHAPE ((struct table_shape){ sizeof(struct load), offsetof(struct load, cost) })

/* Takes ownership of @grid. */
static struct timeline *create_empty(const struct profile *profile, struct time_grid grid)
{
	struct timeline *timeline = g_new(struct timeline, 1);

	*timeline = (struct timeline){ profile, grid, g_new(uint32_t, grid.slices),
				       .sketches = g_new0(struct sketch, grid.slices),
				       .most_cells = MOST_TIMELINE_CELLS };
	for (uint32_t slice = 0; slice < grid.slices; slice++)
		timeline->stretch_of[slice] = slice;
	table_init(&timeline->cells, TIMELINE_SHAPE);
	table_init(&timeline->loads, LOAD_SHAPE);
	return timeline;
}

struct timeline *timeline_create(const struct profile *profile, const struct profile *runs,
				 const struct filter *filter, struct grid_request request, GError **error)
{
	struct time_grid grid;

	if (!time_grid_init(&grid, runs, filter, request, error))
		return NULL;

	struct timeline *timeline = create_empty(profile, grid);

	timeline->is_for_table = request.has_intervals;
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	time_grid_deinit(&timeline->grid);
	g_free(timeline->stretch_of);
	g_free(timeline->sketches);
	table_deinit(&timeline->cells);
	table_deinit(&timeline->loads);
	g_free(timeline);
}

static void add_cell(struct table *cells, struct timeline_cell more)
{
	struct timeline_cell key = more;

	key.cost = (struct cost){ 0 };
	cost_add(&((struct timeline_cell *)table_intern_row(cells, TIMELINE_SHAPE, &key))->cost, more.cost);
}

struct timeline *timeline_create_timeless(const struct events *events)
{
	struct timeline *timeline = create_empty(events->profile, time_grid_timeless());

	for (size_t i = 0; i < events->count; i++) {
		size_t count;

		for (const struct tally_entry *entry = tally_entries(events->each[i].tally, &count); count--;
		     entry++)
			add_cell(&timeline->cells,
				 (struct timeline_cell){ entry->event, entry->thread, entry->stack,
							 entry->stop, entry->state, 0, entry->cost });
	}
	return timeline;
}

void timeline_add_load(struct timeline *timeline, profile_id event, uint32_t slice, unsigned int class,
		       struct cost cost)
{
	struct load *load =
		table_intern_row(&timeline->loads, LOAD_SHAPE, &(struct load){ event, .slice = slice });

	cost_add(&load->cost, cost);
	timeline->sketches[slice].weights[class % SKETCH_CLASSES] += (double)cost.weight;
}

void timeline_plan_stretches(struct timeline *timeline, uint32_t wanted)
{
	stretches_join(timeline->stretch_of, &timeline->grid, timeline->sketches, timeline->grid.slices,
		       wanted);
}

void timeline_add_sum(struct timeline *timeline, const struct profile_sample *sum, uint32_t slice)
{
	bool needs_thread = !timeline->is_for_table || sum->state > STATE_RUNNABLE;

	add_cell(&timeline->cells, (struct timeline_cell){ sum->event,
							   needs_thread ? sum->thread : 0,
							   sum->stack,
							   timeline->is_for_table ? 0 : sum->stop,
							   sum->state,
							   timeline->stretch_of[slice],
							   { sum->ticks, sum->weight } });
}

static void sum_by_stretches(struct timeline *timeline)
{
	struct table joined;
	size_t count;
	const struct timeline_cell *cells = timeline_cells(timeline, &count);

	table_init(&joined, TIMELINE_SHAPE);
	for (size_t i = 0; i < count; i++) {
		struct timeline_cell cell = cells[i];

		cell.slice = timeline->stretch_of[cell.slice];
		add_cell(&joined, cell);
	}
	table_deinit(&timeline->cells);
	timeline->cells = joined;
}

/* The latest slice is not whole yet, so it is left alone. If stacks never repeat, joining saves nothing. */
static void make_room(struct timeline *timeline)
{
	uint32_t end = timeline->latest_slice;

	if (stretches_join(timeline->stretch_of, &timeline->grid, timeline->sketches, end,
			   stretches_count(timeline->stretch_of, end) / 3))
		sum_by_stretches(timeline);
	timeline->most_cells = MAX(timeline->most_cells, timeline->cells.end + timeline->cells.end / 2);
}

static void add_to_slice(struct timeline *timeline, const struct profile_sample *sample, uint32_t slice)
{
	const struct profile *profile = timeline->profile;
	profile_id leaf =
		profile_location(profile, profile_stack(profile, sample->stack)->location)->function;

	timeline_add_load(timeline, sample->event, slice, leaf + sample->state,
			  (struct cost){ sample->ticks, sample->weight });
	timeline_add_sum(timeline, sample, slice);
	timeline->latest_slice = MAX(timeline->latest_slice, slice);
}

void timeline_add(struct timeline *timeline, const struct profile_sample *sample, uint64_t start_ns)
{
	const struct time_grid *grid = &timeline->grid;
	uint32_t slice = grid_slice_at(grid, start_ns + sample_first_tick_ns(timeline->profile, sample));
	uint32_t last = grid_slice_at(grid, start_ns + sample->time_ns);
	uint64_t since = 0;

	for (; slice < last; slice++) {
		uint64_t until = grid_slice_start(grid, slice + 1) - start_ns;
		struct profile_sample part = sample_within(timeline->profile, sample, since, until);

		if (part.ticks)
			add_to_slice(timeline, &part, slice);
		since = until;
	}

	struct profile_sample rest =
		since ? sample_within(timeline->profile, sample, since, UINT64_MAX) : *sample;

	if (rest.ticks)
		add_to_slice(timeline, &rest, last);
	if (timeline->cells.end > timeline->most_cells)
		make_room(timeline);
}

uint32_t timeline_stretch_end(const struct timeline *timeline, uint32_t slice)
{
	uint32_t end = slice + 1;

	while (end < timeline->grid.slices && timeline->stretch_of[end] != end)
		end++;
	return end;
}

const struct timeline_cell *timeline_cells(const struct timeline *timeline, size_t *count)
{
	*count = timeline->cells.end - 1;
	return table_row(&timeline->cells, TIMELINE_SHAPE, 1);
}

double *timeline_weights(const struct timeline *timeline, const struct events *events,
			 const struct tally *tally)
{
	double *weights = g_new0(double, timeline->grid.slices);

	for (uint32_t number = 1; number < timeline->loads.end; number++) {
		const struct load *load = table_row(&timeline->loads, LOAD_SHAPE, number);

		if (events->by_id[load->event] == tally)
			weights[load->slice] += (double)load->cost.weight;
	}
	return weights;
}
