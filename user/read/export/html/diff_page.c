#include "read/export/html/diff_page.h"

#include "base/text.h"
#include "read/export/html/document.h"

#define FIRST_FUNCTION_LABEL (TRUNCATED_LABEL + 1)

/* Returns the node at which @entry's stack ends. @labels is scratch space. */
static uint32_t add_stack(struct stack_tree *tree, const struct diff *diff, enum diff_side side,
			  const struct tally_entry *entry, GArray *labels)
{
	size_t count;
	const uint32_t *functions = diff_stack(diff, side, entry->stack, &count);
	uint32_t *frames = (uint32_t *)g_array_set_size(labels, count)->data;
	struct call_path path = call_path_of(entry, frames, count);
	uint32_t node = ROOT_NODE;

	for (size_t i = 0; i < count; i++)
		frames[i] = FIRST_FUNCTION_LABEL + functions[i];
	for (size_t level = 0; level < path.depth; level++)
		node = stack_tree_descend(tree, node, call_path_at(path, level) ?: TRUNCATED_LABEL);
	return node;
}

/* The tree has no nodes for processes. If a program was renamed, they would keep all its stacks apart. */
static void append_cells(GString *cells, struct stack_tree *tree, const struct diff *diff,
			 enum diff_side side)
{
	g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	size_t count;
	const struct tally_entry *entries = tally_entries(diff->sides[side].tally, &count);

	g_string_append(cells, side == DIFF_OLD ? "[" : ",[");
	for (const struct tally_entry *entry = entries; entry < entries + count; entry++) {
		uint32_t node = add_stack(tree, diff, side, entry, labels);

		document_add_numbers(cells, (uint64_t[]){ node, entry->cost.ticks, entry->cost.weight }, 3);
	}
	g_string_append_c(cells, ']');
}

static json_t *row_data(const struct diff_row *row, uint32_t label)
{
	return json_pack("{si ss s[ff] sf}", "label", label, "verdict", diff_verdict_name(row->verdict),
			 "costs", row->costs[DIFF_OLD], row->costs[DIFF_NEW], "margin", row->margin);
}

/* The graph's colours and the counts in the heading need the rows that the table leaves out, too. */
static json_t *rows_data(const struct diff *diff, const struct table_style *style)
{
	json_t *list = json_array();

	for (unsigned int i = 0, listed = 0; i < diff->ranked->len; i++) {
		const struct diff_row *row = diff->ranked->pdata[i];
		json_t *data = row_data(row, FIRST_FUNCTION_LABEL + (row - diff_row(diff, 0)));

		if (table_shows(style, listed, diff_larger_share(diff, row)))
			listed++;
		else
			json_object_set_new(data, "unlisted", json_true());
		json_array_append_new(list, data);
	}
	return list;
}

static json_t *side_data(const struct diff_whole *side)
{
	const struct event_tally *event = side->input.events->each;

	return json_pack("{sf ss sb}", "scale", side->scale, "noun", event_noun(event), "isTime",
			 event->is_time);
}

void diff_page(GString *out, const struct diff *diff, const struct table_style *rows,
	       const struct page_style *style)
{
	g_autoptr(StackTree) tree = stack_tree_create(NULL, diff->options.naming);
	g_autoptr(GArray) facts =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct label_facts)), FIRST_FUNCTION_LABEL);
	g_autoptr(GString) comparisons = g_string_new(",\"comparisons\":[{\"rows\":");
	g_autofree char *heading = diff_heading(diff), *subject = diff_title(diff);
	g_autofree char *title = g_strconcat(subject, ": ", style->inputs, NULL);
	g_autoptr(json_t) changes = rows_data(diff, rows);
	json_t *hints = escaped_list_json(diff->caveats);

	for (uint32_t number = 0; number < diff->rows->len; number++) {
		struct matched function = diff_row(diff, number)->function;

		stack_tree_add_label(tree,
				     (struct frame_label){ function.name, function.place ?: function.library,
							   frame_kind_of_code(function.kind) });
		g_array_append_vals(facts,
				    &(struct label_facts){ .path = function.path, .line = function.line }, 1);
	}
	text_append_json(comparisons, changes, JSON_COMPACT);
	g_string_append(comparisons, ",\"cells\":[");
	for (int side = 0; side < DIFF_SIDES; side++)
		append_cells(comparisons, tree, diff, side);
	if (style->warning)
		json_array_insert_new(hints, 0, json_string(style->warning));

	g_autoptr(json_t) fields = json_pack(
		"{ss so so ss sb s[oo] so ss}", "kind", "diff", "heading", text_json(heading), "hints", hints,
		"basis", diff_basis_names[diff->options.basis], "withCallees", diff->options.with_callees,
		"sides", side_data(&diff->sides[DIFF_OLD]), side_data(&diff->sides[DIFF_NEW]), "all",
		row_data(&diff->all, 0), "inLanguage", "none");
	g_autoptr(GString) data = document_begin(fields, tree, facts);

	g_string_append(data, g_string_append(comparisons, "]}]")->str);
	document_finish(out, data, style->title ?: title);
}
