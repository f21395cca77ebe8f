#include "read/analysis/annotate/call_sites.h"

#include "base/function_name.h"
#include "base/table.h"
#include "read/analysis/summary.h"

/* A frame of the stack at hand, which may be an inlined call. */
struct placed_frame {
	uint32_t symbol;
	profile_id line; /* where it stands in its own function, or 0 */
};

struct symbol_mark {
	bool is_examined;
	struct calling_function *function; /* NULL unless it has the wanted name */
	const struct tally_entry *last_entry;
};

/* With a @callee of 0 the value is the index of a site, and otherwise of that callee in the site's. */
struct site_row {
	uint32_t symbol;
	profile_id file;
	uint32_t number;
	uint32_t callee;
	uint32_t index;
};

#define SITE_SHAPE ((struct table_shape){ sizeof(struct site_row), offsetof(struct site_row, index) })

struct site_finder {
	struct call_sites *result;
	const char *name;
	GArray *marks;  /* by symbol */
	GArray *frames; /* innermost first */
	struct table rows;
};

static void destroy_site(void *data)
{
	struct call_site *site = data;

	g_array_unref(site->callees);
	g_free(site->text);
	g_free(site);
}

static void destroy_function(void *data)
{
	struct calling_function *function = data;

	g_ptr_array_unref(function->sites);
	g_free(function->note);
	g_free(function);
}

static void list_frames(struct site_finder *finder, profile_id stack)
{
	const struct profile *profile = finder->result->events->profile;
	struct symbol_index *symbols = finder->result->symbols;

	g_array_set_size(finder->frames, 0);
	for (; stack; stack = profile_stack(profile, stack)->caller) {
		const struct profile_location *location =
			profile_location(profile, profile_stack(profile, stack)->location);
		profile_id line = location->line;

		for (; profile_line(profile, line)->name; line = profile_line(profile, line)->caller)
			g_array_append_vals(
				finder->frames,
				&(struct placed_frame){
					symbol_index_innermost(symbols, location->function, line), line },
				1);
		g_array_append_vals(
			finder->frames,
			&(struct placed_frame){ symbol_index_function(symbols, location->function), line },
			1);
	}
}

static struct symbol_mark *mark_of(struct site_finder *finder, uint32_t number)
{
	struct symbol_mark *mark = array_slot(finder->marks, number, sizeof(*mark));

	if (mark->is_examined)
		return mark;

	struct symbol symbol = symbol_index_symbol(finder->result->symbols, number);

	mark->is_examined = true;
	if (function_name_is_spelled(symbol.name, finder->name)) {
		mark->function = g_new(struct calling_function, 1);
		*mark->function =
			(struct calling_function){ symbol,
						   .sites = g_ptr_array_new_with_free_func(destroy_site) };
		g_ptr_array_add(finder->result->functions, mark->function);
	}
	return mark;
}

/*
 * What the frame at @position calls. A script calls through its interpreter, so for it that is the next
 * function of its language, or else the next native one that has a name.
 */
static uint32_t callee_of(const struct site_finder *finder, size_t position)
{
	struct symbol_index *symbols = finder->result->symbols;
	const struct placed_frame *frames = (const void *)finder->frames->data;
	bool is_script = symbol_index_class(symbols, frames[position].symbol).language;
	uint32_t named = 0;

	for (size_t i = is_script ? position : 0; i-- > 0;) {
		if (symbol_index_class(symbols, frames[i].symbol).language)
			return frames[i].symbol;
		if (!named && symbol_index_symbol(symbols, frames[i].symbol).has_name)
			named = frames[i].symbol;
	}
	return named ?: frames[position - 1].symbol;
}

static uint32_t index_for(struct site_finder *finder, struct site_row key, uint32_t if_new)
{
	key.index = if_new;
	return ((struct site_row *)table_intern_row(&finder->rows, SITE_SHAPE, &key))->index;
}

static void add_frame(struct site_finder *finder, struct calling_function *function, size_t position,
		      struct cost cost)
{
	const struct profile *profile = finder->result->events->profile;
	struct placed_frame frame = g_array_index(finder->frames, struct placed_frame, position);
	const struct profile_line *line = profile_line(profile, frame.line);
	bool has_line = line->file && line->number;
	struct site_row key = { frame.symbol, has_line ? line->file : 0,
				.number = has_line ? line->number : 0 };
	uint32_t index = index_for(finder, key, function->sites->len);

