#include <inttypes.h>

#include "base/function_name.h"
#include "read/analysis/summary.h"
#include "read/render/columns.h"
#include "read/render/listing.h"

#define HOTTEST_LINES 5
/*
 * Instructions without ticks are folded, except for these few around each that has ticks. A tick tends to
 * land just after the slow instruction, so more are kept before it.
 */
#define CONTEXT_BEFORE 6
#define CONTEXT_AFTER 3
#define SHORTEST_FOLD 8
#define MAX_SOURCE_WIDTH 120
#define MAX_INLINED_WIDTH 48
#define HOT_PERCENT 5
#define WARM_PERCENT 0.5

struct listing {
	GString *out;
	const struct annotation *annotation;
	struct listing_style style;
};

static void paint(const struct listing *listing, const char *code)
{
	if (listing->style.colour)
		g_string_append(listing->out, code);
}

/* Shares are of the function. All is blank if @costs is NULL. */
static void append_costs(const struct listing *listing, const struct cost *costs)
{
	struct table_line line = table_text_line(listing->out);

	put_self_costs(&line, listing->annotation->code->events, costs, listing->annotation->function->self);
	table_put_raw(&line, "");
}

static void append_column_names(const struct listing *listing, const char *rest)
{
	struct table_line line = table_title_line(g_string_append_c(listing->out, '\n'));

	paint(listing, COLOUR_BOLD);
	put_self_costs(&line, listing->annotation->code->events, NULL, listing->annotation->function->self);
	table_put_raw(&line, rest);
	paint(listing, COLOUR_PLAIN);
	g_string_append_c(listing->out, '\n');
}

void listing_header(GString *out, const struct annotation *annotation, bool colour)
{
	const struct hot_function *function = annotation->function;
	const struct hot_code *code = annotation->code;

	append_escaped(g_string_append(out, colour ? COLOUR_BOLD : ""), "%s", function->name);
	append_escaped(g_string_append(out, colour ? COLOUR_PLAIN : ""), " in %s", function->place);
	for (size_t i = 0; i < code->events->count; i++)
		append_escaped(out, "%c %" PRIu64 " %s%s, %.1f%% of %s", i ? ';' : ':',
			       function->self[i].ticks, event_noun(&code->events->each[i]),
			       plural(function->self[i].ticks),
			       percent(function->self[i].weight, code->totals[i].weight),
			       code->events->each[i].name);
	for (size_t i = 0; i < annotation->notes->len; i++)
		append_escaped(g_string_append(out, "\n  "), "%s", (const char *)annotation->notes->pdata[i]);
	g_string_append_c(out, '\n');
}

static void append_line(const struct listing *listing, const struct annotated_line *line)
{
	bool is_full = listing->annotation->code->full_names;
	const char *slash = is_full ? NULL : strrchr(line->file, '/');

	append_escaped(listing->out, "%s:%u", slash ? slash + 1 : line->file, line->number);
	if (line->inlined) {
		g_autofree char *name =
			function_name_shorten(line->inlined, is_full ? SIZE_MAX : MAX_INLINED_WIDTH);

		g_string_append_printf(listing->out, " (%s)", name);
	}
	if (line->text && *line->text) {
		g_autofree char *source = text_shorten(line->text + strspn(line->text, " "),
						       is_full ? SIZE_MAX : MAX_SOURCE_WIDTH);

		g_string_append_printf(listing->out, "  %s", source);
	}
}

static bool has_ticks(const struct events *events, const struct cost *costs)
{
	for (size_t i = 0; i < events->count; i++)
		if (costs[i].ticks)
			return true;
	return false;
}

static void append_hottest_lines(const struct listing *listing)
{
	const GPtrArray *lines = listing->annotation->lines;

	for (size_t i = 0; i < MIN(lines->len, HOTTEST_LINES); i++) {
		const struct annotated_line *line = lines->pdata[i];

		if (!has_ticks(listing->annotation->code->events, line->self))
			break;
		if (!i)
			append_column_names(listing, "hottest lines");
		append_costs(listing, line->self);
		append_line(listing, line);
		g_string_append_c(listing->out, '\n');
	}
}

static void append_instruction(const struct listing *listing, const struct annotated_instruction *instruction,
			       int offset_width)
{
	g_autofree char *offset = g_strdup_printf("+0x%" PRIx64, instruction->offset);
	double share = percent(instruction->self->weight, listing->annotation->function->self->weight);

	paint(listing, share >= HOT_PERCENT ? COLOUR_RED : share >= WARM_PERCENT ? COLOUR_GREEN : "");
	append_costs(listing, instruction->self);
	append_escaped(listing->out, "%c %*s%s%s", instruction->is_jump_target ? '>' : ' ', offset_width,
		       offset, *instruction->text ? "  " : "", instruction->text);
	paint(listing, share >= WARM_PERCENT ? COLOUR_PLAIN : "");
	g_string_append_c(listing->out, '\n');
}

