#include "fleet/backends/clickhouse/time_sums.h"

#include <inttypes.h>

/* A statement takes four bytes for each slice that may be joined, and the server limits it to 256 KiB. */
#define MOST_JOINABLE_SLICES 50000

/* As grid_slice_at() has it, for the middle of a window. */
static char *slice_expression(const struct time_grid *grid)
{
	return g_strdup_printf("least(intDiv(start_ns + intDiv(duration_ns, 2) - %" PRIu64 ", %" PRIu64
			       "), %u)",
			       grid->origin_ns, grid->slice_ns, grid->slices - 1);
}

bool time_sums_sketch(struct timeline *timeline, struct clickhouse *server, const struct scope *scope,
		      struct time_grouping by, GError **error)
{
	g_autofree char *slice = slice_expression(&timeline->grid);

	by.slice = slice;
	by.classes = SKETCH_CLASSES;
	by.by_thread_name = false;

	g_autoptr(GArray) sums = sum_by_time(server, scope, by, error);

	for (unsigned int i = 0; sums && i < sums->len; i++) {
		const struct store_sum *sum = &g_array_index(sums, struct store_sum, i);

		if (sum->id)
			timeline_add_load(timeline, scope->first_event,
					  MIN(sum->slice, timeline->grid.slices - 1), sum->id,
					  (struct cost){ sum->ticks, sum->weight });
	}
	return sums;
}

void time_sums_plan(struct timeline *timeline, size_t sums)
{
	size_t affordable = MOST_TIMELINE_CELLS / MAX(sums, 1);

	if (affordable < timeline->grid.slices && timeline->grid.slices <= MOST_JOINABLE_SLICES)
		timeline_plan_stretches(timeline, affordable);
}

/* It looks each slice up in a string of 16-bit numbers. An old server would copy an array for each row. */
static char *stretch_expression(const struct timeline *timeline)
{
	const struct time_grid *grid = &timeline->grid;
	g_autofree char *slice = slice_expression(grid);
	g_autoptr(GString) table = g_string_new(NULL);

	if (stretches_count(timeline->stretch_of, grid->slices) == grid->slices)
		return g_steal_pointer(&slice);
	for (const uint32_t *first = timeline->stretch_of; first < timeline->stretch_of + grid->slices;
	     first++)
		g_string_append_printf(table, "%02X%02X", *first & 0xff, *first >> 8);
	return g_strdup_printf("reinterpretAsUInt16(substring(unhex('%s'), 1 + 2 * toUInt32(%s), 2))",
			       table->str, slice);
}

GArray *time_sums_fetch(const struct timeline *timeline, struct clickhouse *server, const struct scope *scope,
			struct time_grouping by, GError **error)
{
	g_autofree char *stretch = stretch_expression(timeline);

	by.slice = stretch;
	by.classes = 0;
	return sum_by_time(server, scope, by, error);
}
