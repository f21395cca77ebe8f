#include "read/render/time_table.h"

#include <inttypes.h>
#include <math.h>

#include "base/function_name.h"
#include "read/analysis/spikes.h"
#include "read/analysis/summary.h"
#include "read/render/columns.h"
#include "read/render/heading.h"

#define MOST_SPIKES 3
#define BAR_WIDTH 20
#define NAME_WIDTH 36
#define MINUTE_NS (60 * NS_PER_SECOND)
/* Agents lose a moment between windows, so an interval counts as whole if it has this much. */
#define WHOLE_SHARE 0.98

struct interval {
	struct slice_range slices;
	bool is_gap; /* all the intervals up to the next one that was recorded */
	uint64_t recorded_ns;
	struct range_sums sums;
	double load;
	double peak; /* the highest load of its slices */
	double hosts;
};

struct time_view {
	struct time_series *series;
	const struct time_grid *grid;
	const struct event_tally *event;
	uint64_t interval_ns;
	GArray *intervals;
	GArray *spikes;
	bool has_dates;
	uint64_t lost;
	double highest; /* the load that fills a bar */
	double most_hosts;
};

/* Rows */

static struct interval measure(const struct time_view *view, struct slice_range slices)
{
	struct interval row = { slices, .recorded_ns = time_series_covered_ns(view->series, slices),
				.sums = time_series_sum(view->series, slices),
				.load = time_series_load(view->series, slices), .peak = NAN };
	double run_ns = 0;

	for (uint32_t slice = slices.first; slice < slices.end; slice++) {
		row.peak = fmax(row.peak,
				time_series_load(view->series, (struct slice_range){ slice, slice + 1 }));
		run_ns += (double)view->grid->run_ns[slice];
	}
	row.peak = isnan(row.load) ? NAN : fmax(row.peak, row.load);
	row.hosts = view->grid->has_many_hosts && row.recorded_ns ? run_ns / (double)row.recorded_ns : 1;
	/* A window may reach a millisecond into the next interval. */
	row.is_gap = !row.sums.all.ticks && isnan(row.load);
	return row;
}

static void list_intervals(struct time_view *view)
{
	const struct time_grid *grid = view->grid;
	GArray *list = view->intervals;

	for (struct slice_range slices = { 0 }; slices.first < grid->slices; slices.first = slices.end) {
		slices.end = MIN((uint64_t)slices.first + grid->slices_an_interval, grid->slices);

		struct interval row = measure(view, slices);
		struct interval *last =
			list->len ? &g_array_index(list, struct interval, list->len - 1) : NULL;

		view->highest = fmax(view->highest, row.peak);
		view->most_hosts = fmax(view->most_hosts, row.hosts);
		if (row.is_gap && last && last->is_gap)
			last->slices.end = slices.end;
		else if (!row.is_gap || last)
			g_array_append_val(list, row);
	}
	if (list->len && g_array_index(list, struct interval, list->len - 1).is_gap)
		g_array_set_size(list, list->len - 1);
}

static int compare_loads(const void *left, const void *right)
{
	double a = fmax((*(struct interval *const *)left)->load, 0);
	double b = fmax((*(struct interval *const *)right)->load, 0);

	return (a < b) - (a > b);
}

static int compare_times(const void *left, const void *right)
{
	uint32_t a = (*(struct interval *const *)left)->slices.first;
	uint32_t b = (*(struct interval *const *)right)->slices.first;

	return (a > b) - (a < b);
}

struct omissions {
	size_t rows;
	uint64_t ticks;
};

/* Gaps are only for text, and only if no row is left out, which would look like a gap. */
static GPtrArray *choose_rows(const struct time_view *view, const struct table_style *style,
			      struct omissions *omitted)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	GPtrArray *shown = g_ptr_array_new();

	for (unsigned int i = 0; i < view->intervals->len; i++)
		g_ptr_array_add(all, &g_array_index(view->intervals, struct interval, i));
	g_ptr_array_sort(all, compare_loads);
	for (unsigned int i = 0; i < all->len; i++) {
		struct interval *row = all->pdata[i];
		double share = percent(row->sums.all.weight, tally_cost(view->event->tally).weight);

		if (!row->is_gap && table_shows(style, shown->len, share))
			g_ptr_array_add(shown, row);
		else if (!row->is_gap)
			*omitted =
				(struct omissions){ omitted->rows + 1, omitted->ticks + row->sums.all.ticks };
	}
	for (unsigned int i = 0; style->format == TABLE_TEXT && !omitted->rows && i < all->len; i++) {
		if (((struct interval *)all->pdata[i])->is_gap)
			g_ptr_array_add(shown, all->pdata[i]);
	}
	g_ptr_array_sort(shown, compare_times);
	return shown;
}

