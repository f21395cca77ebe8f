#include "read/analysis/symbol_index.h"

#include <inttypes.h>
#include <stddef.h>

#include "base/text.h"
#include "profile/table.h"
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

struct catalog {
	const struct profile *profile;
	struct naming naming;
	struct table symbols;
	GStringChunk *texts;
	profile_id *builds;         /* by library */
	uint32_t *function_symbols; /* by function, or 0 until it is met */
	uint32_t *frames;
	size_t frame_count;
	size_t frame_capacity;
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

		const struct build_row *build =
			table_row(&seen, BUILD_SHAPE, table_intern(&seen, BUILD_SHAPE, &key));

		builds[id] = build->first;
	}
	table_deinit(&seen);
	return builds;
}

struct catalog *catalog_create(const struct profile *profile, struct naming naming)
{
	struct catalog *catalog = g_new0(struct catalog, 1);

	catalog->profile = profile;
	catalog->naming = naming;
	table_init(&catalog->symbols, SYMBOL_SHAPE);
	catalog->texts = g_string_chunk_new(4096);
	catalog->builds = find_builds(profile);
	catalog->function_symbols = g_new0(uint32_t, profile_function_end(profile));
	return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
	if (!catalog)
		return;
	table_deinit(&catalog->symbols);
	g_string_chunk_free(catalog->texts);
	g_free(catalog->builds);
	g_free(catalog->function_symbols);
	g_free(catalog->frames);
	g_free(catalog);
}

static const char *text_of(struct catalog *catalog, const struct symbol_row *symbol)
{
	const struct profile *profile = catalog->profile;
	g_autofree char *made = NULL;

	if (!symbol->name && symbol->size)
		made = g_strdup_printf(
			"%s+0x%" PRIx64,
			name_or_unknown(profile, profile_library(profile, symbol->library)->name),
			symbol->start);
	else if (catalog->naming.full_names && symbol->linkage_name)
		made = demangle_fully(profile_string(profile, symbol->linkage_name));
	return made && *made ? g_string_chunk_insert(catalog->texts, made)
			     : name_or_unknown(profile, symbol->name);
}

static uint32_t intern_symbol(struct catalog *catalog, const struct symbol_row *key)
{
	uint32_t number = table_intern(&catalog->symbols, SYMBOL_SHAPE, key);
	struct symbol_row *row = table_row(&catalog->symbols, SYMBOL_SHAPE, number);

	if (!row->text)
		row->text = text_of(catalog, row);
	return number;
}

uint32_t catalog_function(struct catalog *catalog, profile_id id)
{
	if (!catalog->function_symbols[id]) {
		const struct profile_function *function = profile_function(catalog->profile, id);
		struct symbol_row key = {
			.library = catalog->builds[function->library],
			.name = function->name,
			.linkage_name = function->linkage_name,
			.start = function->name || function->size ? function->start : 0,
			.size = function->size,
		};

		catalog->function_symbols[id] = intern_symbol(catalog, &key);
	}
	return catalog->function_symbols[id];
}

static void push(struct catalog *catalog, uint32_t symbol)
{
	if (catalog->frame_count == catalog->frame_capacity) {
		catalog->frame_capacity = 2 * catalog->frame_capacity + 64;
		catalog->frames = g_renew(uint32_t, catalog->frames, catalog->frame_capacity);
	}
	catalog->frames[catalog->frame_count++] = symbol;
}

static void push_location(struct catalog *catalog, profile_id id)
{
	const struct profile *profile = catalog->profile;
	const struct profile_location *location = profile_location(profile, id);

	for (profile_id at = catalog->naming.no_inline ? 0 : location->line; at;) {
		const struct profile_line *line = profile_line(profile, at);

		if (line->name) {
			profile_id library =
				catalog->builds[profile_function(profile, location->function)->library];

			push(catalog, intern_symbol(catalog, &(struct symbol_row){ .library = library,
										   .name = line->name,
										   .inlined = true }));
		}
		at = line->caller;
	}
	push(catalog, catalog_function(catalog, location->function));
}

const uint32_t *catalog_location(struct catalog *catalog, profile_id location, size_t *count)
{
	catalog->frame_count = 0;
	push_location(catalog, location);
	*count = catalog->frame_count;
	return catalog->frames;
}

bool catalog_shows(const struct catalog *catalog, profile_id stack, profile_id frame)
{
	return !catalog->naming.no_native || leaf_library(catalog->profile, stack)->kind != CODE_JIT ||
	       leaf_library(catalog->profile, frame)->kind == CODE_JIT;
}

const uint32_t *catalog_stack(struct catalog *catalog, profile_id stack, size_t *count)
{
	profile_id whole = stack;

	catalog->frame_count = 0;
	do {
		const struct profile_stack *frame = profile_stack(catalog->profile, stack);

		if (catalog_shows(catalog, whole, stack))
			push_location(catalog, frame->location);
		stack = frame->caller;
	} while (stack);
	*count = catalog->frame_count;
	return catalog->frames;
}

struct symbol catalog_symbol(const struct catalog *catalog, uint32_t number)
{
	const struct symbol_row *row = table_row(&catalog->symbols, SYMBOL_SHAPE, number);

	return (struct symbol){ row->text, row->library, row->inlined, row->start };
}

profile_id catalog_library(const struct catalog *catalog, profile_id library)
{
	return catalog->builds[library];
}