/* How many instructions from @from on are left out. @from is the first, or follows one that is shown. */
static size_t fold_length(const struct annotated_body *body, size_t from)
{
	size_t count = body->instructions->len, end = from;

	for (size_t back = 1; back <= MIN(from, CONTEXT_AFTER); back++)
		if (body_instruction(body, from - back)->has_ticks)
			return 0;
	while (end < count && !body_instruction(body, end)->has_ticks)
		end++;

	size_t context = end < count ? CONTEXT_BEFORE : 0;

	return end - from >= context + SHORTEST_FOLD ? end - from - context : 0;
}

static void append_body_title(const struct listing *listing, size_t number)
{
	const struct annotation *annotation = listing->annotation;
	const struct annotated_body *body = annotation->bodies->pdata[number];
	g_autoptr(GString) title = g_string_new(NULL);

	if (annotation->bodies->len > 1)
		g_string_printf(title, "%s %zu of %u, %" PRIu64 " tick%s: ",
				body->is_of_lines ? "part" : "compilation", number + 1,
				annotation->bodies->len, body->self->ticks, plural(body->self->ticks));
	if (body->bytes)
		g_string_append_printf(title, "%s %s code, %" PRIu64 " byte%s",
				       code_kind_name(annotation->function->kind), annotation->machine,
				       body->bytes, plural(body->bytes));
	else
		g_string_append(title, body->is_of_lines ? "source" : "offset");
	if (body->tier)
		g_string_append_printf(title, " (%s)", tier_name(body->tier));
	append_column_names(listing, title->str);
}

static void append_body(const struct listing *listing, const struct annotated_body *body)
{
	size_t count = body->instructions->len;
	int offset_width = snprintf(NULL, 0, "+0x%" PRIx64, body_instruction(body, count - 1)->offset);
	const struct annotated_line *line = NULL;

	for (size_t at = 0; at < count;) {
		const struct annotated_instruction *instruction = body_instruction(body, at);
		size_t folded = listing->style.unfold ? 0 : fold_length(body, at);

		if (folded) {
			append_costs(listing, NULL);
			g_string_append_printf(listing->out, "  ... %zu instructions without ticks\n",
					       folded);
			at += folded;
			line = NULL;
			continue;
		}
		/* An instruction whose line is unknown must not seem to belong to the one above. */
		if (instruction->line != line) {
			append_costs(listing, NULL);
			paint(listing, COLOUR_CYAN);
			if (instruction->line)
				append_line(listing, instruction->line);
			else
				g_string_append(listing->out, "(no line)");
			paint(listing, COLOUR_PLAIN);
			g_string_append_c(listing->out, '\n');
		}
		line = instruction->line;
		append_instruction(listing, instruction, offset_width);
		at++;
	}
}

/* *@last is the line that was shown before it, or NULL. */
static void append_source_row(const struct listing *listing, const struct annotated_line *line,
			      const struct cost *costs, const struct annotated_line **last)
{
	if (!line || !line->text) {
		append_costs(listing, costs);
		if (line)
			append_line(listing, line);
		g_string_append(listing->out, line ? "\n" : "(no line)\n");
		return;
	}

	g_autofree char *source =
		text_shorten(line->text, listing->annotation->code->full_names ? SIZE_MAX : MAX_SOURCE_WIDTH);
	bool is_new_file = !*last || !g_str_equal((*last)->file, line->file);

	if (is_new_file || (*last)->number + 1 < line->number) {
		append_costs(listing, NULL);
		append_escaped(listing->out, "%s", is_new_file ? line->file : "  ...");
		g_string_append_c(listing->out, '\n');
	}
	append_costs(listing, costs);
	g_string_append_printf(listing->out, "%5u%s%s\n", line->number, *source ? "  " : "", source);
	*last = line;
}

static bool is_near(const struct annotated_line *a, const struct annotated_line *b)
{
	return a && b && g_str_equal(a->file, b->file) &&
	       MAX(a->number, b->number) - MIN(a->number, b->number) <= CONTEXT_LINES;
}

/* The lines with ticks in the order of their files, among those around them. */
static void append_source(const struct listing *listing, const struct annotated_body *body)
{
	const GPtrArray *context = listing->annotation->context;
	const struct annotated_line *last = NULL, *before = NULL;

	for (size_t at = 0, near = 0; at <= body->instructions->len; at++) {
		const struct annotated_instruction *row =
			at < body->instructions->len ? body_instruction(body, at) : NULL;
		const struct annotated_line *line = row ? row->line : NULL;

		for (; near < context->len && annotated_lines_compare(context->pdata[near], line) < 0; near++)
			if (annotated_lines_compare(context->pdata[near], last) &&
			    (is_near(context->pdata[near], before) || is_near(context->pdata[near], line)))
				append_source_row(listing, context->pdata[near], NULL, &last);
		if (row)
			append_source_row(listing, line, row->self, &last);
		before = line;
	}
}

void listing_text(GString *out, const struct annotation *annotation, struct listing_style style)
{
	struct listing listing = { out, annotation, style };

	listing_header(out, annotation, style.colour);
	append_hottest_lines(&listing);
	for (size_t i = 0; i < annotation->bodies->len; i++) {
		const struct annotated_body *body = annotation->bodies->pdata[i];

		append_body_title(&listing, i);
		(body->is_of_lines ? append_source : append_body)(&listing, body);
	}
}
