/* A diff as text, JSON or CSV. */
#include "read/analysis/diff/diff.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "read/analysis/diff/gate.h"
#include "read/render/input_view.h"
#include "read/render/text_report.h"

static const char *const side_keys[DIFF_SIDES] = { "old", "new" };

const char *diff_verdict_name(enum diff_verdict verdict)
{
	static const char *const names[] = { "noise", "in step", "less", "more" };

	return names[verdict];
}

static double per_second(const struct diff *diff, const struct diff_row *row, enum diff_side side)
{
	return diff->sides[side].seconds ? diff_weight(diff, row, side) / diff->sides[side].seconds : 0;
}

static bool has_time(const struct diff *diff)
{
	return diff->sides[DIFF_OLD].seconds && diff->sides[DIFF_NEW].seconds;
}

/* A pair of columns: its unit if @weights is NULL. Times are in milliseconds. */
static void append_pair(GString *out, const struct diff *diff, const char *per, const double *weights)
{
	bool is_time = diff_event(diff, DIFF_NEW)->is_time;

	for (int side = 0; side < DIFF_SIDES; side++) {
		g_autofree char *cell = NULL;

		if (!weights)
			cell = g_strdup_printf("%s%s/%s", side_keys[side], is_time ? " ms" : "", per);
		else if (is_time || weights[side] < 1e6)
			cell = g_strdup_printf("%.1f", weights[side] / (is_time ? NS_PER_MS : 1));
		else
			cell = g_strdup(
				event_amount(diff_event(diff, side), fmin(weights[side], INT64_MAX)).text);
		g_string_append_printf(out, " %10s", cell);
	}
}

/* The columns' names if @row is NULL. */
static void append_costs(GString *out, const struct diff *diff, const struct diff_row *row)
{
	if (diff->options.basis == BASIS_RUN)
		append_pair(out, diff, "run", row ? row->costs : NULL);
	if (has_time(diff))
		append_pair(
			out, diff, "s",
			row ? (double[]){ per_second(diff, row, DIFF_OLD), per_second(diff, row, DIFF_NEW) }
			    : NULL);
	for (int side = 0; side < DIFF_SIDES; side++) {
		if (row)
			g_string_append_printf(out, " %6.1f%%", diff_share(diff, row, side));
		else
			g_string_append_printf(out, " %5s %%", side_keys[side]);
	}
}

static void append_change(GString *out, const struct diff_row *row)
{
	/* A fall that rounds to nothing would be printed as -0.0%. */
	double growth = fabs(diff_growth(row)) < 0.05 ? 0 : diff_growth(row);

	g_string_append_printf(out, "  %-7s", diff_verdict_name(row->verdict));
	if (!row->costs[DIFF_OLD] || !row->costs[DIFF_NEW])
		g_string_append_printf(out, " %8s %7s", row->costs[DIFF_NEW] ? "new" : "gone", "");
	else
		g_string_append_printf(out, growth < 9999 ? " %+7.1f%% %6.0f%%" : " %+7.0f%% %6.0f%%", growth,
				       ceil(percent(row->margin, row->costs[DIFF_OLD])));
}

static char *label_of(const struct diff_row *row, const struct table_style *style)
{
	g_autofree char *escaped = text_escaped(row->function.name);

	return text_shorten(escaped, style->naming.full_names ? SIZE_MAX : MAX_NAME_WIDTH);
}

static void append_names(GString *out, const char *label, size_t width, const char *library)
{
	g_autofree char *escaped = text_escaped(library);

	g_string_append(out, "  ");
	text_append_padded(out, label, *escaped ? width : 0);
	g_string_append_printf(out, "%s%s\n", *escaped ? "  " : "", escaped);
}

static void append_row(GString *out, const struct diff *diff, const struct diff_row *row, size_t width,
		       const struct table_style *style)
{
	g_autofree char *label = label_of(row, style);
	bool coloured = style->colour && diff_is_real(row);

	if (coloured)
		g_string_append(out, row->verdict == VERDICT_MORE ? "\033[31m" : "\033[32m");
	append_change(out, row);
	g_string_append(out, coloured ? "\033[0m" : "");
	append_costs(out, diff, row);
	append_names(out, label, width, row->function.library);
}

