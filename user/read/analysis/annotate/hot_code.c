#include "read/analysis/annotate/hot_code.h"

#include "base/error.h"
#include "base/function_name.h"
#include "base/table.h"
#include "base/text.h"
#include "symbols/demangle.h"

#define MAX_NAMES_OFFERED 3
#define HIT_SHAPE ((struct table_shape){ sizeof(struct hit), offsetof(struct hit, event) })

static void hot_function_destroy(void *data)
{
	struct hot_function *function = data;

	g_array_unref(function->hits);
	g_free(function->self);
	g_free(function);
}

static struct hot_function *function_for(struct hot_code *code, GHashTable *by_symbol, profile_id id)
{
	uint32_t number = symbol_index_function(code->symbol_index, id);
	struct hot_function *function = g_hash_table_lookup(by_symbol, GUINT_TO_POINTER(number));

	if (function)
		return function;

	struct symbol symbol = symbol_index_symbol(code->symbol_index, number);

	function = g_new(struct hot_function, 1);
	*function = (struct hot_function){
		.name = symbol.name,
		.library_name = symbol.library_name,
		.place = symbol.place,
		.function = id,
		.kind = profile_library(code->profile, symbol.library)->kind,
		.self = g_new0(struct cost, code->events->count),
		.hits = g_array_new(FALSE, FALSE, sizeof(struct hit)),
	};
	g_ptr_array_add(code->functions, function);
	g_hash_table_insert(by_symbol, GUINT_TO_POINTER(number), function);
	return function;
}

static void note_script_thread(struct hot_code *code, GHashTable *by_symbol, profile_id id, profile_id thread)
{
	const struct profile *profile = code->profile;

	if (!library_is_script(profile_library(profile, profile_function(profile, id)->library)))
		return;

	struct hot_function *function = function_for(code, by_symbol, id);

	if (profile_thread(profile, thread)->process >=
	    profile_thread(profile, function->script_thread)->process)
		function->script_thread = thread;
}

static void count_inlined_ticks(struct hot_code *code, GHashTable *by_symbol, const struct hot_function *host)
{
	for (size_t i = 0; host->kind == CODE_JIT && i < host->hits->len; i++) {
		const struct hit *hit = &g_array_index(host->hits, struct hit, i);
		struct hot_function *function = g_hash_table_lookup(
			by_symbol, GUINT_TO_POINTER(symbol_index_innermost(code->symbol_index, hit->function,
									   hit->line)));

		if (function && function != host && !hit->event)
			function->inlined_ticks += hit->cost.ticks;
	}
}

static void add_hits(struct hot_code *code, GHashTable *by_symbol, size_t event)
{
	struct table hits;
	size_t count;

	table_init(&hits, HIT_SHAPE);
	for (const struct tally_entry *entry = tally_entries(code->events->each[event].tally, &count);
	     count--; entry++) {
		const struct profile_location *leaf =
			profile_location(code->profile, profile_stack(code->profile, entry->stack)->location);
		struct hit key = { leaf->function, leaf->line, leaf->offset, .event = event };

		cost_add(&((struct hit *)table_intern_row(&hits, HIT_SHAPE, &key))->cost, entry->cost);
		note_script_thread(code, by_symbol, leaf->function, entry->thread);
	}
	for (uint32_t number = 1; number < hits.end; number++) {
		const struct hit *hit = table_row(&hits, HIT_SHAPE, number);
		struct hot_function *function = function_for(code, by_symbol, hit->function);

		g_array_append_vals(function->hits, hit, 1);
		cost_add(&function->self[event], hit->cost);
		cost_add(&code->totals[event], hit->cost);
	}
	table_deinit(&hits);
}

static int compare_hits(const void *left, const void *right, void *profile)
{
	const struct hit *a = left, *b = right;
	uint32_t a_tier = profile_function(profile, a->function)->tier,
		 b_tier = profile_function(profile, b->function)->tier;

	if (a_tier != b_tier && !((a->offset ^ b->offset) & COMPILATION_BITS))
		return a_tier < b_tier ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

int costs_compare(const struct cost *a, const struct cost *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].weight != b[i].weight)
			return a[i].weight > b[i].weight ? -1 : 1;
	return 0;
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct hot_function *a = *(struct hot_function *const *)left;
	const struct hot_function *b = *(struct hot_function *const *)right;
	const struct hot_code *code = context;

	return costs_compare(a->self, b->self, code->events->count)
		       ?: strcmp(a->name, b->name) ?: strcmp(a->place, b->place);
}

struct hot_code *hot_code_create(const struct events *events, bool full_names)
{
	const struct profile *profile = events->profile;
	g_autoptr(GHashTable) by_symbol = g_hash_table_new(NULL, NULL);
	struct hot_code *code = g_new0(struct hot_code, 1);

	code->profile = profile;
	code->full_names = full_names;
	code->symbol_index =
		symbol_index_create(profile, (struct naming){ .no_inline = true, .full_names = full_names });
	code->index = code_index_create(profile, code->symbol_index);
	code->functions = g_ptr_array_new_with_free_func(hot_function_destroy);
	code->events = events;
	code->totals = g_new0(struct cost, code->events->count);
	for (size_t event = 0; event < events->count; event++)
		add_hits(code, by_symbol, event);
	for (size_t i = 0; i < code->functions->len; i++) {
		const struct hot_function *function = code->functions->pdata[i];

		g_array_sort_with_data(function->hits, compare_hits, (void *)profile);
		count_inlined_ticks(code, by_symbol, function);
	}
	g_ptr_array_sort_with_data(code->functions, compare_functions, code);
	return code;
}

