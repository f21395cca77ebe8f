#include "read/export/html/times.h"

#include "base/text.h"

static json_t *covered_data(const struct time_grid *grid)
{
	json_t *list = json_array();

	for (uint32_t slice = 0; slice < grid->slices; slice++)
		json_array_append_new(list, count_json(grid->covered_ns[slice]));
	return list;
}

static json_t *stretches_data(const struct timeline *timeline)
{
	json_t *list = json_array();

	for (uint32_t first = 0; first < timeline->grid.slices; first = timeline_stretch_end(timeline, first))
		json_array_append_new(list, count_json(first));
	return list;
}

static json_t *weights_data(const struct timeline *timeline, const struct events *events)
{
	json_t *lists = json_array();

	for (size_t i = 0; i < events->count; i++) {
		g_autofree double *weights = timeline_weights(timeline, events, events->each[i].tally);
		json_t *list = json_array();

		for (uint32_t slice = 0; slice < timeline->grid.slices; slice++)
			json_array_append_new(list, json_real(weights[slice]));
		json_array_append_new(lists, list);
	}
	return lists;
}

/* Offsets are from the start of the earliest run, as those of --since and --until are. */
json_t *times_data(const struct timeline *timeline, const struct events *events)
{
	const struct time_grid *grid = &timeline->grid;
	uint64_t origin = grid->by_clock ? grid->origin_ns : grid->zero_ns;

	if (!grid->span.until)
		return json_null();
	return json_pack("{so sb so so so so so so so}", "originMs", count_json(origin / NS_PER_MS),
			 "byClock", grid->by_clock, "since", count_json(grid->origin_ns - origin), "until",
			 count_json(grid->span.until - origin), "sliceLength", count_json(grid->slice_ns),
			 "slices", count_json(grid->slices), "covered", covered_data(grid), "stretches",
			 stretches_data(timeline), "weights", weights_data(timeline, events));
}