void diff_heading(GString *out, const struct diff *diff)
{
	for (int side = 0; side < DIFF_SIDES; side++) {
		struct events first = events_first(diff->sides[side].input.events);

		g_string_append(out, side == DIFF_OLD ? "Old: " : "New: ");
		screen_heading(out, &first);
		g_string_truncate(out, out->len - (side == DIFF_OLD));
	}
}

char *diff_title(const struct diff *diff)
{
	static const char *const bases[][2] = { { "", " a second" }, { "", " a run" }, { "share of ", "" } };
	const struct event_tally *event = diff_event(diff, DIFF_NEW);
	g_autofree char *name = text_escaped(event->is_clock ? "CPU time" : event->name);

	return g_strconcat("Change in ", bases[diff->options.basis][0], name, bases[diff->options.basis][1],
			   diff->options.with_callees ? ", with callees" : "", NULL);
}

static void append_headings(GString *out, const struct diff *diff, const struct table_style *style)
{
	g_autofree char *title = diff_title(diff);
	g_autofree char *line = g_strconcat(title, ":", NULL);

	diff_heading(out, diff);
	append_title(out, line, style);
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
	if (diff_is_real(&diff->all))
		g_string_append_printf(out, "The whole costs %s.\n", diff_verdict_name(diff->all.verdict));
	if (count_verdicts(diff->ranked, VERDICT_IN_STEP))
		g_string_append(out, "Those in step changed with the whole, as another machine or load would "
				     "make them.\n");
}

void diff_text(GString *out, const struct diff *diff, const struct table_style *style)
{
	g_autoptr(GPtrArray) shown = diff_shown(diff, style);
	size_t width = strlen("symbol");
	bool has_libraries = event_has(diff_event(diff, DIFF_OLD), RUN_CODE) &&
			     event_has(diff_event(diff, DIFF_NEW), RUN_CODE);

	for (unsigned int i = 0; i < shown->len; i++) {
		g_autofree char *label = label_of(shown->pdata[i], style);

		width = MAX(width, MIN(text_width(label), MAX_NAME_WIDTH));
	}
	append_headings(out, diff, style);
	g_string_append_printf(out, "  %-7s %8s %7s", "verdict", "change", "+/-");
	append_costs(out, diff, NULL);
	append_names(out, "symbol", width, has_libraries ? "library" : "");
	for (unsigned int i = 0; i < shown->len; i++)
		append_row(out, diff, shown->pdata[i], width, style);
	if (shown->len < diff->ranked->len)
		g_string_append_printf(out, "  (%u other%s)\n", diff->ranked->len - shown->len,
				       plural(diff->ranked->len - shown->len));
	if (diff->options.basis != BASIS_SHARE)
		append_row(out, diff, &diff->all, width, style);
	append_conclusion(out, diff);
}

/* Rounded to four decimals, or null if it is not known. */
static json_t *real_json(double value, bool known)
{
	return known && isfinite(value) ? json_real(round(value * 1e4) / 1e4 + 0.0) : json_null();
}

static void set_for_side(json_t *object, enum diff_side side, const char *name, json_t *value)
{
	g_autofree char *key = g_strconcat(side_keys[side], "_", name, NULL);

	json_object_set_new(object, key, value);
}

