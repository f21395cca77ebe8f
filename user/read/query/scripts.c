#include "read/query/scripts.h"

#include "base/table.h"

/* A script that this many last parts of its path do not tell from another is shown with all of it. */
#define MOST_PATH_PARTS 5

struct script_row {
	uint64_t path;
	struct script script;
};

/* The functions of a script that have one name and, unless this is ANY_LINE, start on one line. */
struct namesakes {
	profile_id path;
	profile_id name;
	uint64_t line;
	uint64_t first_start;
	uint64_t are_several;
};

#define ANY_LINE UINT64_MAX
#define SCRIPT_SHAPE ((struct table_shape){ sizeof(struct script_row), offsetof(struct script_row, script) })
#define NAMESAKES_SHAPE                                                                                      \
	((struct table_shape){ sizeof(struct namesakes), offsetof(struct namesakes, first_start) })

struct scripts {
	const struct profile *profile;
	struct table rows;
	struct table namesakes;
	GStringChunk *places;
};

struct script_function script_function_compiled(const struct profile *profile, profile_id function)
{
	const struct profile_function *row = profile_function(profile, function);
	const struct profile_library *library = profile_library(profile, row->library);

	return (struct script_function){ library_is_script(library) ? library->path : 0, row->name,
					 row->start };
}

struct script_function script_function_inlined(const struct profile *profile, profile_id line)
{
	const struct profile_line *row = profile_line(profile, line);

	return (struct script_function){ row->name && row->start_line && !row->bytecode_name ? row->file : 0,
					 row->name, script_start(row->start_line, row->start_column) };
}

static const char *last_parts(const char *path, unsigned int count)
{
	const char *start = path + strlen(path);

	while (start && count--)
		start = memrchr(path, '/', start - path);
	return start && start[1] ? start + 1 : path;
}

static struct script *script_at(const struct scripts *scripts, uint32_t number)
{
	return &((struct script_row *)table_row(&scripts->rows, SCRIPT_SHAPE, number))->script;
}

static const char *path_at(const struct scripts *scripts, uint32_t number)
{
	const struct script_row *row = table_row(&scripts->rows, SCRIPT_SHAPE, number);

	return profile_string(scripts->profile, row->path);
}

static void add_script(struct scripts *scripts, profile_id path, profile_id library)
{
	profile_id name = profile_library(scripts->profile, library)->name;
	struct script_row row = { path, .script.library = library };

	row.script.name = row.script.place = name ? profile_string(scripts->profile, name)
						  : last_parts(profile_string(scripts->profile, path), 1);
	table_intern(&scripts->rows, SCRIPT_SHAPE, &row);
}

static struct namesakes *namesakes_of(struct scripts *scripts, struct script_function function, uint64_t line)
{
	return table_intern_row(
		&scripts->namesakes, NAMESAKES_SHAPE,
		&(struct namesakes){ function.path, function.name, line, function.start, false });
}

static void add_function(struct scripts *scripts, struct script_function function)
{
	const uint64_t lines[] = { ANY_LINE, (uint32_t)function.start };

	for (size_t i = 0; function.path && i < G_N_ELEMENTS(lines); i++) {
		struct namesakes *namesakes = namesakes_of(scripts, function, lines[i]);

		namesakes->are_several |= namesakes->first_start != function.start;
	}
}

/* Gives @parts of their paths to all scripts whose places are not their own. Returns whether there were any.
 */
static bool lengthen_places(struct scripts *scripts, unsigned int parts)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(hash_text, g_str_equal);
	g_autoptr(GHashTable) shared = g_hash_table_new(hash_text, g_str_equal);

	for (uint32_t i = 1; i < scripts->rows.end; i++)
		if (!g_hash_table_add(seen, (char *)script_at(scripts, i)->place))
			g_hash_table_add(shared, (char *)script_at(scripts, i)->place);
	for (uint32_t i = 1; i < scripts->rows.end; i++)
		if (g_hash_table_contains(shared, script_at(scripts, i)->place))
			script_at(scripts, i)->place = parts > MOST_PATH_PARTS
							       ? path_at(scripts, i)
							       : last_parts(path_at(scripts, i), parts);
	return g_hash_table_size(shared);
}

struct scripts *scripts_create(const struct profile *profile)
{
	struct scripts *scripts = g_new(struct scripts, 1);

	scripts->profile = profile;
	scripts->places = g_string_chunk_new(256);
	table_init(&scripts->rows, SCRIPT_SHAPE);
	table_init(&scripts->namesakes, NAMESAKES_SHAPE);
	for (profile_id id = 1; id < profile_library_end(profile); id++)
		if (library_is_script(profile_library(profile, id)))
			add_script(scripts, profile_library(profile, id)->path, id);
	for (profile_id id = 1; id < profile_function_end(profile); id++)
		add_function(scripts, script_function_compiled(profile, id));
	for (profile_id id = 1; id < profile_line_end(profile); id++) {
		struct script_function function = script_function_inlined(profile, id);

		if (function.path)
			add_script(scripts, function.path, 0);
		add_function(scripts, function);
	}
	for (unsigned int parts = 2; parts <= MOST_PATH_PARTS + 1 && lengthen_places(scripts, parts);)
		parts++;
	return scripts;
}

void scripts_destroy(struct scripts *scripts)
{
	table_deinit(&scripts->rows);
	table_deinit(&scripts->namesakes);
	g_string_chunk_free(scripts->places);
	g_free(scripts);
}

struct script scripts_at(const struct scripts *scripts, profile_id path)
{
	return *script_at(scripts,
			  *table_slot(&scripts->rows, SCRIPT_SHAPE, &(struct script_row){ .path = path }));
}

const char *scripts_place_of(struct scripts *scripts, struct script_function function, bool whole_path)
{
	const char *file = whole_path ? profile_string(scripts->profile, function.path)
				      : scripts_at(scripts, function.path).place;
	uint32_t line = function.start, column = function.start >> 32;

	if (!line || !namesakes_of(scripts, function, ANY_LINE)->are_several)
		return file;

	g_autofree char *place = namesakes_of(scripts, function, line)->are_several
					 ? g_strdup_printf("%s:%u:%u", file, line, column)
					 : g_strdup_printf("%s:%u", file, line);

	return g_string_chunk_insert(scripts->places, place);
}
