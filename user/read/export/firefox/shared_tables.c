#include "read/export/firefox/shared_tables.h"

#include "base/id_map.h"
#include "base/text.h"
#include "read/export/firefox/columns.h"
#include "read/export/inlined_lines.h"

/* The profiler's ResourceType.Library. */
#define LIBRARY_RESOURCE "1"

enum category {
	CATEGORY_OTHER,
	CATEGORY_NATIVE,
	CATEGORY_KERNEL,
	CATEGORY_RUNNABLE,
	CATEGORY_SLEEPING,
	CATEGORY_UNINTERRUPTIBLE,
	/* Then comes one for each enum language after LANGUAGE_NONE. */
	CATEGORY_LANGUAGES,
};

enum table_name {
	STACKS,
	FRAMES,
	FUNCTIONS,
	RESOURCES,
	SOURCES,
	NATIVE_SYMBOLS,
	SOURCE_LOCATIONS,
	TABLES
};

/* No frame has an address, since every name is known already and the profiler must not look any up. */
static const struct {
	const char *key;
	struct column_spec columns[MAX_JSON_COLUMNS + 1];
} specs[TABLES] = {
	[STACKS] = { "stackTable", { { "frame", NULL }, { "prefixOffset", NULL } } },
	[FRAMES] = { "frameTable",
		     { { "func", NULL },
		       { "line", NULL },
		       { "inlineDepth", NULL },
		       { "category", NULL },
		       { "subcategory", "0" },
		       { "address", "-1" },
		       { "lib", "-1" },
		       { "nativeSymbol", "null" },
		       { "innerWindowID", "0" },
		       { "column", "null" },
		       { "originalLocation", "null" } } },
	[FUNCTIONS] = { "funcTable",
			{ { "name", NULL },
			  { "resource", NULL },
			  { "source", NULL },
			  { "lineNumber", NULL },
			  { "isJS", NULL },
			  { "relevantForJS", "false" },
			  { "columnNumber", "null" },
			  { "originalLocation", "null" } } },
	[RESOURCES] = { "resourceTable",
			{ { "name", NULL }, { "host", "null" }, { "type", LIBRARY_RESOURCE } } },
	[SOURCES] = { "sources",
		      { { "filename", NULL },
			{ "id", "null" },
			{ "startLine", "1" },
			{ "startColumn", "1" },
			{ "sourceMapURL", "null" },
			{ "content", "null" } } },
	[NATIVE_SYMBOLS] = { "nativeSymbols",
			     { { "libIndex", NULL },
			       { "address", NULL },
			       { "name", NULL },
			       { "functionSize", NULL } } },
	[SOURCE_LOCATIONS] = { "sourceLocationTable",
			       { { "source", NULL }, { "line", NULL }, { "column", NULL } } },
};

struct frame {
	uint32_t symbol;
	profile_id file; /* string */
	uint32_t line;
	uint32_t inline_depth;
	uint32_t category;
};

#define FRAME_SHAPE ((struct table_shape){ sizeof(struct frame), sizeof(struct frame) })

struct shared_tables {
	const struct profile *profile;
	struct symbol_index *symbols;
	struct columns tables[TABLES];
	/* Each of these gives a row's index plus one. */
	struct table frames;
	struct id_map *stacks;         /* by the prefix's number and the frame */
	struct id_map *sampled_stacks; /* by our stack, its state, and whether it is whole */
	struct id_map *functions;      /* by symbol. The upper half is the function's file */
	struct id_map *resources;      /* by the index of the name */
	struct id_map *sources;        /* the same */
	GHashTable *string_numbers;
	json_t *strings;
	GArray *path; /* of struct frame, innermost first */
};

json_t *firefox_categories(void)
{
	static const struct {
		const char *name, *color;
	} fixed[CATEGORY_LANGUAGES] = {
		{ "Other", "grey" },   { "Native", "blue" },        { "Kernel", "orange" },
		{ "Runnable", "red" }, { "Sleeping", "lightblue" }, { "Uninterruptible", "purple" },
	};
	json_t *list = json_array();

	for (size_t i = 0; i < CATEGORY_LANGUAGES + LANGUAGE_COUNT - 1; i++) {
		bool is_fixed = i < CATEGORY_LANGUAGES;

		json_array_append_new(
			list,
			json_pack("{ss ss s[s]}", "name",
				  is_fixed ? fixed[i].name : language_name(i - CATEGORY_LANGUAGES + 1),
				  "color", is_fixed ? fixed[i].color : "yellow", "subcategories", "Other"));
	}
	return list;
}

