/* The table of a ranking. Its key's facts decide which columns it has. */
#include "read/analysis/wall/wait_index.h"
#include "read/query/java_methods.h"
#include "read/render/columns.h"
#include "read/render/heading.h"
#include "read/render/views.h"

#define MIN_AMOUNT_WIDTH 10

/* In a table of limited width, a name and its place get at least this room, and the place its part. */
#define ROOM_FOR_WORDS 56
#define LEAST_PLACE_WIDTH 20
#define REMARKS_WIDTH 33
#define COMPACT_TITLE_WIDTH 20

struct ranking_view {
	const struct ranking *ranking;
	/* These make text fit the style's width. */
	bool is_compact;         /* further events have only a percentage, and the first no amount */
	size_t events_hidden;    /* the last ones */
	size_t name_room;        /* or 0 for any */
	size_t place_room;       /* likewise */
	struct ranking_row rest; /* the sum of the rows that are not shown. Its name is their number */
};

static bool has(const struct ranking *ranking, enum ranking_fact fact)
{
	return ranking->key->facts & fact;
}

static struct cost whole_of(const struct ranking *ranking, size_t event)
{
	return tally_cost(ranking->events->each[event].tally);
}

static double rank_percent(const struct ranking *ranking, const struct ranking_row *row)
{
	return percent(ranking_cost(ranking, row).weight, whole_of(ranking, 0).weight);
}

/* The first event's percentage is beside its ticks already. */
static void put_amounts(struct table_line *line, const struct ranking *ranking, const struct ranking_row *row)
{
	for (size_t i = 0; i < ranking->events->count; i++) {
		const struct event_tally *event = &ranking->events->each[i];
		g_autofree char *title = text_escaped(event->name);
		size_t title_width = text_width(title);
		struct table_column column = { .title = event->name,
					       .gap = 1,
					       .width = MAX(MIN_AMOUNT_WIDTH, title_width + 1) };

		table_put(line, &column, TEXT_CELL(event_amount(event, row->costs[i].self.weight).text));
		if (i)
			table_put(line, &percent_column,
				  PERCENT_CELL(row->costs[i].self.weight, whole_of(ranking, i).weight));
	}
}

static void put_task_remarks(struct table_line *line, const struct ranking *ranking,
			     const struct ranking_row *row)
{
	const struct profile *profile = ranking->profile;
	const struct profile_cgroup *cgroup =
		profile_cgroup(profile, profile_thread(profile, row->thread)->cgroup);
	const char *host = profile_string(profile, profile_run(profile, row->run)->host);
	const char *container = profile_string(profile, cgroup->container);
	const char *unit = profile_string(profile, cgroup->unit);
	const struct table_column *remark = WORDS_COLUMN(NULL, 3);

	/* These are rounded down, so that 100% means all. */
	table_printf(line, remark, "whole stacks %3d%%   named %3d%%",
		     (int)percent(row->whole, row->costs->self.ticks),
		     (int)percent(row->named, row->costs->self.ticks));
	/* A PID alone does not tell the processes of several hosts apart. */
	if (has(ranking, FACT_PID) && ranking->has_many_hosts && *host)
		table_printf(line, remark, "host %s", host);
	if (has(ranking, FACT_CGROUP) && *container)
		table_printf(line, remark, "container %.*s", CONTAINER_ID_SHOWN, container);
	else if (has(ranking, FACT_CGROUP) && *unit)
		table_printf(line, remark, "unit %s", unit);
}

static void put_shares(struct table_line *line, const struct ranking_view *view,
		       const struct ranking_row *row)
{
	const struct ranking *ranking = view->ranking;

	for (size_t i = 1; i + view->events_hidden < ranking->events->count; i++) {
		g_autofree char *title = text_shorten(ranking->events->each[i].name, COMPACT_TITLE_WIDTH);
		struct table_column column = { .title = title,
					       .gap = 2,
					       .width = MAX(text_width(title), strlen("100.0%")) };

		table_put(line, &column,
			  PERCENT_CELL(row->costs[i].self.weight, whole_of(ranking, i).weight));
	}
}

static void put_figures(struct table_line *line, const struct ranking_view *view,
			const struct ranking_row *row)
{
	const struct ranking *ranking = view->ranking;

	put_cost(line, "self", 0, &row->costs->self, whole_of(ranking, 0));
	if (ranking->key->source == OF_FRAMES)
		put_cost(line, "total", 1, row == &view->rest ? NULL : &row->costs->total,
			 whole_of(ranking, 0));
	if (view->is_compact)
		put_shares(line, view, row);
	else if (events_are_weighted(ranking->events))
		put_amounts(line, ranking, row);
}

