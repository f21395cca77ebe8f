#include "read/query/symbol_index.h"

#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "read/query/scripts.h"
#include "symbols/demangle.h"

struct symbol_row {
	profile_id library; /* 0 for a script's function */
	profile_id name;
	profile_id linkage_name;
	uint32_t inlined;
	uint64_t start;
	uint64_t size;
	uint64_t script;
	/* The rest is not part of the key. */
	const char *text;
	const char *place;
	profile_id shown_library;
	bool has_class;
	struct frame_class class;
};

/* The function that an inlined call can only be of, since that has nothing but a name. */
struct name_row {
	profile_id library;
	profile_id name;
	profile_id function;
	uint32_t is_overloaded;
};

struct build_row {
	profile_id build_id;
	profile_id name;
	profile_id path;
	uint32_t kind;
	profile_id first;
};

#define SYMBOL_SHAPE ((struct table_shape){ sizeof(struct symbol_row), offsetof(struct symbol_row, text) })
#define NAME_SHAPE ((struct table_shape){ sizeof(struct name_row), offsetof(struct name_row, function) })
#define BUILD_SHAPE ((struct table_shape){ sizeof(struct build_row), offsetof(struct build_row, first) })

struct symbol_index {
	const struct profile *profile;
	struct naming naming;
	struct table symbols;
	struct table compiled_names;
	struct scripts *scripts;
	struct languages *languages; /* NULL until a class is asked for */
	GStringChunk *texts;
	profile_id *builds;         /* by library */
	uint32_t *function_symbols; /* by function, or 0 until it is asked for */
	GArray *frames;             /* only grows, and the first @frame_count are in use */
	GArray *inlined;            /* of bool, for each of those */
	size_t frame_count;
};

const char *name_or_unknown(const struct profile *profile, profile_id string)
{
	return string ? profile_string(profile, string) : UNKNOWN_NAME;
}

static profile_id *find_builds(const struct profile *profile)
{
	profile_id *builds = g_new(profile_id, profile_library_end(profile));
	struct table seen;

	table_init(&seen, BUILD_SHAPE);
	for (profile_id id = 0; id < profile_library_end(profile); id++) {
		const struct profile_library *library = profile_library(profile, id);
		struct build_row key = { .build_id = library->build_id, .kind = library->kind, .first = id };

		if (!library->build_id || library->kind != CODE_NATIVE) {
			key.name = library->name;
			key.path = library->path;
		}

		builds[id] = ((struct build_row *)table_intern_row(&seen, BUILD_SHAPE, &key))->first;
	}
	table_deinit(&seen);
	return builds;
}

static void list_compiled_names(struct symbol_index *index)
{
	const struct profile *profile = index->profile;

	for (profile_id id = 1; id < profile_function_end(profile); id++) {
		const struct profile_function *function = profile_function(profile, id);
		const struct profile_library *library = profile_library(profile, function->library);

		if (!function->name || library_is_script(library))
			continue;

		struct name_row *row = table_intern_row(
			&index->compiled_names, NAME_SHAPE,
			&(struct name_row){ index->builds[function->library], function->name, id, false });

		const struct profile_function *first = profile_function(profile, row->function);

		/* A full name says which overload it is, and that is not known of the inlined one. */
		row->is_overloaded |= function->linkage_name != first->linkage_name ||
				      function->start != first->start ||
				      (function->linkage_name && index->naming.full_names);
	}
}

struct symbol_index *symbol_index_create(const struct profile *profile, struct naming naming)
{
	struct symbol_index *index = g_new0(struct symbol_index, 1);

	index->profile = profile;
	index->naming = naming;
	table_init(&index->symbols, SYMBOL_SHAPE);
	index->texts = g_string_chunk_new(4096);
	index->builds = find_builds(profile);
	index->function_symbols = g_new0(uint32_t, profile_function_end(profile));
	index->frames = g_array_new(FALSE, TRUE, sizeof(uint32_t));
	index->inlined = g_array_new(FALSE, TRUE, sizeof(bool));
	index->scripts = scripts_create(profile);
	table_init(&index->compiled_names, NAME_SHAPE);
	if (!naming.marks_all_inlined && profile_line_end(profile) > 1)
		list_compiled_names(index);
	return index;
}

