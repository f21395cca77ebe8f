#include "read/import/pprof_code.h"

#include "profile/format/format.h"
#include "read/import/rows.h"

/* In place of a location, for the root that marks a stack as not whole. */
#define TRUNCATED_LOCATION UINT64_MAX
/* A library with a problem has offsets in its file for addresses, and `symbolize` then reads them as such. */
#define FILE_OFFSETS "it is known only from a pprof profile"

struct mapping {
	profile_id library;
	uint64_t bias; /* what to take from an address */
};

struct function {
	struct profile_function names;
	profile_id file; /* string */
	uint32_t start_line;
	uint32_t start_column;
};

static void add_id(struct pprof_code *code, struct id_map *ids, uint64_t id, uint64_t value)
{
	if (!id || id_map_find(ids, id))
		code->file->fault = id ? "another has the same id" : "it has no id";
	id_map_add(ids, id)->value = value;
}

static uint32_t line_number(int64_t number)
{
	return number > 0 && number <= UINT32_MAX ? number : 0;
}

static struct profile_library own_library(struct pprof_file *file, const Pprof__Mapping *message)
{
	const Pprof__Library *own = message->library;

	return (struct profile_library){ .name = pprof_string(file, own->name),
					 .path = own->has_path ? pprof_string(file, message->path) : 0,
					 .kind = own->kind,
					 .machine = own->machine,
					 .problem = pprof_string(file, own->problem) };
}

static void take_mapping(void *context, const void *part)
{
	struct pprof_code *code = context;
	struct pprof_file *file = code->file;
	const Pprof__Mapping *message = part;
	struct profile_library library =
		message->library ? own_library(file, message)
				 : imported_library(file->profile, pprof_text(file, message->path),
						    is_kernel_address(message->start));
	/* One that spans all addresses has the ELF file's own. */
	bool has_file_offsets = message->start || message->limit != UINT64_MAX;

	library.build_id = pprof_string(file, message->build_id);
	if (has_file_offsets && library.kind == CODE_NATIVE && library.build_id)
		library.problem = profile_add_string(file->profile, FILE_OFFSETS);
	if (!code->mappings->len && library.path && !message->library)
		code->program = library.name;
	code->lacks &= ~(library.name ? RUN_CODE : 0);

	struct mapping mapping = { profile_add_library(file->profile, &library),
				   message->start - message->file_offset };

	g_array_append_val(code->mappings, mapping);
	add_id(code, code->mapping_ids, message->id, code->mappings->len);
}

static void take_function(void *context, const void *part)
{
	struct pprof_code *code = context;
	const Pprof__Function *message = part;
	profile_id name = pprof_string(code->file, message->name);
	profile_id linkage_name = pprof_string(code->file, message->linkage_name);
	struct function function = { .file = pprof_string(code->file, message->file),
				     .start_line = line_number(message->start_line),
				     .start_column = message->start_column };

	imported_names(code->file->profile, profile_string(code->file->profile, name ?: linkage_name),
		       &function.names);
	if (name && linkage_name && linkage_name != name)
		function.names.linkage_name = linkage_name;
	g_array_append_val(code->functions, function);
	add_id(code, code->function_ids, message->id, code->functions->len);
}

static const struct function *function_of(const struct pprof_code *code, const Pprof__Line *line)
{
	static const struct function none;
	uint64_t number = id_map_value(code->function_ids, line->function);

	if (!number && line->function)
		code->file->fault = "it refers to a function that the file lacks";
	return number ? &g_array_index(code->functions, struct function, number - 1) : &none;
}

/* The lines are innermost first, and the last is that of the function as compiled. */
static profile_id add_lines(struct pprof_code *code, const Pprof__Location *message, bool is_generated)
{
	profile_id id = 0;

	for (size_t i = message->n_lines; i--;) {
		const struct function *function = function_of(code, message->lines[i]);
		struct profile_line line = { .caller = id,
					     .name = id ? function->names.name : 0,
					     .file = function->file,
					     .number = line_number(message->lines[i]->number) };

		/* That is how a script's function is known where it was inlined. */
		if (line.name && is_generated) {
			line.start_line = function->start_line;
			line.start_column = function->start_column;
		}
		code->lacks &= ~(line.number ? RUN_PLACES : 0);
		if (line.number || message->n_lines > 1)
			id = profile_add_line(code->file->profile, &line);
	}
	return id;
}

