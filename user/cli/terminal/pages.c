#include "cli/terminal/pages.h"

#include "base/text.h"
#include "read/analysis/annotate/code_loader.h"
#include "read/analysis/call_tree.h"
#include "read/analysis/hints.h"
#include "read/render/heading.h"
#include "read/render/listing.h"
#include "read/render/paragraph.h"
#include "read/render/views.h"
#include "read/render/wall_screen.h"

/* The counts, and the start of the library's name. */
#define COLUMNS_BESIDE_NAME 54
#define LEAST_NAME_WIDTH 24

static const char keys[] =
	"Keys:\n"
	"  s  l  p  t    ticks by symbol, library, process or thread\n"
	"  f             ticks by function of a language, with the native code that each called\n"
	"  u  C  U       ticks by systemd unit, container or user\n"
	"  W             with --wall: what each thread waits for\n"
	"  Up Down j k   move; PgUp, PgDn, Home and End go further; Left and Right scroll\n"
	"  Enter         a symbol's callers, or the symbols of any other row\n"
	"  c  d  a       a symbol's callers, callees or annotated code\n"
	"  /             show only the rows that hold some text\n"
	"  e             with several events: each in turn, then all\n"
	"  Esc           go back, or drop the filter\n"
	"  Space         pause or resume; sampling goes on\n"
	"  w             save these ticks as a recording\n"
	"  ?  h          this help\n"
	"  q             quit\n"
	"\n"
	"Counts lose an eighth at each refresh, so they stand for about the last eight.\n"
	"self is the ticks in a row's own code, and total adds those in what it calls.\n";

void subject_clear(struct subject *subject)
{
	g_free(subject->name);
	g_free(subject->library);
	g_free(subject->script);
	*subject = (struct subject){ 0 };
}

void subject_assign(struct subject *subject, const struct subject *from)
{
	subject_clear(subject);
	*subject = (struct subject){ g_strdup(from->name), g_strdup(from->library), from->pid,
				     from->start,          g_strdup(from->script),  from->tid };
}

bool subject_equal(const struct subject *a, const struct subject *b)
{
	return !g_strcmp0(a->name, b->name) && !g_strcmp0(a->library, b->library) && a->pid == b->pid &&
	       a->tid == b->tid && a->start == b->start && !g_strcmp0(a->script, b->script);
}

/* The rows [none] and [unknown] have nothing that a filter could choose them by. */
bool subject_is_scope(const struct subject *subject, enum ranking_key key)
{
	return ranking_keys[key].facts & (FACT_LIBRARY | FACT_PID) || *subject->name != '[';
}

static GPtrArray *list_of(char *name)
{
	GPtrArray *list = g_ptr_array_new();

	g_ptr_array_add(list, name);
	return list;
}

static GArray *list_of_id(uint32_t id)
{
	return g_array_append_val(g_array_new(FALSE, FALSE, sizeof(id)), id);
}

static struct filter_options filters_for(const struct subject *scope, enum ranking_key key)
{
	switch (scope->name ? key : BY_SYMBOL) {
	case BY_LIBRARY:
		return (struct filter_options){ .libraries = list_of(scope->script ?: scope->name) };
	case BY_PROCESS:
		return (struct filter_options){ .pids = list_of_id(scope->pid) };
	case BY_THREAD:
		return (struct filter_options){ .tids = list_of_id(scope->tid) };
	case BY_UNIT:
		return (struct filter_options){ .units = list_of(scope->name) };
	case BY_CONTAINER:
		return (struct filter_options){ .containers = list_of(scope->name) };
	case BY_USER:
		return (struct filter_options){ .users = list_of(scope->name) };
	default:
		return (struct filter_options){ 0 };
	}
}

static struct events *tally_in_scope(const struct snapshot *snapshot, const struct page_request *request)
{
	struct filter_options filters = filters_for(&request->scope, request->scope_key);
	/* The lines of a language's function then have the ticks of the native code that they call. */
	bool is_of_script = request->key == BY_FUNCTION && request->kind == PAGE_ANNOTATION;
	struct naming naming = { .no_native = is_of_script, .ends_in_scripts = is_of_script };
	struct events *events = snapshot_tally_named(snapshot, &filters, request->event, naming);

	filter_options_clear(&filters);
	return events;
}

static bool holds(const char *text, const char *folded_part)
{
	g_autofree char *escaped = text_escaped(text);
	g_autofree char *folded = g_utf8_casefold(escaped, -1);

	return strstr(folded, folded_part);
}

