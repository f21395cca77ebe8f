#include "read/query/symbol_index.h"

#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "symbols/demangle.h"

struct symbol_row {
	profile_id library;
	profile_id name;
	profile_id linkage_name;
	uint32_t inlined;
	uint64_t start;
	uint64_t size;
	const char *text;
};

struct build_row {
	profile_id build_id;
	profile_id name;
	profile_id path;
	uint32_t kind;
	profile_id first;
};

#define SYMBOL_SHAPE ((struct table_shape){ sizeof(struct symbol_row), offsetof(struct symbol_row, text) })
#define BUILD_SHAPE ((struct table_shape){ sizeof(struct build_row), offsetof(struct build_row, first) })

struct symbol_index {
	const struct profile *profile;
	struct naming naming;
	struct table symbols;
	GStringChunk *texts;
	profile_id *builds;         /* by library */
	uint32_t *function_symbols; /* by function, or 0 until it is asked for */
	GArray *frames;             /* only grows, and the first @frame_count are in use */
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
	return index;
}

void symbol_index_destroy(struct symbol_index *index)
{
	if (!index)
		return;
	table_deinit(&index->symbols);
	g_string_chunk_free(index->texts);
	g_free(index->builds);
	g_free(index->function_symbols);
	g_array_unref(index->frames);
	g_free(index);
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
		made = demangle_fully(profile_string(profile, symbol->linkage_name));
	return made && *made ? g_string_chunk_insert(index->texts, made)
			     : name_or_unknown(profile, symbol->name);
}

static uint32_t intern_symbol(struct symbol_index *index, const struct symbol_row *key)
{
	uint32_t number = table_intern(&index->symbols, SYMBOL_SHAPE, key);
	struct symbol_row *row = table_row(&index->symbols, SYMBOL_SHAPE, number);

	if (!row->text)
		row->text = text_of(index, row);
	return number;
}

uint32_t symbol_index_function(struct symbol_index *index, profile_id id)
{
	if (!index->function_symbols[id]) {
		const struct profile_function *function = profile_function(index->profile, id);
		struct symbol_row key = {
			.library = index->builds[function->library],
			.name = function->name,
			.linkage_name = function->linkage_name,
			.start = function->name || function->size ? function->start : 0,
			.size = function->size,
		};

		index->function_symbols[id] = intern_symbol(index, &key);
	}
	return index->function_symbols[id];
}

static void push(struct symbol_index *index, uint32_t symbol)
{
	*(uint32_t *)array_slot(index->frames, index->frame_count++, sizeof(symbol)) = symbol;
}

static void push_location(struct symbol_index *index, profile_id id)
{
	const struct profile *profile = index->profile;
	const struct profile_location *location = profile_location(profile, id);
	struct symbol_row key = {
		.library = index->builds[profile_function(profile, location->function)->library],
		.inlined = true
	};

	for (profile_id at = index->naming.no_inline ? 0 : location->line; at;
	     at = profile_line(profile, at)->caller) {
		key.name = profile_line(profile, at)->name;
		if (key.name)
			push(index, intern_symbol(index, &key));
	}
	push(index, symbol_index_function(index, location->function));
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

const uint32_t *symbol_index_stack(struct symbol_index *index, profile_id stack, size_t *count)
{
	profile_id frame = stack;

	index->frame_count = 0;
	do
		push_location(index, profile_stack(index->profile, frame)->location);
	while ((frame = symbol_index_caller(index, stack, frame)));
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
		return (struct symbol){ .name = TRUNCATED_NAME, .library_name = "" };

	const struct profile *profile = index->profile;
	const struct symbol_row *row = table_row(&index->symbols, SYMBOL_SHAPE, number);
	const char *library_name = name_or_unknown(profile, profile_library(profile, row->library)->name);

	return (struct symbol){ row->text, row->library, library_name, row->inlined, row->start };
}

profile_id symbol_index_library(const struct symbol_index *index, profile_id library)
{
	return index->builds[library];
}
