/* The table of a histogram. */
#include <inttypes.h>

#include "read/render/columns.h"
#include "read/render/heading.h"
#include "read/render/views.h"

#define MAX_CELL_WIDTH 56

/* The file with one folder, which is mostly enough to tell it from others of its name. */
static const char *short_path(const char *path)
{
	const char *last = strrchr(path, '/');
	const char *before = last ? memrchr(path, '/', last - path) : NULL;

	return before ? before + 1 : path;
}

static void put_words(struct table_line *line, const char *title, const char *text)
{
	struct table_column column = { .title = title,
				       .alignment = ALIGN_LEFT,
				       .width = strlen(title),
				       .grows_to = MAX_CELL_WIDTH,
				       .spare = 2,
				       .longest = line->style->naming.full_names ? 0 : MAX_CELL_WIDTH };

	table_put(line, &column, TEXT_CELL(text));
}

static void describe_text(struct table_line *line, const void *source, const void *item)
{
	const struct histogram *histogram = source;
	const struct histogram_key_info *key = histogram->key;
	const struct histogram_row *row = item;
	const char *code = key->source == OF_OPCODES ? "opcode" : "code";
	const char *sampled = key->source == OF_OPCODES ? "mnemonic" : "name";

	put_self_costs(line, histogram->code->events, row->self, histogram->code->totals);
	if (key->source == OF_LINES) {
		put_words(line, "line", line->style->naming.full_names ? row->name : short_path(row->name));
		put_words(line, "function", row->function);
		put_words(line, "library", row->library);
		if (histogram->has_source)
			put_words(line, "source", row->source ?: "");
		return;
	}
	if (key->is_of_pairs) {
		put_words(line, code, row->previous_opcode);
		put_words(line, "before", row->previous_mnemonic);
	}
	put_words(line, code, row->opcode);
	put_words(line, key->is_of_pairs ? "sampled" : sampled,
		  row->mnemonic && *row->mnemonic ? row->mnemonic : row->name);
}

static void describe_data(struct table_line *line, const void *source, const void *item)
{
	const struct histogram *histogram = source;
	const struct histogram_row *row = item;

	table_field(line, "name", TEXT_CELL(row->name));
	table_field(line, "library", TEXT_CELL(row->library));
	table_field(line, "self", COUNT_CELL(row->self->ticks));
	/* A line or an instruction has no callees of its own here, so its total is its self. */
	table_field(line, "total", COUNT_CELL(row->self->ticks));
	put_self_fields(line, histogram->code->events, row->self, histogram->code->totals);
	if (histogram->key->source == OF_LINES) {
		table_field(line, "file", TEXT_CELL(row->file));
		table_field(line, "line", COUNT_CELL(row->line));
		table_field(line, "function", TEXT_CELL(row->function));
		table_field(line, "source", row->source ? TEXT_CELL(row->source) : NO_CELL);
		return;
	}
	table_field(line, "opcode", TEXT_CELL(row->opcode));
	table_field(line, "mnemonic", TEXT_CELL(row->mnemonic));
	if (histogram->key->is_of_pairs) {
		table_field(line, "previous_opcode", TEXT_CELL(row->previous_opcode));
		table_field(line, "previous_mnemonic", TEXT_CELL(row->previous_mnemonic));
	}
}

static json_t *head_json(const struct histogram *histogram, size_t shown, const struct cost *rest)
{
	struct table_line head = table_json_line(json_object());

	table_field(&head, "by", TEXT_CELL(histogram->key->name));
	table_field(&head, "event", TEXT_CELL(histogram->code->events->each->name));
	table_field(&head, "total_ticks", COUNT_CELL(histogram->code->totals->ticks));
	table_field(&head, "omitted_rows", COUNT_CELL(histogram->rows->len - shown));
	table_field(&head, "omitted_ticks", COUNT_CELL(rest->ticks));
	input_add_json(head.object, histogram->code->events->each->input);
	return head.object;
}

static void write_text(GString *out, struct table_model *table, const struct histogram *histogram,
		       const struct cost *rest)
{
	const struct hot_code *code = histogram->code;
	g_autofree char *key = g_strdelimit(g_strdup(histogram->key->name), "-", ' ');
	size_t shown = table->rows->len, all = histogram->rows->len;
	struct table_line more = table_text_line(out);
	struct cost sum = { 0 };

	table_caption(out, table->style, "%s per %s:", event_title(code->events->each).text, key);
	table->trims_spaces = true;
	table_text(out, table);
	if (shown < all) {
		put_self_costs(&more, code->events, rest, code->totals);
		table_printf(&more, WORDS_COLUMN(NULL, 0), "(%zu more)", all - shown);
		g_string_append_c(out, '\n');
	}
	for (size_t i = 0; i < shown; i++)
		cost_add(&sum, *((struct histogram_row *)table->rows->pdata[i])->self);
	g_string_append_printf(out, "Shown: %zu of %zu row%s, with %" PRIu64 " %s%s (%.1f%%); cutoff %g%%\n",
			       shown, all, plural(all), sum.ticks, event_noun(code->events->each),
			       plural(sum.ticks), percent(sum.weight, code->totals->weight),
			       table->style->cutoff);
}

size_t histogram_write(GString *out, const struct histogram *histogram, const struct table_style *style)
{
	const struct hot_code *code = histogram->code;
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	/* The sum of the rows that are not shown. */
	g_autofree struct histogram_row *rest =
		g_malloc0(sizeof(*rest) + code->events->count * sizeof(struct cost));
	struct table_model table = {
		style, histogram, rows, rest, .text = describe_text, .data = describe_data
	};

	rest->name = "";
	for (size_t at = 0; at < histogram->rows->len; at++) {
		struct histogram_row *row = histogram->rows->pdata[at];

		if (table_shows(style, rows->len, percent(row->self->weight, code->totals->weight)))
			g_ptr_array_add(rows, row);
		else
			for (size_t i = 0; i < code->events->count; i++)
				cost_add(&rest->self[i], row->self[i]);
	}
	if (style->format == TABLE_TEXT)
		write_text(out, &table, histogram, rest->self);
	else if (style->format == TABLE_JSON)
		table_json(out, &table, head_json(histogram, rows->len, rest->self));
	else
		table_csv(out, &table);
	return rows->len;
}