/* Percentages stay those of all the rows. */
static void filter_rows(struct ranking *ranking, const char *filter)
{
	g_autofree char *part = g_utf8_casefold(filter, -1);
	size_t kept = 0;

	for (size_t i = 0; i < ranking->count; i++) {
		g_autofree char *label = ranking_label(ranking, &ranking->rows[i]);

		if (holds(label, part) || holds(ranking->rows[i].place ?: "", part))
			ranking->rows[kept++] = ranking->rows[i];
	}
	ranking->count = kept;
}

static void append_table(GString *out, struct top_page *page, const struct events *events,
			 const struct page_request *request)
{
	const struct profile *profile = events->profile;
	g_autoptr(Ranking) ranking = ranking_create(events, request->key, (struct naming){ 0 });
	size_t room = request->columns - MIN(request->columns, COLUMNS_BESIDE_NAME);

	if (request->filter->len)
		filter_rows(ranking, request->filter->str);
	ranking_write(out, ranking,
		      &(struct table_style){ .name_width = CLAMP(room, LEAST_NAME_WIDTH, MAX_NAME_WIDTH) });
	for (const struct ranking_row *row = ranking->rows; row < ranking->rows + ranking->count; row++) {
		const struct profile_thread *thread = profile_thread(profile, row->thread);
		struct subject subject = {
			g_strdup(row->name),
			g_strdup(row->library_name),
			ranking->key->facts & FACT_PID ? profile_process(profile, thread->process)->pid : 0,
			row->start,
			row->script ? g_strdup(profile_string(profile, row->script)) : NULL,
			ranking->key->facts & FACT_TID ? thread->tid : 0,
		};

		g_array_append_val(page->subjects, subject);
	}
}

static void append_gone(GString *out, const struct page_request *request)
{
	g_autofree char *name = text_escaped(request->symbol.name);

	g_string_append_printf(out, "No recent tick is in %s%s.\n", name,
			       request->kind == PAGE_ANNOTATION ? " itself" : "");
}

static void append_tree(GString *out, const struct events *events, const struct page_request *request)
{
	const struct subject *symbol = &request->symbol;
	struct symbol only = { symbol->name, 0, symbol->library, .start = symbol->start };
	struct tree_request wanted = { .view = request->kind == PAGE_CALLERS ? TREE_OF_CALLERS
									     : TREE_OF_CALLEES,
				       .symbol = symbol->name,
				       .only = &only,
				       .only_script = symbol->script,
				       .naming.only_language = request->key == BY_FUNCTION,
				       .cutoff = AUTOMATIC_CUTOFF };
	g_autoptr(CallTree) tree = call_tree_create(events->profile, events->each->tally, wanted, NULL);

	if (tree)
		call_tree_write(out, tree, &(struct table_style){ 0 });
	else
		append_gone(out, request);
}

static bool is_subject(const struct hot_code *code, uint32_t number, const struct subject *subject)
{
	struct symbol symbol = symbol_index_symbol(code->symbol_index, number);

	return g_str_equal(symbol.name, subject->name) &&
	       g_str_equal(symbol.library_name, subject->library) && symbol.start == subject->start &&
	       g_str_equal(profile_string(code->profile, symbol.script), subject->script ?: "");
}

/* The self ticks of @function that are in @symbol, or in what was inlined into that. */
static uint64_t ticks_as(const struct hot_code *code, const struct hot_function *function,
			 const struct subject *symbol)
{
	uint64_t ticks = 0;

	for (size_t i = 0; i < function->hits->len; i++) {
		const struct hit *hit = &g_array_index(function->hits, struct hit, i);
		bool inside =
			is_subject(code, symbol_index_function(code->symbol_index, hit->function), symbol);

		for (profile_id at = hit->line; at && !inside; at = profile_line(code->profile, at)->caller)
			inside = is_subject(
				code, symbol_index_innermost(code->symbol_index, hit->function, at), symbol);
		ticks += inside ? hit->cost.ticks : 0;
	}
	return ticks;
}

/* The function as compiled in which @symbol has most ticks. NULL if it has none. */
static const struct hot_function *find_function(const struct hot_code *code, const struct subject *symbol)
{
	const struct hot_function *best = NULL;
	uint64_t most = 0;

	for (size_t i = 0; i < code->functions->len; i++) {
		uint64_t ticks = ticks_as(code, code->functions->pdata[i], symbol);

		best = ticks > most ? code->functions->pdata[i] : best;
		most = MAX(most, ticks);
	}
	return best;
}