	if (index == function->sites->len) {
		struct call_site added = { has_line ? profile_string(profile, line->file) : NULL, key.number,
					   .callees = g_array_new(FALSE, TRUE, sizeof(struct callee_cost)) };

		g_ptr_array_add(function->sites, g_memdup2(&added, sizeof(added)));
	}

	struct call_site *site = function->sites->pdata[index];

	cost_add(&function->total, cost);
	cost_add(&site->total, cost);
	if (!position) {
		cost_add(&function->self, cost);
		cost_add(&site->self, cost);
		return;
	}
	key.callee = callee_of(finder, position);

	struct callee_cost *callee =
		array_slot(site->callees, index_for(finder, key, site->callees->len), sizeof(*callee));

	callee->symbol = symbol_index_symbol(finder->result->symbols, key.callee);
	cost_add(&callee->total, cost);
}

static void add_entry(struct site_finder *finder, const struct tally_entry *entry)
{
	list_frames(finder, entry->stack);
	for (size_t i = 0; i < finder->frames->len; i++) {
		struct symbol_mark *mark =
			mark_of(finder, g_array_index(finder->frames, struct placed_frame, i).symbol);

		if (!mark->function || mark->last_entry == entry)
			continue;
		mark->last_entry = entry;
		mark->function->thread = MAX(mark->function->thread, entry->thread);
		add_frame(finder, mark->function, i, entry->cost);
	}
}

static int heavier_first(struct cost a, struct cost b)
{
	return (a.weight < b.weight) - (a.weight > b.weight);
}

static int compare_callees(const void *left, const void *right)
{
	const struct callee_cost *a = left, *b = right;

	return heavier_first(a->total, b->total) ?: strcmp(a->symbol.name, b->symbol.name);
}

static int compare_sites(const void *left, const void *right)
{
	const struct call_site *a = *(void *const *)left, *b = *(void *const *)right;

	return heavier_first(a->total, b->total) ?: (a->number > b->number) - (a->number < b->number);
}

static int compare_functions(const void *left, const void *right)
{
	const struct calling_function *a = *(void *const *)left, *b = *(void *const *)right;

	return heavier_first(a->total, b->total) ?: strcmp(a->symbol.place, b->symbol.place);
}

static void sort(GPtrArray *functions)
{
	g_ptr_array_sort(functions, compare_functions);
	for (size_t i = 0; i < functions->len; i++) {
		GPtrArray *sites = ((struct calling_function *)functions->pdata[i])->sites;

		g_ptr_array_sort(sites, compare_sites);
		for (size_t site = 0; site < sites->len; site++)
			g_array_sort(((struct call_site *)sites->pdata[site])->callees, compare_callees);
	}
}

struct call_sites *call_sites_create(const struct events *events, struct naming naming, const char *name)
{
	struct call_sites *result = g_new(struct call_sites, 1);
	g_autoptr(GArray) marks = g_array_new(FALSE, TRUE, sizeof(struct symbol_mark));
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct placed_frame));
	struct site_finder finder = { result, name, marks, .frames = frames };
	size_t count;

	*result = (struct call_sites){ events, g_ptr_array_new_with_free_func(destroy_function),
				       symbol_index_create(events->profile, naming) };
	table_init(&finder.rows, SITE_SHAPE);
	for (const struct tally_entry *entry = tally_entries(events->each->tally, &count); count--; entry++)
		add_entry(&finder, entry);
	table_deinit(&finder.rows);
	sort(result->functions);
	return result;
}

void call_sites_destroy(struct call_sites *sites)
{
	g_ptr_array_unref(sites->functions);
	symbol_index_destroy(sites->symbols);
	g_free(sites);
}

/* A function's lines are in one file, apart from those of macros. So only the heaviest line's is read. */
void call_sites_add_source(const struct call_sites *sites, struct calling_function *function,
			   struct sources *sources, uint64_t built_ns)
{
	const struct profile *profile = sites->events->profile;
	struct call_site **all = (struct call_site **)function->sites->pdata;
	g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	const char *path = NULL;

	for (size_t i = 0; i < function->sites->len; i++) {
		path = path ?: all[i]->file;
		if (path && all[i]->file == path)
			g_array_append_val(numbers, all[i]->number);
	}
	if (!path)
		return;

	struct source_request request = { path, MIN(built_ns, summarize(profile, NULL).end_ns), numbers,
					  function->symbol.script ? function->thread : 0, profile };
	const struct source_file *file = sources_find(sources, request, &function->note);

	if (!file && !function->note)
		function->note = sources_explain_absence(path);
	for (size_t i = 0; file && i < function->sites->len; i++)
		if (all[i]->file == path)
			all[i]->text = source_file_line(file, all[i]->number);
}