/* Times and loads in words */

static struct time_text offset_text(const struct time_grid *grid, uint64_t time, int decimals)
{
	struct time_text result;

	g_snprintf(result.text, sizeof(result.text), "%.*fs", decimals,
		   (double)(time - MIN(time, grid->zero_ns)) / NS_PER_SECOND);
	return result;
}

static int decimals_of(uint64_t ns)
{
	int decimals = 0;

	for (uint64_t unit = NS_PER_SECOND; decimals < 3 && ns % unit; unit /= 10)
		decimals++;
	return decimals;
}

/* As --since and --until take it. */
static struct time_text whole_time(const struct time_grid *grid, uint64_t time)
{
	return grid->by_clock ? time_text(time) : offset_text(grid, time, decimals_of(time - grid->zero_ns));
}

/* The start of @slice, with only the parts that tell steps of @step_ns apart. */
static struct time_text short_time(const struct time_view *view, uint32_t slice, uint64_t step_ns)
{
	const struct time_grid *grid = view->grid;
	uint64_t time = grid_slice_start(grid, slice);

	if (!grid->by_clock)
		return offset_text(grid, time,
				   MAX(decimals_of(step_ns), decimals_of(grid->origin_ns - grid->zero_ns)));

	g_autoptr(GDateTime) local = g_date_time_new_from_unix_local((int64_t)(time / NS_PER_SECOND));
	g_autofree char *day = g_date_time_format(local, view->has_dates ? "%m-%d " : "");
	g_autofree char *clock = g_date_time_format(local, step_ns % MINUTE_NS ? "%T" : "%R");
	struct time_text result;

	g_snprintf(result.text, sizeof(result.text), step_ns % NS_PER_SECOND ? "%s%s.%03u" : "%s%s%.0u", day,
		   clock, (unsigned int)(step_ns % NS_PER_SECOND ? time / NS_PER_MS % 1000 : 0));
	return result;
}

static bool spans_days(const struct time_grid *grid)
{
	uint64_t last = grid_slice_start(grid, grid->slices - 1);

	return strncmp(time_text(grid->origin_ns).text, time_text(last).text, strlen("2025-03-01")) != 0;
}

static const char *load_unit(const struct event_tally *event)
{
	return event->is_wall ? "threads" : event->is_time ? "CPUs" : "a second";
}

/* Other events are counted by the second. */
static double in_units(const struct event_tally *event, double load)
{
	return event->is_time ? load : load * NS_PER_SECOND;
}

static struct amount load_text(const struct event_tally *event, double load)
{
	struct amount amount = { "" };
	double value = in_units(event, load);

	if (!event->is_time && value >= 1000)
		return event_amount(event, (uint64_t)fmin(value, 1e18));
	if (!isnan(value))
		g_snprintf(amount.text, sizeof(amount.text), "%.*f", value && value < 0.095 ? 3 : 2, value);
	return amount;
}

static const char *name_of(const struct time_view *view, uint32_t symbol)
{
	return symbol_index_symbol(view->series->symbols, symbol).name;
}

static bool has_peaks(const struct time_view *view)
{
	return view->grid->slice_ns < view->interval_ns;
}

/* Text */

static size_t bar_length(const struct time_view *view, double load)
{
	return load > 0 ? (size_t)CLAMP(lround(BAR_WIDTH * load / view->highest), 1, BAR_WIDTH) : 0;
}