unsigned int firefox_category_of_state(unsigned int state)
{
	return state < STATE_COUNT ? CATEGORY_RUNNABLE + state - STATE_RUNNABLE : CATEGORY_OTHER;
}

struct shared_tables *shared_tables_create(const struct profile *profile, struct naming naming)
{
	struct shared_tables *tables = g_new(struct shared_tables, 1);

	*tables = (struct shared_tables){
		.profile = profile,
		.symbols = symbol_index_create(profile, naming),
		.stacks = id_map_create(),
		.sampled_stacks = id_map_create(),
		.functions = id_map_create(),
		.resources = id_map_create(),
		.sources = id_map_create(),
		.string_numbers = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL),
		.strings = json_array(),
		.path = g_array_new(FALSE, FALSE, sizeof(struct frame)),
	};
	table_init(&tables->frames, FRAME_SHAPE);
	for (size_t i = 0; i < TABLES; i++)
		columns_init(&tables->tables[i], specs[i].columns);
	return tables;
}

void shared_tables_destroy(struct shared_tables *tables)
{
	struct id_map *maps[] = { tables->stacks, tables->sampled_stacks, tables->functions,
				  tables->resources, tables->sources };

	for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
		id_map_destroy(maps[i]);
	for (size_t i = 0; i < TABLES; i++)
		columns_deinit(&tables->tables[i]);
	table_deinit(&tables->frames);
	symbol_index_destroy(tables->symbols);
	g_hash_table_unref(tables->string_numbers);
	json_decref(tables->strings);
	g_array_unref(tables->path);
	g_free(tables);
}

uint32_t shared_tables_string(struct shared_tables *tables, const char *text)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(tables->string_numbers, text));

	if (!number) {
		/* The profiler's command line prints names as they are. */
		g_autofree char *escaped = text_escaped(text);

		json_array_append_new(tables->strings, json_string(escaped));
		number = json_array_size(tables->strings);
		g_hash_table_insert(tables->string_numbers, g_strdup(text), GUINT_TO_POINTER(number));
	}
	return number - 1;
}

/* The index of the row called @name in a table whose rows differ only in that; or -1 if @name is "". */
static int64_t named_row(struct shared_tables *tables, enum table_name table, struct id_map *known,
			 const char *name)
{
	if (!*name)
		return -1;

	struct id_entry *entry = id_map_add(known, shared_tables_string(tables, name));

	if (!entry->value) {
		entry->value = columns_add_row(&tables->tables[table]) + 1;
		columns_put(&tables->tables[table], entry->id);
	}
	return entry->value - 1;
}

/* Returns an entry of @tables->functions. A function has one file there, which is that of its first frame. */
static uint64_t function_of(struct shared_tables *tables, const struct frame *frame)
{
	struct id_entry *known = id_map_add(tables->functions, frame->symbol);

	if (known->value)
		return known->value;

	struct columns *columns = &tables->tables[FUNCTIONS];
	struct symbol symbol = symbol_index_symbol(tables->symbols, frame->symbol);
	profile_id file = symbol.script ?: frame->file;
	bool is_script = symbol_index_class(tables->symbols, frame->symbol).language != LANGUAGE_NONE;

	known->value = (uint64_t)file << 32 | (columns_add_row(columns) + 1);
	columns_put(columns, shared_tables_string(tables, symbol.name));
	columns_put(columns, named_row(tables, RESOURCES, tables->resources, symbol.library_name));
	columns_put_optional(
		columns, named_row(tables, SOURCES, tables->sources, profile_string(tables->profile, file)));
	columns_put_optional(columns, symbol_line(symbol) ?: INT64_C(-1));
	/* The profiler's "Script" switch then shows the language's own frames, whatever the language. */
	g_string_append(columns_cell(columns), is_script ? "true" : "false");
	return known->value;
}

