/* What `annotate` shows of a function whose time is mostly in what it calls. */
#include <inttypes.h>

#include "base/function_name.h"
#include "read/render/columns.h"
#include "read/render/listing.h"

#define MOST_LINES 20
/* Under one line. The row for unknown lines may hold all the callees, so it shows up to MOST_LINES. */
#define MOST_CALLEES 3
#define SOURCE_WIDTH 80

static void append_cost(GString *out, struct cost cost, struct cost whole)
{
	struct table_line line = table_text_line(out);

	put_cost(&line, "total", 0, &cost, whole);
}

static void append_callees(GString *out, const struct call_site *site, struct cost whole,
			   const struct table_style *style)
{
	size_t most = site->file ? MOST_CALLEES : MOST_LINES;
	struct cost rest = { 0 };

	for (size_t i = 0; i < site->callees->len; i++) {
		const struct callee_cost *callee = &g_array_index(site->callees, struct callee_cost, i);
		g_autofree char *name = function_name_shorten(
			callee->symbol.name, style->naming.full_names ? SIZE_MAX : MAX_NAME_WIDTH);

		if (i >= most) {
			cost_add(&rest, callee->total);
			continue;
		}
		append_cost(out, callee->total, whole);
		append_escaped(out, "    > %s  in %s", name, callee->symbol.place);
		g_string_append_c(out, '\n');
	}
	if (site->callees->len > most) {
		append_cost(out, rest, whole);
		g_string_append_printf(out, "    > (%zu more)\n", site->callees->len - most);
	}
}

static void append_site(GString *out, const struct call_site *site, struct cost whole,
			const struct table_style *style)
{
	const char *slash = site->file && !style->naming.full_names ? strrchr(site->file, '/') : NULL;
	g_autofree char *source = text_shorten(site->text ? site->text + strspn(site->text, " ") : "",
					       style->naming.full_names ? SIZE_MAX : SOURCE_WIDTH);

	append_cost(out, site->total, whole);
	if (site->file)
		append_escaped(out, "  %s:%u%s%s", slash ? slash + 1 : site->file, site->number,
			       *source ? "  " : "", source);
	else
		g_string_append(out, "  (no line)");
	g_string_append_c(out, '\n');
	append_callees(out, site, whole, style);
}

void call_sites_text(GString *out, const struct call_sites *sites, const struct calling_function *function,
		     const struct table_style *style)
{
	const struct event_tally *event = sites->events->each;
	struct table_line titles = table_title_line(out);
	struct cost rest = { 0 };

	append_escaped(g_string_append(out, style->colour ? COLOUR_BOLD : ""), "%s", function->symbol.name);
	append_escaped(g_string_append(out, style->colour ? COLOUR_PLAIN : ""),
		       " in %s, with its calls: %" PRIu64 " %s%s, %.1f%% of %s; %" PRIu64 " in its own code",
		       function->symbol.place, function->total.ticks, event_noun(event),
		       plural(function->total.ticks),
		       percent(function->total.weight, tally_cost(event->tally).weight), event->name,
		       function->self.ticks);
	if (function->note)
		append_escaped(g_string_append(out, "\n  "), "%s", function->note);
	g_string_append(g_string_append(out, "\n\n"), style->colour ? COLOUR_BOLD : "");
	put_cost(&titles, "total", 0, NULL, function->total);
	g_string_append_printf(out, "  lines, and what each calls%s\n", style->colour ? COLOUR_PLAIN : "");
	for (size_t i = 0; i < function->sites->len; i++) {
		const struct call_site *site = function->sites->pdata[i];

		if (i < MOST_LINES)
			append_site(out, site, function->total, style);
		else
			cost_add(&rest, site->total);
	}
	if (function->sites->len > MOST_LINES) {
		append_cost(out, rest, function->total);
		g_string_append_printf(out, "  (%u more)\n", function->sites->len - MOST_LINES);
	}
}

static json_t *symbol_json(struct symbol symbol, struct cost total)
{
	return json_pack("{so so so}", "name", text_json(symbol.name), "library",
			 text_json(symbol.library_name), "total", count_json(total.ticks));
}

static json_t *site_json(const struct call_site *site)
{
	json_t *callees = json_array();

	for (size_t i = 0; i < site->callees->len; i++) {
		const struct callee_cost *callee = &g_array_index(site->callees, struct callee_cost, i);

		json_array_append_new(callees, symbol_json(callee->symbol, callee->total));
	}
	return json_pack("{so so so so so so}", "file", text_json(site->file ?: ""), "line",
			 count_json(site->number), "source", site->text ? text_json(site->text) : json_null(),
			 "self", count_json(site->self.ticks), "total", count_json(site->total.ticks),
			 "callees", callees);
}

void call_sites_json(GString *out, const struct calling_function *function)
{
	g_autoptr(json_t) object = symbol_json(function->symbol, function->total);
	json_t *lines = json_array();

	for (size_t i = 0; i < function->sites->len; i++)
		json_array_append_new(lines, site_json(function->sites->pdata[i]));
	json_object_set_new(object, "self", count_json(function->self.ticks));
	json_object_set_new(object, "lines", lines);
	text_append_json(out, object, 0);
}
