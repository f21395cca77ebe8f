#include "read/render/table.h"

#include <inttypes.h>
#include <math.h>

#include "base/function_name.h"

/* Most names need no escaping, and so no copy. */
static bool is_plain(const char *text)
{
	while (g_ascii_isprint(*text))
		text++;
	return !*text;
}

/* Returns the width of *@text on a terminal. If that must be escaped or shortened, *@copy takes its place. */
static size_t fit(const char **text, const struct table_column *column, char **copy)
{
	size_t length = strlen(*text), longest = column->longest;

	if (is_plain(*text) && (!longest || length <= longest))
		return length;
	*text = *copy =
		(column->has_functions ? function_name_shorten : text_shorten)(*text, longest ?: SIZE_MAX);
	return text_width(*text);
}

void table_put_raw(struct table_line *line, const char *raw)
{
	if (!line->out)
		return;
	for (; line->padding; line->padding--)
		g_string_append_c(line->out, ' ');
	g_string_append(line->out, raw);
}

static void put_aligned(struct table_line *line, const struct table_column *column, const char *text)
{
	g_autofree char *copy = NULL;
	size_t used = fit(&text, column, &copy);
	size_t grown = column->grows_to ? *line->widths++ : 0;
	size_t room = MAX(column->width, grown) + column->spare;
	/* Spare room parts a cell from the next, so even one that is too wide for its column keeps some. */
	size_t unused = MAX(room - MIN(room, used), column->spare ? 1 : 0);

	line->padding += column->gap + (column->alignment == ALIGN_RIGHT ? unused : 0);
	if (*text)
		table_put_raw(line, text);
	line->padding += column->alignment == ALIGN_LEFT ? unused : 0;
}

#define NUMBER_SIZE 32

static const char *cell_text(struct table_cell cell, char number[static NUMBER_SIZE])
{
	if (cell.type == CELL_COUNT)
		snprintf(number, NUMBER_SIZE, "%" PRIu64, cell.count);
	else if (cell.type == CELL_PERCENT)
		snprintf(number, NUMBER_SIZE, "%.1f%%", cell.real);
	else
		return cell.type == CELL_TEXT ? cell.text : "";
	return number;
}

static void put_text(struct table_line *line, const struct table_column *column, struct table_cell cell)
{
	char number[NUMBER_SIZE];

	put_aligned(line, column, cell_text(cell, number));
}

static void put_title(struct table_line *line, const struct table_column *column,
		      G_GNUC_UNUSED struct table_cell cell)
{
	struct table_column whole = *column;

	whole.longest = 0;
	put_aligned(line, &whole, column->title ?: "");
}

static void measure(struct table_line *line, const struct table_column *column, struct table_cell cell)
{
	if (!column->grows_to)
		return;

	char number[NUMBER_SIZE];
	g_autofree char *copy = NULL;
	const char *text = cell_text(cell, number);
	size_t used = fit(&text, column, &copy);

	g_assert(line->cells++ < MAX_GROWING_COLUMNS);
	if (used <= column->grows_to || !column->ignores_wider)
		*line->widths = MAX(*line->widths, MIN(used, column->grows_to));
	line->widths++;
}

struct table_line table_text_line(GString *out)
{
	return (struct table_line){ .put = put_text, .out = out };
}

struct table_line table_title_line(GString *out)
{
	return (struct table_line){ .put = put_title, .out = out };
}

static void write_text_line(struct table_line line, struct table_model *table, const void *row)
{
	line.style = table->style;
	line.widths = table->widths;
	table->text(&line, table->source, row);
	while (table->trims_spaces && line.out->len && line.out->str[line.out->len - 1] == ' ')
		g_string_truncate(line.out, line.out->len - 1);
	g_string_append_c(line.out, '\n');
}

void table_text_titles(GString *out, struct table_model *table)
{
	write_text_line(table_title_line(out), table, table->any_row);
}

void table_text_row(GString *out, struct table_model *table, const void *row)
{
	write_text_line(table_text_line(out), table, row);
}

void table_text(GString *out, struct table_model *table)
{
	for (size_t i = 0; i < table->rows->len; i++)
		table->text(&(struct table_line){ table->style, .put = measure, .widths = table->widths },
			    table->source, table->rows->pdata[i]);
	if (!table->has_no_titles)
		table_text_titles(out, table);
	for (size_t i = 0; i < table->rows->len; i++)
		table_text_row(out, table, table->rows->pdata[i]);
}