void symbol_index_destroy(struct symbol_index *index)
{
	if (!index)
		return;
	table_deinit(&index->symbols);
	table_deinit(&index->compiled_names);
	scripts_destroy(index->scripts);
	languages_destroy(index->languages);
	g_string_chunk_free(index->texts);
	g_free(index->builds);
	g_free(index->function_symbols);
	g_array_unref(index->frames);
	g_array_unref(index->inlined);
	g_free(index);
}

/* A Java method's linkage name is not mangled: it is its name and its parameters. NULL, or to be freed. */
static char *full_name_of(const struct profile *profile, const struct symbol_row *symbol)
{
	const char *name = profile_string(profile, symbol->name),
		   *linkage_name = profile_string(profile, symbol->linkage_name);

	return g_str_has_prefix(linkage_name, name) && linkage_name[strlen(name)] == '('
		       ? g_strdup(linkage_name)
		       : demangle_fully(linkage_name);
}

static const char *text_of(struct symbol_index *index, const struct symbol_row *symbol)
{
	const struct profile *profile = index->profile;
	g_autofree char *made = NULL;

	if (!symbol->name && symbol->size)
		made = g_strdup_printf(
			"%s+0x%" PRIx64,
			name_or_unknown(profile, profile_library(profile, symbol->library)->name),
			symbol->start);
	else if (index->naming.full_names && symbol->linkage_name)
		made = full_name_of(profile, symbol);
	return made && *made ? g_string_chunk_insert(index->texts, made)
			     : name_or_unknown(profile, symbol->name);
}

static uint32_t intern_symbol(struct symbol_index *index, const struct symbol_row *key)
{
	uint32_t number = table_intern(&index->symbols, SYMBOL_SHAPE, key);
	struct symbol_row *row = table_row(&index->symbols, SYMBOL_SHAPE, number);

	if (row->text)
		return number;
	row->text = text_of(index, row);
	if (row->script) {
		row->shown_library = scripts_at(index->scripts, row->script).library ?: row->shown_library;
		row->place = scripts_place_of(index->scripts,
					      (struct script_function){ row->script, row->name, row->start },
					      index->naming.full_names);
	}
	return number;
}

static struct symbol_row script_key(struct script_function function, profile_id library)
{
	return (struct symbol_row){ .name = function.name,
				    .start = function.start,
				    .script = function.path,
				    .shown_library = library };
}

uint32_t symbol_index_function(struct symbol_index *index, profile_id id)
{
	if (!index->function_symbols[id]) {
		const struct profile_function *function = profile_function(index->profile, id);
		struct script_function in_script = script_function_compiled(index->profile, id);
		struct symbol_row key = {
			.library = index->builds[function->library],
			.name = function->name,
			.linkage_name = function->linkage_name,
			.start = function->name || function->size ? function->start : 0,
			.size = function->size,
		};

		if (in_script.path)
			key = script_key(in_script, key.library);
		index->function_symbols[id] = intern_symbol(index, &key);
	}
	return index->function_symbols[id];
}

static uint32_t inlined_symbol(struct symbol_index *index, profile_id host, profile_id line)
{
	const struct profile *profile = index->profile;
	profile_id library = index->builds[profile_function(profile, host)->library];
	struct script_function function = script_function_inlined(profile, line);
	struct symbol_row key = { .library = library, .name = function.name, .inlined = true };

	if (function.path && profile_library(profile, library)->kind == CODE_JIT) {
		key = script_key(function, library);
		key.inlined = index->naming.marks_all_inlined;
		return intern_symbol(index, &key);
	}

	uint32_t number = *table_slot(&index->compiled_names, NAME_SHAPE,
				      &(struct name_row){ library, .name = function.name });
	const struct name_row *row = table_row(&index->compiled_names, NAME_SHAPE, number);

	return number && !row->is_overloaded ? symbol_index_function(index, row->function)
					     : intern_symbol(index, &key);
}

uint32_t symbol_index_innermost(struct symbol_index *index, profile_id function, profile_id line)
{
	while (line && !profile_line(index->profile, line)->name)
		line = profile_line(index->profile, line)->caller;
	return line ? inlined_symbol(index, function, line) : symbol_index_function(index, function);
}

static void push(struct symbol_index *index, uint32_t symbol, bool is_inlined)
{
	*(bool *)array_slot(index->inlined, index->frame_count, sizeof(bool)) = is_inlined;
	*(uint32_t *)array_slot(index->frames, index->frame_count++, sizeof(symbol)) = symbol;
}

