/* The table of a call tree. Its text draws the branches, and its data is a flat list of rows. */
#include "read/render/columns.h"
#include "read/render/heading.h"
#include "read/render/views.h"

/* Only a fork indents. Past this many, a row's level is given as a number. */
#define MAX_LEVELS 12
#define INDENT_WIDTH 3

struct call_tree_view {
	const struct call_tree *tree;
	GString *branches; /* of the row that is being written as text */
};

static const struct tree_row *row_at(const struct call_tree *tree, size_t index)
{
	return &g_array_index(tree->rows, struct tree_row, index);
}

/* Extends @rails, which lead past the forks above @row, by its own. */
static void append_branches(GString *out, GString *rails, const struct tree_row *row)
{
	bool forks = row->depth && row->has_siblings;
	size_t level = rails->len / INDENT_WIDTH + forks;

	g_string_append_len(out, rails->str, MIN(rails->len, MAX_LEVELS * INDENT_WIDTH));
	if (level > MAX_LEVELS)
		g_string_append_printf(out, "[%zu] %s", level, forks ? "" : "   ");
	if (!forks)
		return;
	g_string_append(out, row->is_last ? "`- " : "|- ");
	g_string_append(rails, row->is_last ? "   " : "|  ");
}

static void describe_text(struct table_line *line, const void *source, const void *item)
{
	const struct call_tree_view *view = source;
	const struct call_tree *tree = view->tree;
	const struct tree_row *row = item;
	const char *above = row->depth ? row_at(tree, row->parent)->label.library : "";
	struct table_column names = { .title = tree->request.view == TREE_OF_CALLERS
						       ? "symbol, which calls the row or fork above"
						       : "symbol, which is called by the row or fork above",
				      .longest = symbol_column(line->style).longest };

	put_cost(line, "self", 0, &row->self, tree->all);
	put_cost(line, "total", 1, &row->total, tree->all);
	table_put(line, WORDS_COLUMN(NULL, 2), TEXT_CELL(view->branches->str));
	table_put(line, &names, TEXT_CELL(row->label.name));
	if (row->label.kind == FRAME_INLINED)
		table_put(line, WORDS_COLUMN(NULL, 1), TEXT_CELL("(inlined)"));
	if (row->recursive)
		table_put(line, WORDS_COLUMN(NULL, 1), TEXT_CELL("(recursive)"));
	if (*row->label.library && !g_str_equal(above, row->label.library))
		table_printf(line, WORDS_COLUMN(NULL, 2), "in %s", row->label.library);
}

static void write_text(GString *out, struct table_model *table, const struct call_tree_view *view)
{
	static const char *const titles[] = { "Call tree", "Callers of ", "Callees of " };
	const struct call_tree *tree = view->tree;
	g_autoptr(GString) rails = g_string_new(NULL);
	g_autofree size_t *rail_lengths = g_new0(size_t, tree->rows->len);

	table_caption(out, table->style, "%s%s:", titles[tree->request.view], tree->request.symbol ?: "");
	if (tree->rows->len)
		table_text_titles(out, table);
	else
		g_string_append(out, "  (none)\n");
	for (size_t i = 0; i < tree->rows->len; i++) {
		const struct tree_row *row = row_at(tree, i);

		g_string_truncate(rails, row->depth ? rail_lengths[row->parent] : 0);
		append_branches(g_string_truncate(view->branches, 0), rails, row);
		rail_lengths[i] = rails->len;
		table_text_row(g_string_append(out, i && !row->depth ? "\n" : ""), table, row);
	}
	if (!tree->omitted_rows)
		return;
	g_string_append_printf(out, "\n%zu branch%s left out, with a total below the cutoff of %.3g%%",
			       tree->omitted_rows, tree->omitted_rows == 1 ? "" : "es", tree->cutoff);
	if (tree->request.top)
		g_string_append_printf(out, " or past the first %zu", tree->request.top);
	g_string_append(out, ".\n");
}

/* Rows name their parents, since parsers refuse to nest as deeply as stacks do. */
static void describe_data(struct table_line *line, const void *source, const void *item)
{
	const struct call_tree_view *view = source;
	const struct tree_row *row = item;

	table_field(line, "name", TEXT_CELL(row->label.name));
	table_field(line, "library", TEXT_CELL(row->label.library));
	put_count_fields(line, row->self, row->total, view->tree->all);
	put_weight_fields(line, row->self, row->total);
	table_field(line, "omitted_ticks", COUNT_CELL(row->omitted.ticks));
	table_field(line, "depth", COUNT_CELL(row->depth));
	table_field(line, "parent", row->depth ? COUNT_CELL(row->parent) : NO_CELL);
	table_field(line, "inlined", FLAG_CELL(row->label.kind == FRAME_INLINED));
	table_field(line, "recursive", FLAG_CELL(row->recursive));
}

static json_t *head_json(const struct call_tree *tree)
{
	static const char *const views[] = { "tree", "callers", "callees" };
	json_t *head =
		json_pack("{ss so so so so so sf}", "view", views[tree->request.view], "event",
			  text_json(tree->event.name), "unit", text_json(tree->event.unit), "total_ticks",
			  count_json(tree->all.ticks), "total_weight", count_json(tree->all.weight),
			  "omitted_ticks", count_json(tree->omitted.ticks), "cutoff", tree->cutoff);

	input_add_json(head, tree->event.input);
	return head;
}

void call_tree_write(GString *out, const struct call_tree *tree, const struct table_style *style)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autoptr(GString) branches = g_string_new(NULL);
	struct call_tree_view view = { tree, branches };
	struct tree_row blank = { .label.library = "" };
	struct table_model table = {
		style, &view, rows, &blank, .text = describe_text, .data = describe_data
	};

	for (size_t i = 0; i < tree->rows->len; i++)
		g_ptr_array_add(rows, (void *)row_at(tree, i));
	if (style->format == TABLE_TEXT)
		write_text(out, &table, &view);
	else if (style->format == TABLE_JSON)
		table_json(out, &table, head_json(tree));
	else
		table_csv(out, &table);
}
