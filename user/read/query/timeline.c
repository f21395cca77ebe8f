#include "read/query/timeline.h"

#include "base/clock.h"

#define MOST_SLICES 500
#define FEWEST_SLICES 20
/* A slice spans this many sampling periods, or rounding would make a steady load look uneven. */
#define LEAST_PERIODS 4
#define MOST_CELLS 1000000

#define TIMELINE_SHAPE                                                                                       \
	((struct table_shape){ sizeof(struct timeline_cell), offsetof(struct timeline_cell, cost) })

static void find_spans(struct timeline *timeline, const struct profile *runs, const struct filter *filter)
{
	struct span all = { UINT64_MAX, 0 };

	for (profile_id id = 1; id < profile_run_end(runs); id++) {
		struct run_cover cover = filter_cover(filter, id);
		struct span part = { cover.start_ns, 0 };

		if (!cover.chosen || !run_has(runs, id, RUN_TIMES) ||
		    __builtin_add_overflow(part.since, cover.duration_ns, &part.until))
			continue;
		all = (struct span){ MIN(all.since, part.since), MAX(all.until, part.until) };
		g_array_append_val(timeline->recorded, part);
	}
	if (all.since < all.until)
		timeline->span = all;
}

static uint64_t longest_period(const struct profile *profile)
{
	uint64_t longest = 0;

	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		uint32_t hz = profile_event(profile, id)->hz;

		longest = MAX(longest, hz ? NS_PER_SECOND / hz : 0);
	}
	return longest;
}

/* The first of 1, 2 and 5 ms, 10 ms and so on that is at least @ns. */
static uint64_t round_up(uint64_t ns)
{
	uint64_t unit = NS_PER_MS;

	while (5 * unit < ns)
		unit *= 10;
	return unit >= ns ? unit : 2 * unit >= ns ? 2 * unit : 5 * unit;
}

static struct timeline *create_empty(const struct profile *profile)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->profile = profile;
	timeline->recorded = g_array_new(FALSE, FALSE, sizeof(struct span));
	table_init(&timeline->cells, TIMELINE_SHAPE);
	return timeline;
}

struct timeline *timeline_create(const struct profile *profile, const struct profile *runs,
				 const struct filter *filter)
{
	struct timeline *timeline = create_empty(profile);

	find_spans(timeline, runs, filter);

	uint64_t length = timeline->span.until - timeline->span.since;
	uint64_t steady = MIN(LEAST_PERIODS * longest_period(runs), length / FEWEST_SLICES);

	timeline->slice_ns = round_up(MAX(length / MOST_SLICES, steady));
	timeline->slices = length ? (length - 1) / timeline->slice_ns + 1 : 1;
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_array_unref(timeline->recorded);
	table_deinit(&timeline->cells);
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
	struct timeline *timeline = create_empty(events->profile);

	timeline->slice_ns = timeline->slices = 1;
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

static void join_slices_in_pairs(struct timeline *timeline)
{
	struct table joined;
	size_t count;
	const struct timeline_cell *cells = timeline_cells(timeline, &count);

	table_init(&joined, TIMELINE_SHAPE);
	for (size_t i = 0; i < count; i++) {
		struct timeline_cell cell = cells[i];

		cell.slice /= 2;
		add_cell(&joined, cell);
	}
	table_deinit(&timeline->cells);
	timeline->cells = joined;
	timeline->slice_ns *= 2;
	timeline->slices = (timeline->slices + 1) / 2;
}

void timeline_add(struct timeline *timeline, const struct profile_sample *sample, uint64_t time)
{
	uint64_t slice = (MAX(time, timeline->span.since) - timeline->span.since) / timeline->slice_ns;
	struct cost cost = { sample->ticks, sample->weight };

	/* A last tick can fall just after its run's end. */
	add_cell(&timeline->cells,
		 (struct timeline_cell){ sample->event, sample->thread, sample->stack, sample->stop,
					 sample->state, MIN(slice, timeline->slices - 1), cost });
	if (timeline->cells.end > MOST_CELLS && timeline->slices >= 2 * FEWEST_SLICES)
		join_slices_in_pairs(timeline);
}

const struct timeline_cell *timeline_cells(const struct timeline *timeline, size_t *count)
{
	*count = timeline->cells.end - 1;
	return table_row(&timeline->cells, TIMELINE_SHAPE, 1);
}
