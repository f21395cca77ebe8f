#include <inttypes.h>

#include "base/text.h"
#include "read/analysis/call_tree.h"
#include "read/render/input_view.h"
#include "read/render/tick_table.h"

/* Only a fork indents. Past this many, a row's level is given as a number. */
#define MAX_LEVELS 12
#define INDENT_WIDTH 3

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

static void append_name(GString *out, const struct call_tree *tree, const struct tree_row *row,
			const struct table_style *style)
{
	g_autofree char *escaped = text_escaped(row->label.name);
	g_autofree char *name = text_shorten(escaped, style->naming.full_names ? SIZE_MAX : MAX_NAME_WIDTH);
	g_autofree char *library = text_escaped(row->label.library);
	const char *above = row->depth ? row_at(tree, row->parent)->label.library : "";

	g_string_append_printf(out, "%s%s%s", name, row->label.kind == FRAME_INLINED ? " (inlined)" : "",
			       row->recursive ? " (recursive)" : "");
	if (*library && !g_str_equal(above, row->label.library))
		g_string_append_printf(out, "  in %s", library);
	g_string_append_c(out, '\n');
}

static void append_heading(GString *out, const struct call_tree *tree, const struct table_style *style)
{
	static const char *const titles[] = { "Call tree", "Callers of ", "Callees of " };
	g_autofree char *symbol = text_escaped(tree->request.symbol ?: "");
	g_autofree char *title = g_strconcat(titles[tree->request.view], symbol, ":", NULL);

	append_title(out, title, style);
}

static void append_omitted(GString *out, const struct call_tree *tree)
{
	if (!tree->omitted_rows)
		return;
	g_string_append_printf(out, "\n%zu branch%s left out, with a total below the cutoff of %.3g%%",
			       tree->omitted_rows, tree->omitted_rows == 1 ? "" : "es", tree->cutoff);
	if (tree->request.top)
		g_string_append_printf(out, " or past the first %zu", tree->request.top);
	g_string_append(out, ".\n");
}

void call_tree_text(GString *out, const struct call_tree *tree, const struct table_style *style)
{
	int width = tick_table_count_width(tree->all.ticks);
	g_autoptr(GString) rails = g_string_new(NULL);
	g_autofree size_t *rail_lengths = g_new0(size_t, tree->rows->len);

	append_heading(out, tree, style);
	if (tree->rows->len)
		g_string_append_printf(out, "%*s %7s %*s %7s  symbol, which %s the row or fork above\n",
				       width, "self", "%", width, "total", "%",
				       tree->request.view == TREE_OF_CALLERS ? "calls" : "is called by");
	else
		g_string_append(out, "  (none)\n");
	for (size_t i = 0; i < tree->rows->len; i++) {
		const struct tree_row *row = row_at(tree, i);

		g_string_append_printf(out, "%s%*" PRIu64 " %6.1f%% %*" PRIu64 " %6.1f%%  ",
				       i && !row->depth ? "\n" : "", width, row->self.ticks,
				       percent(row->self.weight, tree->all.weight), width, row->total.ticks,
				       percent(row->total.weight, tree->all.weight));
		g_string_truncate(rails, row->depth ? rail_lengths[row->parent] : 0);
		append_branches(out, rails, row);
		rail_lengths[i] = rails->len;
		append_name(out, tree, row, style);
	}
	append_omitted(out, tree);
}

static json_t *row_fields(const struct call_tree *tree, const struct tree_row *row)
{
	return json_pack("{so so so so so so so so so so so sb sb}", "name", text_json(row->label.name),
			 "library", text_json(row->label.library), "self", count_json(row->self.ticks),
			 "total", count_json(row->total.ticks), "self_percent",
			 percent_json(row->self.weight, tree->all.weight), "total_percent",
			 percent_json(row->total.weight, tree->all.weight), "self_weight",
			 count_json(row->self.weight), "total_weight", count_json(row->total.weight),
			 "omitted_ticks", count_json(row->omitted.ticks), "depth", count_json(row->depth),
			 "parent", row->depth ? count_json(row->parent) : json_null(), "inlined",
			 row->label.kind == FRAME_INLINED, "recursive", row->recursive);
}

/* A flat list, since parsers refuse to nest as deeply as stacks do. */
void call_tree_json(GString *out, const struct call_tree *tree)
{
	static const char *const views[] = { "tree", "callers", "callees" };
	g_autoptr(json_t) head =
		json_pack("{ss so so so so so sf}", "view", views[tree->request.view], "event",
			  text_json(tree->event.name), "unit", text_json(tree->event.unit), "total_ticks",
			  count_json(tree->all.ticks), "total_weight", count_json(tree->all.weight),
			  "omitted_ticks", count_json(tree->omitted.ticks), "cutoff", tree->cutoff);

	input_add_json(head, tree->stacks->profile);
	text_open_json_rows(out, head);
	for (size_t i = 0; i < tree->rows->len; i++)
		text_append_json_row(out, row_fields(tree, row_at(tree, i)), i);
	text_close_json_rows(out);
}

void call_tree_csv(GString *out, const struct call_tree *tree)
{
	g_autoptr(json_t) header =
		row_fields(tree, &(struct tree_row){ .label = { .name = "", .library = "" } });

	append_csv_line(out, header, true);
	for (size_t i = 0; i < tree->rows->len; i++) {
		g_autoptr(json_t) fields = row_fields(tree, row_at(tree, i));

		append_csv_line(out, fields, false);
	}
}
