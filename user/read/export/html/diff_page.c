#include "read/export/html/diff_page.h"

#include "base/hash.h"
#include "base/text.h"
#include "read/export/html/document.h"

/* One tree holds the stacks of both comparisons: that of all frames, and that of a language's alone. */
struct drawing {
	struct stack_tree *tree;
	GArray *facts;      /* of struct label_facts, by label */
	GHashTable *labels; /* by all that tells a function from others */
};

/* A function has the same label in both comparisons, so that a zoom outlasts the switch between them. */
static uint32_t label_of(struct drawing *drawing, struct matched function, GHashTable *taken)
{
	const char *place = function.place ?: function.library;
	char *key = g_strdup_printf("%s\n%s\n%u", function.name, place, function.line);
	uint32_t label = GPOINTER_TO_UINT(g_hash_table_lookup(drawing->labels, key));

	if (!label || g_hash_table_contains(taken, GUINT_TO_POINTER(label))) {
		label = stack_tree_add_label(
			drawing->tree,
			(struct frame_label){ function.name, place, frame_kind_of_code(function.kind) });
		g_array_append_vals(drawing->facts,
				    &(struct label_facts){ function.class, function.path, function.line }, 1);
	}
	g_hash_table_replace(drawing->labels, key, GUINT_TO_POINTER(label));
	g_hash_table_add(taken, GUINT_TO_POINTER(label));
	return label;
}

/* Returns the label of each of @diff's functions, to be freed. */
static uint32_t *add_labels(struct drawing *drawing, const struct diff *diff)
{
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	uint32_t *labels = g_new(uint32_t, diff->rows->len);

	for (uint32_t number = 0; number < diff->rows->len; number++)
		labels[number] = label_of(drawing, diff_row(diff, number)->function, taken);
	return labels;
}

/* The tree has no nodes for processes. If a program was renamed, they would keep all its stacks apart. */
static void append_cells(GString *cells, struct stack_tree *tree, const struct diff *diff,
			 enum diff_side side, const uint32_t *labels)
{
	g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	size_t count, depth;

	g_string_append(cells, side == DIFF_OLD ? "[" : ",[");
	for (const struct tally_entry *entry = tally_entries(diff->sides[side].tally, &count); count--;
	     entry++) {
		const uint32_t *functions = diff_stack(diff, side, entry->stack, &depth);
		uint32_t *frames = (uint32_t *)g_array_set_size(scratch, depth)->data;
		struct call_path path = call_path_of(entry, frames, depth);
		uint32_t node = ROOT_NODE;

		for (size_t i = 0; i < depth; i++)
			frames[i] = labels[functions[i]];
		for (size_t level = 0; level < path.depth; level++)
			node = stack_tree_descend(tree, node, call_path_at(path, level) ?: TRUNCATED_LABEL);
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
static json_t *rows_data(const struct diff *diff, const struct table_style *style, const uint32_t *labels)
{
	json_t *list = json_array();

	for (unsigned int i = 0, listed = 0; i < diff->ranked->len; i++) {
		const struct diff_row *row = diff->ranked->pdata[i];
		json_t *data = row_data(row, labels[row - diff_row(diff, 0)]);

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

static void append_comparison(GString *list, struct drawing *drawing, const struct diff *diff,
			      const struct table_style *style)
{
	g_autofree uint32_t *labels = add_labels(drawing, diff);
	g_autoptr(json_t) rows = rows_data(diff, style, labels);

	text_append_json(g_string_append(list, list->len ? ",{\"rows\":" : "{\"rows\":"), rows, JSON_COMPACT);
	g_string_append(list, ",\"cells\":[");
	for (int side = 0; side < DIFF_SIDES; side++)
		append_cells(list, drawing->tree, diff, side, labels);
	g_string_append(list, "]}");
}

static json_t *fields_data(const struct diff *diff, bool has_languages, const char *warning)
{
	g_autofree char *heading = diff_heading(diff);
	json_t *hints = escaped_list_json(diff->caveats);
	double in_language = 0;

	for (int side = 0; side < DIFF_SIDES && has_languages; side++)
		in_language +=
			language_percent(diff->sides[side].profile, diff->sides[side].tally) / DIFF_SIDES;
	if (warning)
		json_array_insert_new(hints, 0, json_string(warning));
	return json_pack("{ss so so ss sb s[oo] so ss}", "kind", "diff", "heading", text_json(heading),
			 "hints", hints, "basis", diff_basis_names[diff->options.basis], "withCallees",
			 diff->options.with_callees, "sides", side_data(&diff->sides[DIFF_OLD]),
			 side_data(&diff->sides[DIFF_NEW]), "all", row_data(&diff->all, 0), "inLanguage",
			 in_language_name(has_languages, in_language, 100));
}

void diff_page(GString *out, const struct diff *diff, const struct table_style *rows,
	       const struct page_style *style)
{
	g_autoptr(Diff) of_languages = diff_create_of_languages(diff, false);
	g_autoptr(StackTree) tree = stack_tree_create(NULL, diff->options.naming);
	g_autoptr(GArray) facts =
		g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct label_facts)), tree->labels->len);
	g_autoptr(GHashTable) labels = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	struct drawing drawing = { tree, facts, labels };
	g_autoptr(GString) comparisons = g_string_new(NULL);
	g_autofree char *subject = diff_title(diff);
	g_autofree char *title = g_strconcat(subject, ": ", style->inputs, NULL);

	append_comparison(comparisons, &drawing, diff, rows);
	if (of_languages)
		append_comparison(comparisons, &drawing, of_languages, rows);

	g_autoptr(json_t) fields = fields_data(diff, of_languages, style->warning);
	g_autoptr(GString) data = document_begin(fields, tree, facts);

	g_string_append(g_string_append(g_string_append(data, ",\"comparisons\":["), comparisons->str), "]");
	document_finish(out, data, style->title ?: title);
}
