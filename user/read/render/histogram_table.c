/* A histogram as text, JSON or CSV. */
#include <inttypes.h>

#include "base/text.h"
#include "read/analysis/annotate/histogram.h"
#include "read/render/input_view.h"
#include "read/render/text_report.h"

#define MAX_CELLS 4
#define MAX_CELL_WIDTH 56

static const char *const cell_names[][MAX_CELLS] = {
	[HISTOGRAM_LINE] = { "line", "function", "library" },
	[HISTOGRAM_OPCODE] = { "opcode", "mnemonic" },
	[HISTOGRAM_OPCODE_PAIR] = { "opcode", "before", "opcode", "sampled" },
	[HISTOGRAM_BYTECODE] = { "code", "name" },
	[HISTOGRAM_BYTECODE_PAIR] = { "code", "before", "code", "sampled" },
};

static struct cost_columns columns_of(const struct histogram *histogram)
{
	return (struct cost_columns){ histogram->code->events, histogram->code->totals };
}

/* Of the rows from @first up to @end; to be freed. */
static struct cost *sum_rows(const struct histogram *histogram, size_t first, size_t end)
{
	size_t events = histogram->code->events->count;
	struct cost *sums = g_new0(struct cost, events);

	for (size_t at = first; at < end; at++)
		for (size_t i = 0; i < events; i++)
			cost_add(&sums[i], ((struct histogram_row *)histogram->rows->pdata[at])->self[i]);
	return sums;
}

/* The file with one folder, which is mostly enough to tell it from others of its name. */
static const char *short_place(const char *place)
{
	const char *last = strrchr(place, '/');
	const char *before = last ? memrchr(place, '/', last - place) : NULL;

	return before ? before + 1 : place;
}

static void add_cells(GPtrArray *cells, const struct histogram *histogram, const struct histogram_row *row,
		      bool full_names)
{
	const char *mnemonic = *row->mnemonic ? row->mnemonic : row->name;
	const char *texts[][MAX_CELLS] = {
		[HISTOGRAM_LINE] = { full_names ? row->name : short_place(row->name), row->function,
				     row->library },
		[HISTOGRAM_OPCODE] = { row->opcode, mnemonic },
		[HISTOGRAM_OPCODE_PAIR] = { row->previous_opcode, row->previous_mnemonic, row->opcode,
					    mnemonic },
		[HISTOGRAM_BYTECODE] = { row->opcode, mnemonic },
		[HISTOGRAM_BYTECODE_PAIR] = { row->previous_opcode, row->previous_mnemonic, row->opcode,
					      mnemonic },
	};

	for (size_t i = 0; i < MAX_CELLS; i++) {
		g_autofree char *escaped = text_escaped(texts[histogram->key][i] ?: "");

		g_ptr_array_add(cells, text_shorten(escaped, full_names ? SIZE_MAX : MAX_CELL_WIDTH));
	}
}

static void append_cells(GString *out, const char *const *cells, const size_t *widths)
{
	for (size_t i = 0; i < MAX_CELLS; i++)
		text_append_padded(out, cells[i], widths[i] + 2);
	while (out->str[out->len - 1] == ' ')
		g_string_truncate(out, out->len - 1);
	g_string_append_c(out, '\n');
}

static void append_footer(GString *out, const struct histogram *histogram, const struct table_style *style)
{
	size_t shown = histogram_shown(histogram, style), all = histogram->rows->len;
	g_autofree struct cost *rest = sum_rows(histogram, shown, all);
	g_autofree struct cost *sums = sum_rows(histogram, 0, shown);

	if (shown < all) {
		costs_append(out, columns_of(histogram), rest);
		g_string_append_printf(out, "(%zu more)\n", all - shown);
	}
	g_string_append_printf(out, "Shown: %zu of %zu row%s, with %" PRIu64 " %s%s (%.1f%%); cutoff %g%%\n",
			       shown, all, plural(all), sums->ticks,
			       event_noun(histogram->code->events->each), plural(sums->ticks),
			       percent(sums->weight, histogram->code->totals->weight), style->cutoff);
}

