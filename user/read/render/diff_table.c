/* The table of a diff, with the conclusion under its text. */
#include <math.h>

#include "base/clock.h"
#include "read/query/java_methods.h"
#include "read/render/columns.h"
#include "read/render/heading.h"
#include "read/render/views.h"

static const char *const side_keys[DIFF_SIDES] = { "old", "new" };

static double per_second(const struct diff *diff, const struct diff_row *row, enum diff_side side)
{
	return diff_weight(diff, row, side) / diff->sides[side].seconds;
}

static void put_change(struct table_line *line, const struct diff_row *row)
{
	static const struct table_column verdict = {
		.title = "verdict", .alignment = ALIGN_LEFT, .gap = 2, .width = 7
	};
	static const struct table_column change = { .title = "change", .gap = 1, .width = 8 };
	static const struct table_column margin = { .title = "+/-", .gap = 1, .width = 7 };
	/* A fall that rounds to nothing would be printed as -0.0%. */
	double growth = fabs(diff_growth(row)) < 0.05 ? 0 : diff_growth(row);

	table_put(line, &verdict, TEXT_CELL(diff_verdict_name(row->verdict)));
	if (row->costs[DIFF_OLD] && row->costs[DIFF_NEW]) {
		table_printf(line, &change, "%+.*f%%", growth < 9999, growth);
		table_printf(line, &margin, "%.0f%%", ceil(percent(row->margin, row->costs[DIFF_OLD])));
	} else {
		table_put(line, &change, TEXT_CELL(row->costs[DIFF_NEW] ? "new" : "gone"));
		table_put(line, &margin, NO_CELL);
	}
}

/* One side's @weight for each second or run, as @per says. Times are in milliseconds. */
static void put_rate(struct table_line *line, const struct diff *diff, enum diff_side side, const char *per,
		     double weight)
{
	bool is_time = diff_event(diff, DIFF_NEW)->is_time;
	g_autofree char *title = g_strconcat(side_keys[side], is_time ? " ms/" : "/", per, NULL);
	struct table_column column = { .title = title, .gap = 1, .width = 10 };

	if (is_time || weight < 1e6)
		table_printf(line, &column, "%.1f", weight / (is_time ? NS_PER_MS : 1));
	else
		table_printf(line, &column, "%s",
			     event_amount(diff_event(diff, side), fmin(weight, INT64_MAX)).text);
}

static void describe_text(struct table_line *line, const void *source, const void *item)
{
	static const struct table_column shares[DIFF_SIDES] = { { .title = "old %", .gap = 1, .width = 7 },
								{ .title = "new %", .gap = 1, .width = 7 } };
	const struct diff *diff = source;
	const struct diff_row *row = item;
	bool is_coloured = line->style->colour && diff_is_real(row);
	bool has_time = diff->sides[DIFF_OLD].seconds && diff->sides[DIFF_NEW].seconds;
	bool has_libraries = event_has(diff_event(diff, DIFF_OLD), RUN_CODE) &&
			     event_has(diff_event(diff, DIFF_NEW), RUN_CODE);
	struct table_column names = symbol_column(line->style);

	if (is_coloured)
		table_put_raw(line, row->verdict == VERDICT_MORE ? COLOUR_RED : COLOUR_GREEN);
	put_change(line, row);
	if (is_coloured)
		table_put_raw(line, COLOUR_PLAIN);
	for (int side = 0; diff->options.basis == BASIS_RUN && side < DIFF_SIDES; side++)
		put_rate(line, diff, side, "run", row->costs[side]);
	for (int side = 0; has_time && side < DIFF_SIDES; side++)
		put_rate(line, diff, side, "s", per_second(diff, row, side));
	for (int side = 0; side < DIFF_SIDES; side++)
		table_put(line, &shares[side],
			  (struct table_cell){ CELL_PERCENT, .real = diff_share(diff, row, side) });
	names.title = diff->options.naming.only_language ? "function" : names.title;
	names.width = strlen(names.title);
	table_put(line, &names, TEXT_CELL(row->function.name));
	table_put(line,
		  WORDS_COLUMN(!has_libraries                       ? NULL
			       : diff->options.naming.only_language ? "file"
								    : "library",
			       2),
		  TEXT_CELL(row->function.place ?: row->function.library));
}

static void put_side_field(struct table_line *line, enum diff_side side, const char *name,
			   struct table_cell cell)
{
	g_autofree char *key = g_strconcat(side_keys[side], "_", name, NULL);

	table_field(line, key, cell);
}