static json_t *row_fields(const struct diff *diff, const struct diff_row *row)
{
	json_t *object = json_pack(
		"{so so ss sb so so so}", "name", text_json(row->function.name), "library",
		text_json(row->function.library), "verdict", diff_verdict_name(row->verdict), "significant",
		diff_is_real(row), "change", real_json(row->costs[DIFF_NEW] - row->costs[DIFF_OLD], true),
		"change_percent", real_json(diff_growth(row), true), "margin", real_json(row->margin, true));

	for (int side = 0; side < DIFF_SIDES; side++) {
		set_for_side(object, side, "cost", real_json(row->costs[side], true));
		set_for_side(object, side, "per_second",
			     real_json(per_second(diff, row, side), diff->sides[side].seconds > 0));
		set_for_side(object, side, "percent", real_json(diff_share(diff, row, side), true));
		set_for_side(object, side, "self", count_json(row->shares[side].self));
		set_for_side(object, side, "total", count_json(row->shares[side].total));
	}
	return object;
}

static json_t *side_fields(const struct diff *diff, enum diff_side at)
{
	const struct diff_whole *side = &diff->sides[at];
	json_t *fields =
		json_pack("{so so so so so so}", "event", text_json(diff_event(diff, at)->name), "unit",
			  text_json(diff_event(diff, at)->unit), "runs", count_json(side->runs), "seconds",
			  real_json(side->seconds, side->seconds > 0), "total_ticks",
			  count_json(tally_cost(side->tally).ticks), "total_weight",
			  count_json(tally_cost(side->tally).weight));

	input_add_json(fields, side->profile);
	return fields;
}

static json_t *rows_json(const struct diff *diff, const GPtrArray *rows)
{
	json_t *array = json_array();

	for (unsigned int i = 0; i < rows->len; i++)
		json_array_append_new(array, row_fields(diff, rows->pdata[i]));
	return array;
}

static void add_gate(json_t *object, const struct diff *diff, const struct gate *gate)
{
	static const char *const results[] = {
		[GATE_PASSED] = "passed", [GATE_FAILED] = "failed", [GATE_UNDECIDED] = "undecided"
	};

	json_object_set_new(object, "gate", json_string(results[gate->result]));
	json_object_set_new(object, "regressions", rows_json(diff, gate->regressions));
	json_object_set_new(object, "undecided", rows_json(diff, gate->undecided));
}

/* Scripts find it in the same place as in every other reader's JSON. */
static void add_left_out_of_both(json_t *head)
{
	json_t *both = json_array();

	json_array_extend(both, json_object_get(json_object_get(head, "old"), "left_out"));
	json_array_extend(both, json_object_get(json_object_get(head, "new"), "left_out"));
	json_object_set_new(head, "left_out", both);
}

void diff_json(GString *out, const struct diff *diff, const struct table_style *style,
	       const struct gate *gate)
{
	g_autoptr(GPtrArray) shown = diff_shown(diff, style);
	json_t *caveats = json_array();
	g_autoptr(json_t) head = json_pack(
		"{ss sb so so sf so so so so}", "basis", diff_basis_names[diff->options.basis],
		"with_callees", diff->options.with_callees, "old", side_fields(diff, DIFF_OLD), "new",
		side_fields(diff, DIFF_NEW), "false_alarm_rate", diff->false_alarm_rate, "compared",
		count_json(diff->compared), "omitted_rows", count_json(diff->ranked->len - shown->len), "all",
		row_fields(diff, &diff->all), "caveats", caveats);

	for (unsigned int i = 0; i < diff->caveats->len; i++)
		json_array_append_new(caveats, text_json(diff->caveats->pdata[i]));
	add_left_out_of_both(head);
	if (gate)
		add_gate(head, diff, gate);
	text_open_json_rows(out, head);
	for (unsigned int i = 0; i < shown->len; i++)
		text_append_json_row(out, row_fields(diff, shown->pdata[i]), i);
	text_close_json_rows(out);
}

void diff_csv(GString *out, const struct diff *diff, const struct table_style *style)
{
	g_autoptr(GPtrArray) shown = diff_shown(diff, style);
	g_autoptr(json_t) header = row_fields(diff, &diff->all);

	append_csv_line(out, header, true);
	for (unsigned int i = 0; i < shown->len; i++) {
		g_autoptr(json_t) fields = row_fields(diff, shown->pdata[i]);

		append_csv_line(out, fields, false);
	}
}