void histogram_text(GString *out, const struct histogram *histogram, const struct table_style *style)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *title =
		g_strdup_printf("%s per %s:", histogram->code->events->each->is_clock ? "Ticks" : "Samples",
				histogram_key_names[histogram->key]);
	size_t shown = histogram_shown(histogram, style), widths[MAX_CELLS] = { 0 };

	for (size_t i = 0; i < MAX_CELLS; i++)
		g_ptr_array_add(cells, g_strdup(cell_names[histogram->key][i] ?: ""));
	for (size_t at = 0; at < shown; at++)
		add_cells(cells, histogram, histogram->rows->pdata[at], style->naming.full_names);
	for (size_t i = 0; i < cells->len; i++)
		widths[i % MAX_CELLS] =
			MAX(widths[i % MAX_CELLS], MIN(text_width(cells->pdata[i]), MAX_CELL_WIDTH));

	screen_heading(out, histogram->code->events);
	append_title(out, g_strdelimit(title, "-", ' '), style);
	costs_append_names(out, columns_of(histogram));
	append_cells(out, (const char *const *)cells->pdata, widths);
	for (size_t at = 0; at < shown; at++) {
		costs_append(out, columns_of(histogram),
			     ((struct histogram_row *)histogram->rows->pdata[at])->self);
		append_cells(out, (const char *const *)cells->pdata + (at + 1) * MAX_CELLS, widths);
	}
	append_footer(out, histogram, style);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, text_json(text ?: ""));
}

/* A line or an instruction has no callees of its own here, so its total is its self. */
static json_t *row_fields(const struct histogram *histogram, const struct histogram_row *row)
{
	json_t *object = json_object();

	set_text(object, "name", row->name);
	set_text(object, "library", row->library);
	json_object_set_new(object, "self", count_json(row->self->ticks));
	json_object_set_new(object, "total", count_json(row->self->ticks));
	costs_set_json(object, columns_of(histogram), row->self);
	if (histogram->key == HISTOGRAM_LINE) {
		set_text(object, "file", row->file);
		json_object_set_new(object, "line", count_json(row->line));
		set_text(object, "function", row->function);
		return object;
	}
	set_text(object, "opcode", row->opcode);
	set_text(object, "mnemonic", row->mnemonic);
	if (histogram_is_of_pairs(histogram->key)) {
		set_text(object, "previous_opcode", row->previous_opcode);
		set_text(object, "previous_mnemonic", row->previous_mnemonic);
	}
	return object;
}

void histogram_json(GString *out, const struct histogram *histogram, const struct table_style *style)
{
	size_t shown = histogram_shown(histogram, style), all = histogram->rows->len;
	g_autofree struct cost *rest = sum_rows(histogram, shown, all);
	g_autoptr(json_t) head =
		json_pack("{ss so so so so}", "by", histogram_key_names[histogram->key], "event",
			  text_json(histogram->code->events->each->name), "total_ticks",
			  count_json(histogram->code->totals->ticks), "omitted_rows", count_json(all - shown),
			  "omitted_ticks", count_json(rest->ticks));

	input_add_json(head, histogram->code->profile);
	text_open_json_rows(out, head);
	for (size_t at = 0; at < shown; at++)
		text_append_json_row(out, row_fields(histogram, histogram->rows->pdata[at]), at);
	text_close_json_rows(out);
}

void histogram_csv(GString *out, const struct histogram *histogram, const struct table_style *style)
{
	g_autofree struct histogram_row *empty =
		g_malloc0(sizeof(*empty) + histogram->code->events->count * sizeof(struct cost));
	g_autoptr(json_t) header = row_fields(histogram, empty);

	append_csv_line(out, header, true);
	for (size_t at = 0, shown = histogram_shown(histogram, style); at < shown; at++) {
		g_autoptr(json_t) fields = row_fields(histogram, histogram->rows->pdata[at]);

		append_csv_line(out, fields, false);
	}
}