static void push_location(struct symbol_index *index, profile_id id)
{
	const struct profile *profile = index->profile;
	const struct profile_location *location = profile_location(profile, id);

	for (profile_id at = index->naming.no_inline ? 0 : location->line; at;
	     at = profile_line(profile, at)->caller)
		if (profile_line(profile, at)->name)
			push(index, inlined_symbol(index, location->function, at), true);
	push(index, symbol_index_function(index, location->function), false);
}

const uint32_t *symbol_index_location(struct symbol_index *index, profile_id location, size_t *count)
{
	index->frame_count = 0;
	push_location(index, location);
	*count = index->frame_count;
	return (const uint32_t *)index->frames->data;
}

profile_id symbol_index_caller(const struct symbol_index *index, profile_id stack, profile_id frame)
{
	const struct profile *profile = index->profile;
	bool hides_native = index->naming.no_native && leaf_library(profile, stack)->kind == CODE_JIT;

	do
		frame = profile_stack(profile, frame)->caller;
	while (frame && hides_native && leaf_library(profile, frame)->kind != CODE_JIT);
	return frame;
}

bool symbol_index_is_inlined(const struct symbol_index *index, size_t position)
{
	return g_array_index(index->inlined, bool, position);
}

static void keep_only_language(struct symbol_index *index)
{
	size_t count = index->frame_count;

	index->frame_count = 0;
	for (size_t i = 0; i < count; i++)
		if (symbol_index_is_of_language(index, g_array_index(index->frames, uint32_t, i)))
			push(index, g_array_index(index->frames, uint32_t, i),
			     symbol_index_is_inlined(index, i));
	index->frame_count = index->frame_count ?: count;
}

const uint32_t *symbol_index_stack(struct symbol_index *index, profile_id stack, size_t *count)
{
	profile_id frame = stack;

	index->frame_count = 0;
	do
		push_location(index, profile_stack(index->profile, frame)->location);
	while ((frame = symbol_index_caller(index, stack, frame)));
	if (index->naming.only_language)
		keep_only_language(index);
	*count = index->frame_count;
	return (const uint32_t *)index->frames->data;
}

struct call_path symbol_index_path(struct symbol_index *index, const struct tally_entry *entry)
{
	size_t count;
	const uint32_t *frames = symbol_index_stack(index, entry->stack, &count);

	return call_path_of(entry, frames, count);
}

struct symbol symbol_index_symbol(const struct symbol_index *index, uint32_t number)
{
	if (number == TRUNCATED_SYMBOL)
		return (struct symbol){ .name = TRUNCATED_NAME, .library_name = "", .place = "" };

	const struct profile *profile = index->profile;
	const struct symbol_row *row = table_row(&index->symbols, SYMBOL_SHAPE, number);
	const char *library_name =
		row->script ? scripts_at(index->scripts, row->script).name
			    : name_or_unknown(profile, profile_library(profile, row->library)->name);

	return (struct symbol){ .name = row->text,
				.library = row->shown_library ?: row->library,
				.library_name = library_name,
				.inlined = row->inlined,
				.has_name = row->name,
				.start = row->start,
				.script = row->script,
				.place = row->place ?: library_name };
}

struct frame_class symbol_index_class(struct symbol_index *index, uint32_t number)
{
	struct symbol_row *row = table_row(&index->symbols, SYMBOL_SHAPE, number);

	if (number == TRUNCATED_SYMBOL)
		return (struct frame_class){ .role = ROLE_UNKNOWN };
	if (row->has_class)
		return row->class;
	if (!index->languages)
		index->languages = languages_create(index->profile);
	row->class = languages_of_frame(index->languages,
					(struct frame_names){ row->shown_library ?: row->library, row->name,
							      row->script, row->size });
	row->has_class = true;
	return row->class;
}

const char *symbol_index_library_place(const struct symbol_index *index, struct symbol symbol)
{
	if (!symbol.script)
		return symbol.library_name;
	return index->naming.full_names ? profile_string(index->profile, symbol.script)
					: scripts_at(index->scripts, symbol.script).place;
}

profile_id symbol_index_library(const struct symbol_index *index, profile_id library)
{
	return index->builds[library];
}
