#include "read/render/table.h"
#include "unit/support/scene.h"

struct fruit {
	const char *name;
	uint64_t count;
	const char *remark;
};

static const struct fruit fruits[] = { { "fig", 3, "ripe" },
				       { "=\"計\"\n", 1, "" },
				       { "pomegranate", 0, "-" } };

/* The source is the column of names. */
static void describe(struct table_line *line, const void *source, const void *row)
{
	const struct fruit *fruit = row;

	table_put(line, &(struct table_column){ .key = "count", .title = "n", .width = 2 },
		  fruit->count ? COUNT_CELL(fruit->count) : NO_CELL);
	line->event = "a,b";
	table_put(line, &(struct table_column){ .key = "share", .title = "%", .gap = 1, .width = 5 },
		  PERCENT_CELL(fruit->count, 9));
	line->event = NULL;
	table_put(line, source, TEXT_CELL(fruit->name));
	table_put(line, &(struct table_column){ .key = "remark", .alignment = ALIGN_LEFT, .gap = 1 },
		  TEXT_CELL(fruit->remark));
}

static void assert_table(enum table_format format, size_t count, struct table_column names,
			 const char *expected)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autoptr(GString) out = g_string_new(NULL);
	struct table_model table = {
		.source = &names, .rows = rows, .any_row = fruits, .text = describe, .data = describe
	};

	names.key = names.title = "name";
	names.alignment = ALIGN_LEFT;
	names.gap = 1;
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(rows, (void *)&fruits[i]);
	if (format == TABLE_TEXT)
		table_text(out, &table);
	else if (format == TABLE_CSV)
		table_csv(out, &table);
	else
		table_json(out, &table, json_pack("{si}", "all", 9));
	assert_string_equal(out->str, expected);
}

static void text_is_escaped_and_aligned_with_no_padding_at_the_end(G_GNUC_UNUSED void **state)
{
	assert_table(TABLE_TEXT, 3, (struct table_column){ .grows_to = 20 },
		     " n     % name\n"
		     " 3 33.3% fig         ripe\n"
		     " 1 11.1% =\"計\"\\x0a\n"
		     "    0.0% pomegranate -\n");
}

static void a_wide_cell_is_shortened_or_pushes_only_its_own_row(G_GNUC_UNUSED void **state)
{
	assert_table(TABLE_TEXT, 3, (struct table_column){ .grows_to = 20, .longest = 9 },
		     " n     % name\n"
		     " 3 33.3% fig       ripe\n"
		     " 1 11.1% =\"計\"\\x0a\n"
		     "    0.0% p...anate -\n");
	assert_table(TABLE_TEXT, 3, (struct table_column){ .grows_to = 5 },
		     " n     % name\n"
		     " 3 33.3% fig   ripe\n"
		     " 1 11.1% =\"計\"\\x0a\n"
		     "    0.0% pomegranate -\n");
	assert_table(TABLE_TEXT, 3, (struct table_column){ .grows_to = 5, .ignores_wider = true, .spare = 1 },
		     " n     % name\n"
		     " 3 33.3% fig  ripe\n"
		     " 1 11.1% =\"計\"\\x0a\n"
		     "    0.0% pomegranate  -\n");
}

static void csv_is_safe_for_a_spreadsheet(G_GNUC_UNUSED void **state)
{
	assert_table(TABLE_CSV, 3, (struct table_column){ .longest = 5 },
		     "count,\"a,b.share\",name,remark\n"
		     "3,33.33,\"fig\",\"ripe\"\n"
		     "1,11.11,\"'=\"\"計\"\"\\x0a\",\"\"\n"
		     ",0.0,\"pomegranate\",\"'-\"\n");
}

static void json_nests_the_cells_of_an_event(G_GNUC_UNUSED void **state)
{
	assert_table(TABLE_JSON, 1, (struct table_column){ 0 },
		     "{\"all\": 9, \"rows\": [\n"
		     "  {\"count\": 3, \"events\": {\"a,b\": {\"share\": 33.33}}, \"name\": \"fig\", "
		     "\"remark\": \"ripe\"}\n]}\n");
}

static void a_table_without_rows_keeps_its_titles_and_keys(G_GNUC_UNUSED void **state)
{
	assert_table(TABLE_TEXT, 0, (struct table_column){ 0 }, " n     % name\n");
	assert_table(TABLE_CSV, 0, (struct table_column){ 0 }, "count,\"a,b.share\",name,remark\n");
	assert_table(TABLE_JSON, 0, (struct table_column){ 0 }, "{\"all\": 9, \"rows\": [\n]}\n");
}

static void text_outside_a_table_is_escaped_too(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) out = g_string_new(NULL);

	table_caption(out, &(struct table_style){ .colour = true }, "Of %s:", "\033[2J");
	table_fact(out, 5, "host", "%s", "a\nb");
	append_escaped(out, "(%s)", "\xff\t");
	assert_string_equal(out->str,
			    COLOUR_BOLD "Of \\x1b[2J:" COLOUR_PLAIN "\n  host  a\\x0ab\n(\ufffd\\x09)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_escaped_and_aligned_with_no_padding_at_the_end),
		cmocka_unit_test(a_wide_cell_is_shortened_or_pushes_only_its_own_row),
		cmocka_unit_test(csv_is_safe_for_a_spreadsheet),
		cmocka_unit_test(json_nests_the_cells_of_an_event),
		cmocka_unit_test(a_table_without_rows_keeps_its_titles_and_keys),
		cmocka_unit_test(text_outside_a_table_is_escaped_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