static void put_bar(struct table_line *line, const struct time_view *view, const struct interval *row)
{
	static const char marks[STATE_COUNT] = { '#', '+', '=', '=' };
	double busy = (double)MAX(row->sums.all.weight - row->sums.idle.weight, 1), share = 1;
	char bar[BAR_WIDTH + 1] = "";

	memset(bar, '.', bar_length(view, row->peak));
	for (int state = STATE_COUNT - 1; state >= 0; state--) {
		double own = (double)row->sums.state_weights[state] / busy;

		/* Any load gets a mark, but a state gets one only if it has earned it. */
		if (own > 0)
			memset(bar, marks[state],
			       (size_t)lround(share * (double)bar_length(view, row->load)));
		share -= own;
	}
	table_put(line, &(struct table_column){ .alignment = ALIGN_LEFT, .gap = 2, .width = BAR_WIDTH },
		  TEXT_CELL(bar));
}

static void put_remark(struct table_line *line, const struct time_view *view, const struct interval *row)
{
	if ((double)row->recorded_ns < WHOLE_SHARE * (double)view->interval_ns)
		table_printf(line, WORDS_COLUMN(NULL, 2), "(%s recorded)",
			     length_text(row->recorded_ns).text);
	else if (lround(row->hosts) < lround(view->most_hosts))
		table_printf(line, WORDS_COLUMN(NULL, 2), "(%ld of %ld hosts)", lround(row->hosts),
			     lround(view->most_hosts));
}

static void describe_text(struct table_line *line, const void *source, const void *item)
{
	static const struct table_column times = { .title = "time", .gap = 2, .width = 4, .grows_to = 20 };
	const struct time_view *view = source;
	const struct interval *row = item;
	struct table_column ticks = {
		.title = view->event->is_clock ? "ticks" : "samples", .gap = 2, .width = 7, .grows_to = 16
	};
	struct table_column loads = { .title = load_unit(view->event),
				      .gap = 1,
				      .width = view->event->is_time ? 7 : 9 };
	struct table_column names = symbol_column(line->style);

	table_put(line, &times, TEXT_CELL(short_time(view, row->slices.first, view->interval_ns).text));
	if (row->is_gap) {
		table_printf(line, WORDS_COLUMN(NULL, 4), "not recorded until %s",
			     short_time(view, row->slices.end, view->interval_ns).text);
		return;
	}
	table_put(line, &ticks, COUNT_CELL(row->sums.all.ticks - row->sums.idle.ticks));
	table_put(line, &loads, TEXT_CELL(load_text(view->event, row->load).text));
	loads.title = "peak";
	if (has_peaks(view))
		table_put(line, &loads, TEXT_CELL(load_text(view->event, row->peak).text));
	put_bar(line, view, row);
	table_put(line, &percent_column,
		  row->sums.top ? PERCENT_CELL(row->sums.top_cost.weight,
					       row->sums.all.weight - row->sums.idle.weight)
				: NO_CELL);
	names.title = "top function";
	names.longest = names.longest ? NAME_WIDTH : 0;
	table_put(line, &names, TEXT_CELL(row->sums.top ? name_of(view, row->sums.top) : ""));
	put_remark(line, view, row);
}

static void append_caption(GString *out, const struct time_view *view, const struct table_style *style)
{
	g_autoptr(GString) text = g_string_new(view->event->is_clock ? "Ticks" : "Samples");

	g_string_append_printf(text, " per %s", length_text(view->interval_ns).text);
	if (view->grid->by_clock)
		g_string_append_printf(text, ", from %s", time_text(view->grid->origin_ns).text);
	if (has_peaks(view))
		g_string_append_printf(text, ", with the busiest %s of each as its peak",
				       length_text(view->grid->slice_ns).text);
	table_caption(out, style, "%s:", text->str);
}

static void append_wall_legend(GString *out, const struct time_view *view)
{
	uint64_t idle = 0;

	for (unsigned int i = 0; i < view->intervals->len; i++)
		idle += g_array_index(view->intervals, struct interval, i).sums.idle.weight;
	g_string_append(out, "  # running, + runnable, = blocked.");
	if (idle)
		g_string_append_printf(out, " Waits for work are left out: %.1f%% of all ticks.",
				       percent(idle, tally_cost(view->event->tally).weight));
	g_string_append_c(out, '\n');
}