static uint32_t frame_index(struct shared_tables *tables, const struct frame *frame)
{
	struct columns *columns = &tables->tables[FRAMES];
	uint32_t index = table_intern(&tables->frames, FRAME_SHAPE, frame) - 1;

	if (index < columns->rows)
		return index;

	uint64_t function = function_of(tables, frame);
	bool is_in_functions_file = !frame->file || frame->file == function >> 32;

	columns_add_row(columns);
	columns_put(columns, (uint32_t)function - 1);
	columns_put_optional(columns, frame->line && is_in_functions_file ? frame->line : INT64_C(-1));
	columns_put(columns, MIN(frame->inline_depth, UINT8_MAX));
	columns_put(columns, frame->category);
	return index;
}

/* Stacks go by their index plus one here, so @prefix is 0 for a root. */
static uint32_t descend(struct shared_tables *tables, uint32_t prefix, const struct frame *frame)
{
	struct columns *columns = &tables->tables[STACKS];
	uint32_t index = frame_index(tables, frame);
	struct id_entry *known = id_map_add(tables->stacks, (uint64_t)prefix << 32 | index);

	if (!known->value) {
		known->value = columns_add_row(columns) + 1;
		columns_put(columns, index);
		columns_put(columns, prefix ? known->value - prefix : 0);
	}
	return known->value;
}

static enum category category_of(struct shared_tables *tables, uint32_t symbol)
{
	enum language language = symbol_index_class(tables->symbols, symbol).language;
	uint32_t kind =
		profile_library(tables->profile, symbol_index_symbol(tables->symbols, symbol).library)->kind;

	if (language != LANGUAGE_NONE)
		return CATEGORY_LANGUAGES + language - 1;
	return kind == CODE_KERNEL ? CATEGORY_KERNEL : kind == CODE_NATIVE ? CATEGORY_NATIVE : CATEGORY_OTHER;
}

static void extend_path(struct shared_tables *tables, profile_id location)
{
	profile_id rest = profile_location(tables->profile, location)->line;
	size_t count;
	const uint32_t *symbols = symbol_index_location(tables->symbols, location, &count);

	for (size_t i = 0; i < count; i++) {
		const struct profile_line *line = next_symbols_line(tables->profile, &rest, i + 1 < count);
		struct frame frame = { symbols[i], line->file, line->number, count - 1 - i,
				       category_of(tables, symbols[i]) };

		g_array_append_val(tables->path, frame);
	}
}

static uint32_t add_stack(struct shared_tables *tables, const struct profile_sample *sample)
{
	profile_id at = sample->stack;
	uint32_t number =
		sample->stop == STOP_ROOT ? 0 : descend(tables, 0, &(struct frame){ TRUNCATED_SYMBOL });

	g_array_set_size(tables->path, 0);
	do
		extend_path(tables, profile_stack(tables->profile, at)->location);
	while ((at = symbol_index_caller(tables->symbols, sample->stack, at)));
	if (sample->state != STATE_RUNNING)
		g_array_index(tables->path, struct frame, 0).category =
			firefox_category_of_state(sample->state);
	for (unsigned int i = tables->path->len; i--;)
		number = descend(tables, number, &g_array_index(tables->path, struct frame, i));
	return number;
}

uint32_t shared_tables_stack(struct shared_tables *tables, const struct profile_sample *sample)
{
	uint64_t key = (uint64_t)sample->stack << 32 | sample->state << 1 | (sample->stop == STOP_ROOT);
	struct id_entry *known = id_map_add(tables->sampled_stacks, key);

	known->value = known->value ?: add_stack(tables, sample);
	return known->value - 1;
}

void shared_tables_append(GString *out, const struct shared_tables *tables)
{
	g_string_append(out, "\"shared\":{");
	for (size_t i = 0; i < TABLES; i++) {
		columns_append(out, specs[i].key, &tables->tables[i], "");
		g_string_append_c(out, ',');
	}
	g_string_append(out, "\"stringArray\":");
	text_append_json(out, tables->strings, JSON_COMPACT);
	g_string_append_c(out, '}');
}
