#include "read/export/firefox/markers.h"

#include "read/export/firefox/columns.h"

#define MARKER_TYPE "Wait"
/* The profiler's MarkerPhase for one with a start and an end. */
#define INTERVAL_PHASE "1"

json_t *markers_schemas(void)
{
	return json_pack(
		"[{ss ss ss s[sss] s[{ss ss ss} {ss ss ss}]}]", "name", MARKER_TYPE, "chartLabel",
		"{marker.data.wait}", "description",
		"Ticks in which the thread did not run. A wait shorter than a tick may have no marker.",
		"display", "marker-chart", "marker-table", "timeline-overview", "fields", "key", "wait",
		"label", "Kind of wait", "format", "unique-string", "key", "waker", "label", "Woken by",
		"format", "unique-string");
}

static uint64_t start_of(const struct profile_sample *sample)
{
	return sample->time_ns - MIN(sample->weight / 2, sample->time_ns);
}

static uint64_t end_of(const struct profile_sample *sample)
{
	return sample->time_ns + sample->weight / 2;
}

static bool continues(const struct profile_sample *last, const struct profile_sample *next)
{
	return next->state == last->state && next->stack == last->stack && next->waker == last->waker &&
	       start_of(next) < end_of(last) + last->weight / last->ticks / 2;
}

static void put_data(GString *cell, const struct markers *markers, const struct profile_sample *sample)
{
	struct tally_entry entry = { sample->event, sample->thread,         sample->stack,
				     sample->stop,  .waker = sample->waker, .state = sample->state };
	const char *kind = wait_kind_name(waits_describe(markers->index->waits, &entry).kind);

	g_string_append_printf(cell, "{\"type\":\"" MARKER_TYPE "\",\"wait\":%u",
			       shared_tables_string(markers->tables, kind));
	if (state_is_blocked(sample->state)) {
		g_autofree char *waker =
			wakers_name(markers->index->wakers, wakers_add(markers->index->wakers, &entry));

		g_string_append_printf(cell, ",\"waker\":%u", shared_tables_string(markers->tables, waker));
	}
	g_string_append_printf(cell, ",\"cause\":{\"stack\":%u}}",
			       shared_tables_stack(markers->tables, sample));
}

void markers_append(GString *out, const struct markers *markers, const struct profile_sample *samples,
		    size_t count)
{
	static const struct column_spec specs[] = { { "name", NULL },
						    { "startTime", NULL },
						    { "endTime", NULL },
						    { "category", NULL },
						    { "data", NULL },
						    { "phase", INTERVAL_PHASE },
						    { 0 } };
	struct columns columns;

	columns_init(&columns, specs);
	for (size_t first = 0, end; markers->index && first < count; first = end) {
		for (end = first + 1; end < count && continues(&samples[end - 1], &samples[end]);)
			end++;
		if (samples[first].state == STATE_RUNNING)
			continue;
		columns_add_row(&columns);
		columns_put(&columns,
			    shared_tables_string(markers->tables, state_name(samples[first].state)));
		columns_put_fixed(&columns, start_of(&samples[first]) / 1000, 3);
		columns_put_fixed(&columns, end_of(&samples[end - 1]) / 1000, 3);
		columns_put(&columns, firefox_category_of_state(samples[first].state));
		put_data(columns_cell(&columns), markers, &samples[first]);
	}
	columns_append(out, "markers", &columns, "");
	columns_deinit(&columns);
}