static void describe_data(struct table_line *line, const void *source, const void *item)
{
	const struct diff *diff = source;
	const struct diff_row *row = item;

	table_field(line, "name", TEXT_CELL(row->function.name));
	table_field(line, "library", TEXT_CELL(row->function.library));
	table_field(line, "verdict", TEXT_CELL(diff_verdict_name(row->verdict)));
	table_field(line, "significant", FLAG_CELL(diff_is_real(row)));
	table_field(line, "change", REAL_CELL(row->costs[DIFF_NEW] - row->costs[DIFF_OLD]));
	table_field(line, "change_percent", REAL_CELL(diff_growth(row)));
	table_field(line, "margin", REAL_CELL(row->margin));
	for (int side = 0; side < DIFF_SIDES; side++) {
		put_side_field(line, side, "cost", REAL_CELL(row->costs[side]));
		put_side_field(line, side, "per_second",
			       diff->sides[side].seconds ? REAL_CELL(per_second(diff, row, side)) : NO_CELL);
		put_side_field(line, side, "percent", REAL_CELL(diff_share(diff, row, side)));
		put_side_field(line, side, "self", COUNT_CELL(row->sums[side].self.ticks));
		put_side_field(line, side, "total", COUNT_CELL(row->sums[side].total.ticks));
	}
	table_field(line, "path", TEXT_CELL(row->function.path ?: ""));
	table_field(line, "line", row->function.path ? COUNT_CELL(row->function.line) : NO_CELL);
}

static void append_side(GString *out, const char *name, const struct events *events)
{
	const struct input_facts *input = events->each->input;
	g_autofree char *line = heading_line(events->profile, events->each);

	g_string_append(out, name);
	if (input && input->side_label)
		append_escaped(out, " (%s)", input->side_label);
	g_string_append_printf(out, ": %s", line);
}

char *diff_heading(const struct diff *diff)
{
	GString *out = g_string_new(NULL);

	append_side(out, "Old", diff->sides[DIFF_OLD].input.events);
	append_side(out, "\nNew", diff->sides[DIFF_NEW].input.events);
	return g_string_free(out, FALSE);
}

char *diff_title(const struct diff *diff)
{
	static const char *const bases[][2] = { { "", " a second" }, { "", " a run" }, { "share of ", "" } };
	const struct event_tally *event = diff_event(diff, DIFF_NEW);

	return g_strconcat("Change in ", bases[diff->options.basis][0],
			   event->is_wall    ? "wall-clock time"
			   : event->is_clock ? "CPU time"
					     : event->name,
			   bases[diff->options.basis][1], diff->options.with_callees ? ", with callees" : "",
			   NULL);
}

static size_t count_verdicts(const GPtrArray *rows, enum diff_verdict verdict)
{
	size_t count = 0;

	for (unsigned int i = 0; i < rows->len; i++)
		count += ((const struct diff_row *)rows->pdata[i])->verdict == verdict;
	return count;
}

static void append_conclusion(GString *out, const struct diff *diff)
{
	size_t more = count_verdicts(diff->ranked, VERDICT_MORE),
	       less = count_verdicts(diff->ranked, VERDICT_LESS);

	g_string_append_printf(out, "\nOf %zu function%s with enough samples, ", diff->compared,
			       plural(diff->compared));
	if (more || less)
		g_string_append_printf(out, "%zu cost%s more and %zu less.\n", more, more == 1 ? "s" : "",
				       less);
	else
		g_string_append(out, "none stands out from sampling noise.\n");
	/* The table by symbol follows, and speaks of the whole. */
	if (diff->options.naming.only_language)
		return;
	if (diff_is_real(&diff->all))
		g_string_append_printf(out, "The whole costs %s.\n", diff_verdict_name(diff->all.verdict));
	if (count_verdicts(diff->ranked, VERDICT_IN_STEP))
		g_string_append(out, "Those in step changed with the whole, as another machine or load would "
				     "make them.\n");
}

/* @subject says what the rows are, unless they are all the symbols. */
static void write_text(GString *out, struct table_model *table, const char *subject)
{
	const struct diff *diff = table->source;
	g_autofree char *title = diff_title(diff);
	unsigned int others = diff->ranked->len - table->rows->len;

	table_caption(out, table->style, "%s%s:", title, subject);
	table_text(out, table);
	if (others)
		g_string_append_printf(out, "  (%u other%s)\n", others, plural(others));
	if (diff->options.basis != BASIS_SHARE && !*subject)
		table_text_row(out, table, &diff->all);
	append_conclusion(out, diff);
}