/* It works on a copy of the snapshot, since code from the kernel's memory must never be saved. */
static void append_annotation(GString *out, const struct snapshot *snapshot,
			      const struct page_request *request)
{
	g_autoptr(Snapshot) copy = snapshot_create(snapshot->profile, snapshot->samples);
	g_autoptr(Events) events = tally_in_scope(copy, request);
	struct code_loader loader = { request->io, copy->profile, request->debug_directories,
				      .wants_lines = false };
	g_autoptr(HotCode) code = hot_code_create(events, false);
	g_autoptr(GPtrArray) wanted = g_ptr_array_new();
	const struct hot_function *function = find_function(code, &request->symbol);

	/* A snapshot holds the code of only the hottest functions. */
	if (function) {
		g_ptr_array_add(wanted, (void *)function);
		code = hot_code_complete(code, wanted, loader);
		function = find_function(code, &request->symbol);
	}
	/* A Java method may have its row for the JDK's methods alone, so those are what there is to show. */
	if (!function && request->key == BY_FUNCTION) {
		append_tree(out, events, request);
		return;
	}
	if (!function) {
		append_gone(out, request);
		return;
	}

	g_autoptr(Sources) sources = sources_create(request->io);
	g_autoptr(Annotation) annotation = annotation_create(code, function);
	profile_id library = profile_function(copy->profile, function->function)->library;

	if (annotation->lines->len)
		annotation_add_source(annotation, sources,
				      library_built_ns(request->io, copy->profile, library));
	listing_text(out, annotation, (struct listing_style){ 0 });
}

static void append_waits(GString *out, const struct events *events, const struct page_request *request)
{
	if (events->each->is_wall)
		wall_screen_write(
			out, events,
			&(struct table_style){ .width = request->columns, .height = SCREEN_HEIGHT });
	else
		g_string_append(out, "Start top with --wall to see what threads wait for.\n");
}

static void append_snapshot(GString *out, struct top_page *page, const struct snapshot *snapshot,
			    const struct page_request *request)
{
	g_autoptr(Events) events = tally_in_scope(snapshot, request);
	g_autoptr(GPtrArray) hints = (request->kind == PAGE_HELP ? hints_find_all : hints_find)(
		events->profile, events->each->tally);

	/* The hints about having no ticks are for `record` and `report`. */
	if (!tally_cost(events->each->tally).ticks)
		g_ptr_array_set_size(hints, 0);
	page->hint = hints->len ? text_escaped(hints->pdata[0]) : NULL;
	if (request->kind == PAGE_HELP) {
		for (unsigned int i = 0; i < hints->len; i++) {
			g_autofree char *hint = text_escaped(hints->pdata[i]);

			g_string_append_printf(out, "%s  %s\n", i ? "" : "\nHints:\n", hint);
		}
		return;
	}
	heading_append(out, events);
	page->fixed = count_lines(out->str) + (request->kind == PAGE_WAITS        ? 0
					       : request->kind == PAGE_ANNOTATION ? 1
										  : 2);
	if (request->kind == PAGE_TABLE)
		append_table(out, page, events, request);
	else if (request->kind == PAGE_WAITS)
		append_waits(out, events, request);
	else if (request->kind == PAGE_ANNOTATION)
		append_annotation(out, snapshot, request);
	else
		append_tree(out, events, request);
}

void page_init(struct top_page *page, const struct snapshot *snapshot, const struct page_request *request)
{
	g_autoptr(GString) out = g_string_new(request->kind == PAGE_HELP ? keys : NULL);

	*page = (struct top_page){ .subjects = g_array_new(FALSE, FALSE, sizeof(struct subject)),
				   .fixed = 1 };
	g_array_set_clear_func(page->subjects, (GDestroyNotify)subject_clear);
	if (snapshot)
		append_snapshot(out, page, snapshot, request);
	else if (!out->len)
		g_string_append(out, "Sampling...\n");
	page->lines = g_strsplit(out->str, "\n", 0);
	page->count = count_lines(out->str);
	page->fixed = page->subjects->len ? page->count - page->subjects->len : MIN(page->fixed, page->count);
}

void page_deinit(struct top_page *page)
{
	g_strfreev(page->lines);
	g_array_unref(page->subjects);
	g_free(page->hint);
}