static void append_spike(GString *out, const struct time_view *view, const struct spike *spike,
			 const struct table_style *style)
{
	const struct event_tally *event = view->event;
	uint64_t slice_ns = view->grid->slice_ns;

	append_escaped(out, "  %s for %s: %s %s, usually %s",
		       short_time(view, spike->slices.first, slice_ns).text,
		       length_text((spike->slices.end - spike->slices.first) * slice_ns).text,
		       load_text(event, spike->load).text, load_unit(event),
		       load_text(event, spike->usual_load).text);
	if (spike->cause.symbol) {
		g_autofree char *name = function_name_shorten(
			name_of(view, spike->cause.symbol), style->naming.full_names ? SIZE_MAX : NAME_WIDTH);

		g_string_append_printf(out, ". %s rose most, from %s to %s", name,
				       load_text(event, fmax(spike->cause.usual_load, 0)).text,
				       load_text(event, spike->cause.load).text);
	}
	g_string_append_c(out, '\n');
}

static void write_text(GString *out, const struct time_view *view, struct table_model *table,
		       struct omissions omitted)
{
	append_caption(out, view, table->style);
	if (table->rows->len)
		table_text(out, table);
	if (omitted.rows)
		g_string_append_printf(out, "  (%zu less busy)\n", omitted.rows);
	else if (!table->rows->len)
		g_string_append(out, "  (none)\n");
	if (view->event->is_wall && table->rows->len)
		append_wall_legend(out, view);
	if (view->lost)
		g_string_append_printf(out, "  The recorder lost %" PRIu64 " more, which are in no row.\n",
				       view->lost);
	if (view->spikes->len)
		table_caption(g_string_append_c(out, '\n'), table->style, "Spikes, the highest first:");
	for (unsigned int i = 0; i < view->spikes->len; i++)
		append_spike(out, view, &g_array_index(view->spikes, struct spike, i), table->style);
}

/* CSV and JSON */

static void put_time_fields(struct table_line *line, const struct time_view *view, struct slice_range slices,
			    uint64_t duration_ns)
{
	table_field(line, "start_ns", COUNT_CELL(grid_slice_start(view->grid, slices.first)));
	table_field(line, "duration_ns", COUNT_CELL(duration_ns));
	table_field(line, "recorded_ns", COUNT_CELL(time_series_covered_ns(view->series, slices)));
}

static void put_top_fields(struct table_line *line, const struct time_view *view, uint32_t number)
{
	struct symbol symbol = symbol_index_symbol(view->series->symbols, number);

	table_field(line, "top", number ? TEXT_CELL(symbol.name) : NO_CELL);
	table_field(line, "top_library", number ? TEXT_CELL(symbol.library_name) : NO_CELL);
}

static void describe_data(struct table_line *line, const void *source, const void *item)
{
	const struct time_view *view = source;
	const struct interval *row = item;

	table_field(line, "name",
		    TEXT_CELL(whole_time(view->grid, grid_slice_start(view->grid, row->slices.first)).text));
	put_count_fields(line, row->sums.all, row->sums.all, tally_cost(view->event->tally));
	if (!event_is_even(view->event))
		put_weight_fields(line, row->sums.all, row->sums.all);
	put_time_fields(line, view, row->slices, view->interval_ns);
	table_field(line, "load", REAL_CELL(in_units(view->event, row->load)));
	table_field(line, "peak_load", REAL_CELL(in_units(view->event, row->peak)));
	put_top_fields(line, view, row->sums.top);
	table_field(line, "top_ticks", COUNT_CELL(row->sums.top_cost.ticks));
	if (view->event->is_wall)
		table_field(line, "idle", COUNT_CELL(row->sums.idle.ticks));
	if (view->grid->has_many_hosts)
		table_field(line, "hosts", REAL_CELL(row->hosts));
}

static json_t *spike_json(const struct time_view *view, const struct spike *spike)
{
	struct table_line line = table_json_line(json_object());
	struct slice_range slices = spike->slices;

	table_field(&line, "name",
		    TEXT_CELL(whole_time(view->grid, grid_slice_start(view->grid, slices.first)).text));
	put_time_fields(&line, view, slices, (slices.end - slices.first) * view->grid->slice_ns);
	table_field(&line, "load", REAL_CELL(in_units(view->event, spike->load)));
	table_field(&line, "usual_load", REAL_CELL(in_units(view->event, spike->usual_load)));
	put_top_fields(&line, view, spike->cause.symbol);
	table_field(&line, "top_load", REAL_CELL(in_units(view->event, spike->cause.load)));
	table_field(&line, "top_usual_load", REAL_CELL(in_units(view->event, spike->cause.usual_load)));
	return line.object;
}