static json_t *side_json(const struct diff *diff, enum diff_side at)
{
	const struct diff_whole *side = &diff->sides[at];
	struct table_line line = table_json_line(json_object());

	table_field(&line, "event", TEXT_CELL(diff_event(diff, at)->name));
	table_field(&line, "unit", TEXT_CELL(diff_event(diff, at)->unit));
	table_field(&line, "runs", COUNT_CELL(side->runs));
	table_field(&line, "seconds", side->seconds ? REAL_CELL(side->seconds) : NO_CELL);
	table_field(&line, "total_ticks", COUNT_CELL(tally_cost(side->tally).ticks));
	table_field(&line, "total_weight", COUNT_CELL(tally_cost(side->tally).weight));
	input_add_json(line.object, diff_event(diff, at)->input);
	return line.object;
}

static json_t *rows_json(const struct table_model *table, const GPtrArray *rows)
{
	json_t *array = json_array();

	for (unsigned int i = 0; i < rows->len; i++)
		json_array_append_new(array, table_json_row(table, rows->pdata[i]));
	return array;
}

static json_t *head_json(const struct table_model *table, const struct diff *diff, const struct gate *gate)
{
	static const char *const results[] = {
		[GATE_PASSED] = "passed", [GATE_FAILED] = "failed", [GATE_UNDECIDED] = "undecided"
	};
	json_t *old = side_json(diff, DIFF_OLD), *new = side_json(diff, DIFF_NEW), *left_out = json_array();
	json_t *head = json_pack(
		"{ss sb so so sf so so so so so}", "basis", diff_basis_names[diff->options.basis],
		"with_callees", diff->options.with_callees, "old", old, "new", new, "false_alarm_rate",
		diff->false_alarm_rate, "compared", count_json(diff->compared), "omitted_rows",
		count_json(diff->ranked->len - table->rows->len), "all", table_json_row(table, &diff->all),
		"caveats", texts_json(diff->caveats), "left_out", left_out);

	/* Scripts find these in the same place as in every other command's JSON. */
	json_array_extend(left_out, json_object_get(old, "left_out"));
	json_array_extend(left_out, json_object_get(new, "left_out"));
	if (gate) {
		json_object_set_new(head, "gate", json_string(results[gate->result]));
		json_object_set_new(head, "regressions", rows_json(table, gate->regressions));
		json_object_set_new(head, "undecided", rows_json(table, gate->undecided));
	}
	return head;
}

/* Fills @rows with those of @diff that are shown. */
static struct table_model table_of(const struct diff *diff, GPtrArray *rows, const struct table_style *style)
{
	static const struct diff_row any_row = { .verdict = VERDICT_NOISE };

	for (unsigned int i = 0; i < diff->ranked->len; i++)
		if (table_shows(style, rows->len, diff_larger_share(diff, diff->ranked->pdata[i])))
			g_ptr_array_add(rows, diff->ranked->pdata[i]);
	return (struct table_model){
		style, diff, rows, &any_row, .text = describe_text, .data = describe_data
	};
}

/* Compares the functions of languages too, if there are any. Text goes to @out, and JSON into @head. */
static void add_functions(GString *out, json_t *head, const struct diff *of_symbols,
			  const struct table_style *style)
{
	g_autoptr(Diff) diff = diff_create_of_languages(of_symbols, true);

	if (!diff)
		return;

	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	struct table_model table = table_of(diff, rows, style);
	g_autofree char *languages = languages_join(diff_languages(of_symbols));
	g_autofree char *subject = g_strdup_printf(", per %s function, %s", languages,
						   what_functions_include(diff_languages(of_symbols)));

	if (!out) {
		json_object_set_new(head, "functions",
				    json_pack("{so so so}", "compared", count_json(diff->compared),
					      "omitted_rows", count_json(diff->ranked->len - rows->len),
					      "rows", rows_json(&table, rows)));
		return;
	}
	write_text(out, &table, subject);
	g_string_append_c(out, '\n');
}

size_t diff_write(GString *out, const struct diff *diff, const struct gate *gate,
		  const struct table_style *style)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	struct table_model table = table_of(diff, rows, style);

	if (style->format == TABLE_TEXT) {
		g_autofree char *heading = diff_heading(diff);

		g_string_append_printf(out, "%s\n\n", heading);
		add_functions(out, NULL, diff, style);
		write_text(out, &table, "");
	} else if (style->format == TABLE_JSON) {
		json_t *head = head_json(&table, diff, gate);

		add_functions(NULL, head, diff, style);
		table_json(out, &table, head);
	} else {
		table_csv(out, &table);
	}
	return rows->len;
}