void hot_code_destroy(struct hot_code *code)
{
	g_ptr_array_unref(code->functions);
	code_index_destroy(code->index);
	symbol_index_destroy(code->symbol_index);
	g_free(code->totals);
	g_free(code);
}

const char *hot_code_name(const struct hot_code *code, profile_id function)
{
	return symbol_index_symbol(code->symbol_index, symbol_index_function(code->symbol_index, function))
		.name;
}

bool hot_function_is_one(const struct hot_code *code, const struct hot_function *function)
{
	const struct profile_function *row = profile_function(code->profile, function->function);

	return row->name || row->size;
}

uint64_t hit_base(const struct hot_function *function, const struct hit *hit)
{
	return function->kind == CODE_JIT ? hit->offset & COMPILATION_BITS : 0;
}

const struct profile_code *hit_code(const struct hot_code *code, const struct hot_function *function,
				    const struct hit *hit)
{
	profile_id piece = code_index_spot(code->index, hit->function, hit_base(function, hit))->piece;

	return piece ? profile_code(code->profile, piece) : NULL;
}

/* A name that was copied from a table may be shortened, and has its controls spelled out. */
static bool is_called(const struct hot_code *code, const struct hot_function *function, const char *name)
{
	const struct profile_function *row = profile_function(code->profile, function->function);
	const char *linkage_name = profile_string(code->profile, row->linkage_name);
	g_autofree char *signature =
		*linkage_name && strpbrk(name, "(:") ? demangle_fully(linkage_name) : NULL;

	return *name && (function_name_is_spelled(function->name, name) ||
			 g_str_equal(name, profile_string(code->profile, row->name)) ||
			 g_str_equal(name, linkage_name) || !g_strcmp0(name, signature));
}

static bool resembles(const struct hot_code *code G_GNUC_UNUSED, const struct hot_function *function,
		      const char *name)
{
	return strcasestr(function->name, name);
}

static bool has_inlined(const struct hot_code *code, const struct hot_function *function, const char *name)
{
	for (size_t i = 0; *name && i < function->hits->len; i++) {
		for (profile_id at = g_array_index(function->hits, struct hit, i).line; at;) {
			const struct profile_line *line = profile_line(code->profile, at);

			if (g_str_equal(profile_string(code->profile, line->name), name))
				return true;
			at = line->caller;
		}
	}
	return false;
}

typedef bool function_test(const struct hot_code *code, const struct hot_function *function,
			   const char *name);

/* The names of the hottest few functions that pass the test, to be freed; or NULL if none does. */
static char *list_passing(const struct hot_code *code, function_test *passes, const char *name)
{
	GString *list = g_string_new(NULL);

	for (size_t i = 0, found = 0; i < code->functions->len && found < MAX_NAMES_OFFERED; i++) {
		const struct hot_function *function = code->functions->pdata[i];

		if (!passes(code, function, name))
			continue;

		g_autofree char *shortened = function_name_shorten(function->name, MAX_NAME_WIDTH);

		g_string_append_printf(list, "%s'%s'", found++ ? ", " : "", shortened);
	}
	return g_string_free(list, !list->len);
}

static bool is_in_a_script(const struct profile *profile, const char *name)
{
	for (profile_id id = 1; id < profile_function_end(profile); id++) {
		const struct profile_function *function = profile_function(profile, id);

		if (library_is_script(profile_library(profile, function->library)) &&
		    g_str_equal(profile_string(profile, function->name), name))
			return true;
	}
	return false;
}

GPtrArray *hot_code_find(const struct hot_code *code, const char *name, GError **error)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new();

	for (size_t i = 0; i < code->functions->len; i++)
		if (is_called(code, code->functions->pdata[i], name))
			g_ptr_array_add(found, code->functions->pdata[i]);
	if (found->len)
		return g_steal_pointer(&found);

	g_autofree char *hosts = list_passing(code, has_inlined, name);
	g_autofree char *similar = list_passing(code, resembles, name);

	if (hosts)
		fail(error, "'%s' was inlined. For its instructions, name a function that it is part of: %s",
		     name, hosts);
	else if (is_in_a_script(code->profile, name))
		fail(error,
		     "'%s' has no ticks of its own. With --no-native it has those of any native code that it "
		     "calls, such as its interpreter's",
		     name);
	else if (similar)
		fail(error, "no function called '%s' has ticks of its own. Did you mean %s?", name, similar);
	else
		fail(error,
		     "no function called '%s' has ticks of its own. `sysprof report --no-inline --by symbol "
		     "--top 0` lists those that do",
		     name);
	return NULL;
}

struct hot_code *hot_code_complete(struct hot_code *code, const GPtrArray *functions,
				   struct code_loader loader)
{
	g_autoptr(GArray) incomplete = g_array_new(FALSE, FALSE, sizeof(profile_id));
	const struct events *events = code->events;
	bool full_names = code->full_names;

	for (size_t i = 0; i < functions->len; i++) {
		const struct hot_function *function = functions->pdata[i];
		const struct code_spot *start = code_index_spot(code->index, function->function, 0);

		/* A function's first instruction has a line if its lines were recorded. */
		if (!start->piece || (loader.wants_lines && !start->line))
			g_array_append_val(incomplete, function->function);
	}
	if (!incomplete->len)
		return code;
	hot_code_destroy(code);
	load_code(loader, incomplete);
	return hot_code_create(events, full_names);
}