static json_t *head_json(const struct time_view *view, struct omissions omitted)
{
	struct table_line head = table_json_line(json_object());
	json_t *spikes = json_array();

	table_field(&head, "by", TEXT_CELL("time"));
	table_field(&head, "event", TEXT_CELL(view->event->name));
	table_field(&head, "total_ticks", COUNT_CELL(tally_cost(view->event->tally).ticks));
	table_field(&head, "omitted_rows", COUNT_CELL(omitted.rows));
	table_field(&head, "omitted_ticks", COUNT_CELL(omitted.ticks));
	table_field(&head, "lost", COUNT_CELL(view->lost));
	table_field(&head, "interval_ns", COUNT_CELL(view->interval_ns));
	table_field(&head, "peak_ns", COUNT_CELL(view->grid->slice_ns));
	for (unsigned int i = 0; i < view->spikes->len; i++)
		json_array_append_new(spikes,
				      spike_json(view, &g_array_index(view->spikes, struct spike, i)));
	json_object_set_new(head.object, "spikes", spikes);
	input_add_json(head.object, view->event->input);
	return head.object;
}

static struct time_text edge_text(const struct time_grid *grid, uint64_t time)
{
	struct time_text result;

	g_snprintf(result.text, sizeof(result.text), "%s%s", grid->by_clock ? "" : "+",
		   whole_time(grid, time).text);
	return result;
}

static struct slice_range find_busiest(const struct time_view *view)
{
	struct interval busiest = { 0 };

	for (unsigned int i = 0; view->intervals->len > 1 && i < view->intervals->len; i++) {
		if (g_array_index(view->intervals, struct interval, i).load > busiest.load)
			busiest = g_array_index(view->intervals, struct interval, i);
	}
	return busiest.slices;
}

/* The range stays within that of the query, though a first or a last interval may reach outside it. */
static struct range_advice advise(const struct time_view *view)
{
	const struct time_grid *grid = view->grid;
	const struct input_facts *input = view->event->input;
	struct slice_range slices =
		view->spikes->len ? g_array_index(view->spikes, struct spike, 0).slices : find_busiest(view);
	struct span span = { grid_slice_start(grid, slices.first), grid_slice_start(grid, slices.end) };

	if (!slices.end)
		return (struct range_advice){ 0 };
	if (input->has_range)
		span = (struct span){ MAX(span.since, input->range.since),
				      MIN(span.until, input->range.until) };
	return (struct range_advice){ edge_text(grid, span.since), edge_text(grid, span.until) };
}

struct range_advice time_table_write(GString *out, const struct query_result *result,
				     const struct table_style *style)
{
	struct events shown = events_first(result->events);
	const struct time_grid *grid = &result->timeline->grid;
	g_autoptr(TimeSeries) series =
		time_series_create(result->timeline, result->events, shown.each, style->naming);
	g_autoptr(GArray) intervals = g_array_new(FALSE, FALSE, sizeof(struct interval));
	g_autoptr(GArray) spikes = spikes_find(series, MOST_SPIKES);
	struct time_view view = { series,
				  grid,
				  shown.each,
				  grid->slices_an_interval * grid->slice_ns,
				  intervals,
				  spikes,
				  .has_dates = spans_days(grid),
				  .lost = summarize(result->profile, result->tally).counters[COUNTER_LOST] };
	struct omissions omitted = { 0 };

	list_intervals(&view);

	g_autoptr(GPtrArray) rows = choose_rows(&view, style, &omitted);
	struct interval any = { .recorded_ns = view.interval_ns };
	struct table_model table = {
		style, &view, rows, &any, describe_text, describe_data, .trims_spaces = true
	};

	if (style->format == TABLE_JSON) {
		table_json(out, &table, head_json(&view, omitted));
	} else if (style->format == TABLE_CSV) {
		table_csv(out, &table);
	} else {
		write_text(out, &view, &table, omitted);
	}
	return advise(&view);
}