/* Returns the offset in @function, which it completes. Another tool does not say where a function starts. */
static uint64_t place_in_function(struct pprof_code *code, const Pprof__Location *message,
				  struct mapping mapping, struct profile_function *function)
{
	const struct profile_library *library = profile_library(code->file->profile, mapping.library);
	const Pprof__Compiled *own = message->compiled;

	function->library = mapping.library;
	/* An absolute address of the kernel's is never kept. */
	if (!own)
		return library->kind == CODE_NATIVE && !is_kernel_address(message->address - mapping.bias)
			       ? message->address - mapping.bias
			       : 0;
	function->name = own->has_name ? function->name : 0;
	function->tier = own->tier;
	function->start = own->start;
	function->size = own->size;
	code->lacks &= ~(own->size ? RUN_PLACES : 0);
	return message->address - (library_is_script(library) ? 0 : own->start);
}

/* pprof itself takes a mapping that is missing for none. */
static struct mapping mapping_of(const struct pprof_code *code, const Pprof__Location *message)
{
	uint64_t number = id_map_value(code->mapping_ids, message->mapping);

	if (number)
		return g_array_index(code->mappings, struct mapping, number - 1);
	return (struct mapping){
		profile_add_library(code->file->profile, &(struct profile_library){ .kind = CODE_NATIVE }), 0
	};
}

static void take_location(void *context, const void *part)
{
	struct pprof_code *code = context;
	struct profile *profile = code->file->profile;
	const Pprof__Location *message = part;
	struct mapping mapping = mapping_of(code, message);
	struct profile_function function = { 0 };

	if (message->n_lines > MAX_LINE_DEPTH) {
		code->file->fault = "a chain of inlined calls is over the limit of 1,024";
		return;
	}
	if (message->n_lines)
		function = function_of(code, message->lines[message->n_lines - 1])->names;
	if (!message->mapping && g_str_equal(profile_string(profile, function.name), TRUNCATED)) {
		add_id(code, code->location_ids, message->id, TRUNCATED_LOCATION);
		return;
	}

	struct profile_location location = { .offset = place_in_function(code, message, mapping, &function) };

	location.function = profile_add_function(profile, &function);
	location.line = add_lines(code, message, profile_library(profile, mapping.library)->kind == CODE_JIT);
	add_id(code, code->location_ids, message->id, profile_add_location(profile, &location));
}

bool pprof_code_read(struct pprof_code *code, struct pprof_file *file, GError **error)
{
	*code = (struct pprof_code){ file,
				     g_array_new(FALSE, FALSE, sizeof(struct mapping)),
				     g_array_new(FALSE, FALSE, sizeof(struct function)),
				     id_map_create(),
				     id_map_create(),
				     id_map_create(),
				     .lacks = RUN_CODE | RUN_PLACES };
	return pprof_file_each(file, PPROF_MAPPINGS, take_mapping, code, error) &&
	       pprof_file_each(file, PPROF_FUNCTIONS, take_function, code, error) &&
	       pprof_file_each(file, PPROF_LOCATIONS, take_location, code, error);
}

void pprof_code_clear(struct pprof_code *code)
{
	g_clear_pointer(&code->mappings, g_array_unref);
	g_clear_pointer(&code->functions, g_array_unref);
	g_clear_pointer(&code->mapping_ids, id_map_destroy);
	g_clear_pointer(&code->function_ids, id_map_destroy);
	g_clear_pointer(&code->location_ids, id_map_destroy);
}

profile_id pprof_code_stack(const struct pprof_code *code, const uint64_t *locations, size_t count,
			    uint8_t *stop)
{
	struct pprof_file *file = code->file;
	unsigned int depth = 0;
	profile_id stack = 0;

	for (size_t i = count; i-- && !file->fault;) {
		uint64_t location = id_map_value(code->location_ids, locations[i]);

		if (!location)
			file->fault = "it refers to a location that the file lacks";
		else if (location == TRUNCATED_LOCATION)
			*stop = STOP_UNSTATED;
		else if (++depth > MAX_STACK_DEPTH)
			file->fault = "its stack is over the limit of 8,192 frames";
		else
			stack = profile_add_stack(file->profile, &(struct profile_stack){ stack, location });
	}
	return stack;
}