static json_t *cell_json(struct table_cell cell)
{
	switch (cell.type) {
	case CELL_TEXT:
		return text_json(cell.text);
	case CELL_COUNT:
		return count_json(cell.count);
	case CELL_PERCENT:
		return json_real(round(100 * cell.real) / 100);
	case CELL_REAL:
		/* Adding zero turns -0.0 into 0.0. */
		return isfinite(cell.real) ? json_real(round(cell.real * 1e4) / 1e4 + 0.0) : json_null();
	case CELL_FLAG:
		return json_boolean(cell.flag);
	default:
		return json_null();
	}
}

static json_t *member_object(json_t *parent, const char *key)
{
	if (!json_object_get(parent, key))
		json_object_set_new(parent, key, json_object());
	return json_object_get(parent, key);
}

static void put_json(struct table_line *line, const struct table_column *column, struct table_cell cell)
{
	g_autofree char *event = line->event ? g_utf8_make_valid(line->event, -1) : NULL;
	json_t *object = event ? member_object(member_object(line->object, "events"), event) : line->object;

	json_object_set_new_nocheck(object, column->key, cell_json(cell));
}

struct table_line table_json_line(json_t *object)
{
	return (struct table_line){ .put = put_json, .object = object };
}

json_t *table_json_row(const struct table_model *table, const void *row)
{
	struct table_line line = table_json_line(json_object());

	table->data(&line, table->source, row);
	return line.object;
}

/* It writes a row at a time, since a tree of them all would be many times the size of the text. */
void table_json(GString *out, const struct table_model *table, json_t *head)
{
	text_append_json(g_string_append_c(out, '{'), head, JSON_EMBED);
	json_decref(head);
	g_string_append(out, ", \"rows\": [");
	for (size_t i = 0; i < table->rows->len; i++) {
		g_autoptr(json_t) object = table_json_row(table, table->rows->pdata[i]);

		text_append_json(g_string_append(out, i ? ",\n  " : "\n  "), object, 0);
	}
	g_string_append(out, "\n]}\n");
}

/* Appends a quoted field that a spreadsheet will not take for a formula. */
static void append_quoted(GString *out, const char *text)
{
	g_autofree char *escaped = is_plain(text) ? NULL : text_escaped(text);
	char first = text[strspn(text, " ")];

	g_string_append(out, first && strchr("=+-@", first) ? "\"'" : "\"");
	for (const char *at = escaped ?: text; *at; at++) {
		if (*at == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *at);
	}
	g_string_append_c(out, '"');
}

static void put_csv_key(struct table_line *line, const struct table_column *column,
			G_GNUC_UNUSED struct table_cell cell)
{
	g_autofree char *name = line->event ? g_strconcat(line->event, ".", column->key, NULL) : NULL;

	g_string_append(line->out, line->cells++ ? "," : "");
	if (name)
		append_quoted(line->out, name);
	else
		g_string_append(line->out, column->key);
}

static void put_csv(struct table_line *line, G_GNUC_UNUSED const struct table_column *column,
		    struct table_cell cell)
{
	g_autoptr(json_t) figure = cell.type == CELL_TEXT ? NULL : cell_json(cell);

	g_string_append(line->out, line->cells++ ? "," : "");
	if (!figure)
		append_quoted(line->out, cell.text);
	else if (!json_is_null(figure))
		text_append_json(line->out, figure, JSON_ENCODE_ANY);
}

void table_csv(GString *out, const struct table_model *table)
{
	table->data(&(struct table_line){ .put = put_csv_key, .out = out }, table->source, table->any_row);
	g_string_append_c(out, '\n');
	for (size_t i = 0; i < table->rows->len; i++) {
		table->data(&(struct table_line){ .put = put_csv, .out = out }, table->source,
			    table->rows->pdata[i]);
		g_string_append_c(out, '\n');
	}
}

void table_printf(struct table_line *line, const struct table_column *column, const char *format, ...)
{
	va_list arguments;

	if (line->put == measure && !column->grows_to)
		return;
	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	table_put(line, column, TEXT_CELL(text));
}

G_GNUC_PRINTF(2, 0)
static void append_formatted(GString *out, const char *format, va_list arguments)
{
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	g_autofree char *escaped = is_plain(text) ? NULL : text_escaped(text);

	g_string_append(out, escaped ?: text);
}

void append_escaped(GString *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_formatted(out, format, arguments);
	va_end(arguments);
}

void table_caption(GString *out, const struct table_style *style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	append_formatted(g_string_append(out, style->colour ? COLOUR_BOLD : ""), format, arguments);
	va_end(arguments);
	g_string_append(out, style->colour ? COLOUR_PLAIN "\n" : "\n");
}

void table_fact(GString *out, size_t width, const char *label, const char *format, ...)
{
	va_list arguments;

	g_string_append_printf(out, "  %-*s ", (int)width, label);
	va_start(arguments, format);
	append_formatted(out, format, arguments);
	va_end(arguments);
	g_string_append_c(out, '\n');
}