/* By function, a script's place always has the line where the function starts. To be freed. */
static char *place_of(const struct ranking *ranking, const struct ranking_row *row)
{
	uint32_t line = has(ranking, FACT_LANGUAGE) && row->script ? (uint32_t)row->start : 0;
	g_autofree char *suffix = g_strdup_printf(":%u", line);

	return g_strconcat(row->place ?: "", line && !strstr(row->place, suffix) ? suffix : NULL, NULL);
}

static void describe_text(struct table_line *line, const void *source, const void *item)
{
	const struct ranking_view *view = source;
	const struct ranking *ranking = view->ranking;
	const struct ranking_row *row = item;
	bool is_rest = row == &view->rest;
	g_autofree char *label = is_rest ? NULL : ranking_label(ranking, row);
	g_autofree char *place = place_of(ranking, row);
	struct table_column names = symbol_column(line->style);
	struct table_column places = *WORDS_COLUMN(has(ranking, FACT_LANGUAGE) ? "file" : "library", 2);

	put_figures(line, view, row);
	names.title = ranking->key->name;
	names.width = MAX(names.width, has(ranking, FACT_SYMBOL) ? strlen(names.title) : 0);
	names.ignores_wider = true;
	names.has_functions = has(ranking, FACT_SYMBOL);
	names.longest = is_rest ? 0 : view->name_room ?: names.has_functions ? names.longest : 0;
	places.longest = view->place_room;
	table_put(line, &names, TEXT_CELL(label ?: row->name));
	if (has(ranking, FACT_SYMBOL))
		table_put(line, &places, TEXT_CELL(place));
	if (ranking->key->source == OF_TASKS && !is_rest && row->costs->self.ticks &&
	    run_has(ranking->profile, row->run, RUN_COUNTERS))
		put_task_remarks(line, ranking, row);
}

/* Only a run that knows its tasks has such a figure. */
static struct table_cell task_cell(const struct ranking *ranking, const struct ranking_row *row,
				   uint64_t count)
{
	return run_has(ranking->profile, row->run, RUN_TASKS) ? COUNT_CELL(count) : NO_CELL;
}

static void put_facts(struct table_line *line, const struct ranking *ranking, const struct ranking_row *row)
{
	const struct profile *profile = ranking->profile;
	const struct profile_library *library = profile_library(profile, row->library);
	const struct profile_thread *thread = profile_thread(profile, row->thread);
	const struct profile_process *process = profile_process(profile, thread->process);
	const struct profile_cgroup *cgroup = profile_cgroup(profile, thread->cgroup);
	const struct {
		enum ranking_fact fact;
		const char *key;
		struct table_cell cell;
	} fields[] = {
		{ FACT_SYMBOL, "inlined", FLAG_CELL(row->inlined) },
		{ FACT_LIBRARY, "path", TEXT_CELL(profile_string(profile, row->script ?: library->path)) },
		{ FACT_LIBRARY, "build_id", TEXT_CELL(profile_string(profile, library->build_id)) },
		{ FACT_SYMBOL, "line", row->script ? COUNT_CELL((uint32_t)row->start) : NO_CELL },
		{ FACT_LANGUAGE, "language",
		  row->language ? TEXT_CELL(language_name(row->language)) : NO_CELL },
		{ FACT_PID, "pid", task_cell(ranking, row, process->pid) },
		{ FACT_TID, "tid", task_cell(ranking, row, thread->tid) },
		{ FACT_TID, "process", TEXT_CELL(profile_string(profile, process->name)) },
		{ FACT_CPU, "cpu", task_cell(ranking, row, row->cpu) },
		{ FACT_HOST, "host",
		  TEXT_CELL(profile_string(profile, profile_run(profile, row->run)->host)) },
		{ FACT_CGROUP, "container", TEXT_CELL(profile_string(profile, cgroup->container)) },
		{ FACT_CGROUP, "unit", TEXT_CELL(profile_string(profile, cgroup->unit)) },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		if (has(ranking, fields[i].fact))
			table_field(line, fields[i].key, fields[i].cell);
}

/* Only a waker that is a thread has more than a kind. The row that gives the keys has not even that. */
static void put_waker(struct table_line *line, const struct ranking *ranking, const struct ranking_row *row)
{
	const struct profile *profile = ranking->profile;
	struct waker_group group = row->waker ? *wakers_group(ranking->waits->wakers, row->waker)
					      : (struct waker_group){ .kind = "" };
	const struct thread_set *set = &group.threads;
	g_autofree char *threads = set->count ? thread_set_name(set, profile) : NULL;
	bool is_counted = set->count && !set->is_uncounted;

	table_field(line, "kind", TEXT_CELL(group.kind));
	table_field(line, "function",
		    group.function
			    ? TEXT_CELL(symbol_index_symbol(ranking->waits->symbols, group.function).name)
			    : NO_CELL);
	table_field(line, "thread", threads ? TEXT_CELL(threads) : NO_CELL);
	table_field(line, "threads", is_counted ? COUNT_CELL(set->count) : NO_CELL);
	table_field(line, "tid",
		    is_counted && set->count == 1 ? COUNT_CELL(profile_thread(profile, set->first)->tid)
						  : NO_CELL);
}

static void describe_data(struct table_line *line, const void *source, const void *item)
{
	const struct ranking *ranking = ((const struct ranking_view *)source)->ranking;
	const struct events *events = ranking->events;
	const struct ranking_row *row = item;

	table_field(line, "name", TEXT_CELL(row->name));
	table_field(line, "library", TEXT_CELL(row->library_name));
	put_count_fields(line, row->costs->self, row->costs->total, whole_of(ranking, 0));
	if (ranking->key->source == OF_TASKS) {
		table_field(line, "whole", task_cell(ranking, row, row->whole));
		table_field(line, "named", COUNT_CELL(row->named));
	}
	put_facts(line, ranking, row);
	if (has(ranking, FACT_WAKER))
		put_waker(line, ranking, row);
	if (events_are_weighted(events))
		put_weight_fields(line, row->costs->self, row->costs->total);
	for (size_t i = 0; events->count > 1 && i < events->count; i++) {
		line->event = events->each[i].name;
		put_count_fields(line, row->costs[i].self, row->costs[i].total, whole_of(ranking, i));
		put_weight_fields(line, row->costs[i].self, row->costs[i].total);
	}
}

static void put_event_totals(struct table_line *line, const struct event_tally *event)
{
	table_field(line, "event", TEXT_CELL(event->name));
	table_field(line, "unit", TEXT_CELL(event->unit));
	table_field(line, "total_ticks", COUNT_CELL(tally_cost(event->tally).ticks));
	table_field(line, "total_weight", COUNT_CELL(tally_cost(event->tally).weight));
}

static json_t *head_json(const struct ranking_view *view, size_t shown)
{
	const struct ranking *ranking = view->ranking;
	const struct events *events = ranking->events;
	struct table_line head = table_json_line(json_object());
	g_autofree char *by = g_strjoin(":", ranking->key->name, ranking->label_key, NULL);

	table_field(&head, "by", TEXT_CELL(by));
	table_field(&head, "total_ticks", COUNT_CELL(whole_of(ranking, 0).ticks));
	table_field(&head, "omitted_rows", COUNT_CELL(ranking->count - shown));
	table_field(&head, "omitted_ticks", COUNT_CELL(view->rest.costs->self.ticks));
	if (events_are_weighted(events))
		put_event_totals(&head, events->each);
	for (size_t i = 0; events->count > 1 && i < events->count; i++) {
		head.event = events->each[i].name;
		put_event_totals(&head, &events->each[i]);
	}
	input_add_json(head.object, events->each->input);
	return head.object;
}

static size_t width_of(const char *name)
{
	g_autofree char *escaped = text_escaped(name);

	return text_width(escaped);
}

/* The columns that are left after the figures, for a name and what follows it. */
static size_t room_for_words(const struct ranking_view *view, size_t width)
{
	g_autoptr(GString) titles = g_string_new(NULL);
	struct table_line line = table_title_line(titles);

	put_figures(&line, view, &view->rest);
	return width - MIN(width, text_width(titles->str) + 2);
}

/* The amounts of events give way first, then whole events, and then the ends of places and names. */
static void fit_width(struct ranking_view *view, const GPtrArray *rows, size_t width)
{
	const struct ranking *ranking = view->ranking;
	size_t name = strlen("function"), place = strlen("library");

	for (size_t i = 0; i < rows->len; i++) {
		g_autofree char *label = ranking_label(ranking, rows->pdata[i]),
				*where = place_of(ranking, rows->pdata[i]);

		name = MAX(name, width_of(label));
		place = MAX(place, width_of(where));
	}

	size_t after = has(ranking, FACT_SYMBOL)          ? 2 + MIN(place, LEAST_PLACE_WIDTH)
		       : ranking->key->source == OF_TASKS ? REMARKS_WIDTH
							  : 0;
	size_t needed = MIN(name + after, ROOM_FOR_WORDS);

	view->is_compact = room_for_words(view, width) < needed;
	while (room_for_words(view, width) < needed && view->events_hidden + 1 < ranking->events->count)
		view->events_hidden++;

	size_t room = MAX(room_for_words(view, width), needed);

	view->name_room = MIN(MIN(name, MAX_NAME_WIDTH), room - after);
	view->place_room = has(ranking, FACT_SYMBOL) ? room - view->name_room - 2 : 0;
}

/* A few ticks in generated code of no known language, as most runtimes have, are not worth a caption. */
#define LEAST_CAPTIONED_PART 20

static unsigned int languages_in(const GPtrArray *rows)
{
	unsigned int languages = 0;

	for (unsigned int i = 0; i < rows->len; i++) {
		const struct ranking_row *row = rows->pdata[i], *first = rows->pdata[0];

		if (row->language != LANGUAGE_OTHER ||
		    row->costs->self.weight >= first->costs->self.weight / LEAST_CAPTIONED_PART)
			languages |= 1U << row->language;
	}
	return languages;
}

static void write_caption(GString *out, const struct table_model *table, const struct ranking_view *view)
{
	const struct ranking *ranking = view->ranking;
	g_autofree char *languages = languages_join(languages_in(table->rows));
	g_autoptr(GString) key = g_string_new(languages);

	g_string_append_printf(key, "%s%s", key->len ? " " : "", ranking->key->name);
	if (ranking->label_key)
		g_string_append_printf(key, " %s", ranking->label_key);
	if (has(ranking, FACT_LANGUAGE))
		g_string_append_printf(key, ", %s", what_functions_include(languages_in(table->rows)));
	if (view->events_hidden)
		g_string_append_printf(key, " (--by %s has %zu more event%s)", ranking->key->name,
				       view->events_hidden, plural(view->events_hidden));
	table_caption(out, table->style, "%s per %s:", event_title(ranking->events->each).text, key->str);
}

static void write_text(GString *out, struct table_model *table, struct ranking_view *view)
{
	const struct ranking *ranking = view->ranking;
	double cutoff = table->style->cutoff;
	g_autoptr(GString) more = g_string_new(NULL);

	if (table->style->width)
		fit_width(view, table->rows, table->style->width);
	write_caption(out, table, view);
	if (!ranking->count) {
		g_string_append(out, "  (none)\n");
		return;
	}
	table->has_no_titles = ranking->key->source != OF_FRAMES && !events_are_weighted(ranking->events);
	table_text(out, table);
	if (table->rows->len == ranking->count)
		return;
	g_string_printf(more, "(%zu more", ranking->count - table->rows->len);
	if (rank_percent(ranking, &ranking->rows[table->rows->len]) < cutoff)
		g_string_append_printf(more, ", below the cutoff of %g%%", cutoff);
	view->rest.name = g_string_append_c(more, ')')->str;
	table_text_row(out, table, &view->rest);
}

size_t ranking_write(GString *out, const struct ranking *ranking, const struct table_style *style)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autofree struct row_cost *rest = g_new0(struct row_cost, ranking->events->count);
	struct ranking_view view = { ranking, .rest = { .library_name = "", .costs = rest } };
	struct table_model table = {
		style, &view, rows, &view.rest, .text = describe_text, .data = describe_data
	};

	for (size_t at = 0; at < ranking->count; at++) {
		struct ranking_row *row = &ranking->rows[at];

		if (table_shows(style, rows->len, rank_percent(ranking, row)))
			g_ptr_array_add(rows, row);
		else
			for (size_t i = 0; i < ranking->events->count; i++)
				cost_add(&rest[i].self, row->costs[i].self);
	}
	if (style->format == TABLE_TEXT)
		write_text(out, &table, &view);
	else if (style->format == TABLE_JSON)
		table_json(out, &table, head_json(&view, rows->len));
	else
		table_csv(out, &table);
	return rows->len;
}
