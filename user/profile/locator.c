#include "profile/locator.h"

/* When gaps are filled, each library holds descriptors until its lines are in. */
#define LIBRARIES_AT_ONCE 64

static void add_note(struct locator *locator, profile_id library, const char *text)
{
	profile_add_note(locator->profile,
			 &(struct profile_note){ .run = locator->run,
						 .text = profile_add_string(locator->profile, text),
						 .library = library });
}

static profile_id add_library(struct locator *locator, const struct symbol_library *library)
{
	struct profile *profile = locator->profile;
	struct profile_library row = {
		.name = profile_add_string(profile, library->name),
		.path = profile_add_string(profile, library->path),
		.build_id = profile_add_string(profile, library->build_id),
		.kind = library->is_kernel ? CODE_KERNEL : CODE_NATIVE,
		.machine = library->machine,
		.problem = profile_add_string(profile, library->problem),
	};
	profile_id id = profile_add_library(profile, &row);

	for (size_t i = 0; library->notes && i < library->notes->len; i++)
		add_note(locator, id, library->notes->pdata[i]);
	return id;
}

static profile_id add_function(struct locator *locator, struct symbol_function *function)
{
	if (function->tag)
		return function->tag;
	struct profile_function row = {
		.library = add_library(locator, function->library),
		.name = profile_add_string(locator->profile, function->name),
		.linkage_name = profile_add_string(locator->profile, function->linkage_name),
		.start = function->start,
		.size = function->size,
	};

	function->tag = profile_add_function(locator->profile, &row);
	return function->tag;
}

static profile_id add_line(struct profile *profile, const struct symbol_line *line)
{
	if (!line)
		return 0;
	struct profile_line row = { .caller = add_line(profile, line->caller), .number = line->number };

	row.name = profile_add_string(profile, line->name);
	row.file = profile_add_string(profile, line->file);
	return profile_add_line(profile, &row);
}

static struct profile_location location_of(struct locator *locator, const struct symbol_answer *answer)
{
	profile_id function = add_function(locator, answer->function);

	return (struct profile_location){ function, add_line(locator->profile, answer->line),
					  answer->address - answer->function->start };
}

static profile_id add_location(struct locator *locator, const struct symbol_answer *answer)
{
	struct profile_location row = location_of(locator, answer);

	return profile_add_location(locator->profile, &row);
}

/* A function's addresses are renamed one after another, and one search of the code serves them all. */
void share_code(struct code_sharing *last, struct profile *profile, profile_id from, profile_id to)
{
	if (last->from == from && last->to == to && last->code_end == profile_code_end(profile))
		return;
	for (profile_id id = 1, end = profile_code_end(profile); id < end; id++) {
		struct profile_code piece = *profile_code(profile, id);

		if (piece.function != from)
			continue;
		piece.function = to;
		profile_add_code(profile, &piece);
	}
	*last = (struct code_sharing){ from, to, profile_code_end(profile) };
}

static void on_amendment(void *context, const struct symbol_answer *answer)
{
	struct locator *locator = context;
	struct profile_location old = *profile_location(locator->profile, answer->tag);
	struct profile_location row = location_of(locator, answer);

	if (answer->is_renamed && row.function != old.function)
		share_code(&locator->shared, locator->profile, old.function, row.function);
	row.line = old.line ?: row.line;
	profile_amend_location(locator->profile, answer->tag, &row);
}

static void on_note(void *context, const struct symbol_library *library, const char *text)
{
	add_note(context, library ? add_library(context, library) : 0, text);
}

struct locator *locator_create(struct symbolizer *symbolizer, struct profile *profile, profile_id run)
{
	struct locator *locator = g_new(struct locator, 1);

	*locator = (struct locator){ .symbolizer = symbolizer,
				     .kernel = symbolizer_kernel(symbolizer),
				     .profile = profile,
				     .run = run,
				     .in_kernel_text = id_map_create(),
				     .in_loaded_code = id_map_create() };
	symbolizer_listen(symbolizer, (struct symbol_listener){ on_amendment, on_note, locator });
	return locator;
}

void locator_destroy(struct locator *locator)
{
	symbolizer_stop_listening(locator->symbolizer);
	id_map_destroy(locator->in_kernel_text);
	id_map_destroy(locator->in_loaded_code);
	g_free(locator);
}

profile_id locate_in_file(struct locator *locator, struct binary *binary, uint64_t file_offset)
{
	struct symbol_answer *answer = symbolizer_find(locator->symbolizer, binary, file_offset);

	if (!answer->tag)
		answer->tag = add_location(locator, answer);
	return answer->tag;
}

void locator_add_function_at(struct locator *locator, struct binary *binary, uint64_t address)
{
	struct symbol_function *function = symbolizer_find_function(locator->symbolizer, binary, address);

	if (function)
		add_function(locator, function);
}

static profile_id locate_outside_known_text(struct locator *locator, uint64_t address)
{
	struct kernel_symbolizer *kernel = locator->kernel;
	uint64_t version = kernel_symbolizer_version(kernel, address);
	struct id_map *cache = version ? locator->in_loaded_code : locator->in_kernel_text;

	if (version && version != locator->loaded_code_version) {
		id_map_clear(cache);
		locator->loaded_code_version = version;
	}
	struct id_entry *entry = id_map_add(cache, address);

	if (!entry->value) {
		entry->value = add_location(locator, kernel_symbolizer_find(kernel, address));
		if (kernel_symbolizer_problem(kernel))
			add_note(locator, 0, kernel_symbolizer_problem(kernel));
	}
	return entry->value;
}

profile_id locate_in_kernel(struct locator *locator, uint64_t address)
{
	return id_map_value(locator->in_kernel_text, address) ?: locate_outside_known_text(locator, address);
}

profile_id locate_kernel_caller(struct locator *locator, uint64_t address, uint64_t callee)
{
	const struct profile *profile = locator->profile;
	profile_id function = profile_location(profile, locate_in_kernel(locator, callee))->function;
	const char *name = profile_string(profile, profile_function(profile, function)->name);

	return locate_in_kernel(locator, address + kernel_is_interrupt_entry(name));
}

bool location_is_gap(const struct profile *profile, profile_id id)
{
	const struct profile_location *location = profile_location(profile, id);
	const struct profile_function *function = profile_function(profile, location->function);
	const struct profile_library *library = profile_library(profile, function->library);

	return library->kind == CODE_NATIVE && library->build_id && (!function->name || !location->line);
}

/* By library: a GArray of struct recorded_address, for its locations that lack a name or a line. */
static GPtrArray *list_gaps(const struct profile *profile)
{
	GPtrArray *gaps = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (profile_id id = 0; id < profile_library_end(profile); id++)
		g_ptr_array_add(gaps, g_array_new(FALSE, FALSE, sizeof(struct recorded_address)));
	for (profile_id id = 1; id < profile_location_end(profile); id++) {
		const struct profile_location *location = profile_location(profile, id);
		const struct profile_function *function = profile_function(profile, location->function);
		struct recorded_address gap = {
			.address = function->start + location->offset,
			.function = { .name = profile_string(profile, function->name),
				      .linkage_name = profile_string(profile, function->linkage_name),
				      .start = function->start,
				      .size = function->size },
			.tag = id,
			.has_line = location->line,
		};

		if (location_is_gap(profile, id))
			g_array_append_val(gaps->pdata[function->library], gap);
	}
	return gaps;
}

static struct symbol_library recorded_library(const struct profile *profile, profile_id id)
{
	const struct profile_library *row = profile_library(profile, id);

	return (struct symbol_library){ .name = profile_string(profile, row->name),
					.path = profile_string(profile, row->path),
					.build_id = profile_string(profile, row->build_id),
					.problem =
						row->problem ? profile_string(profile, row->problem) : NULL,
					.machine = row->machine };
}

void locator_fill_gaps(struct locator *locator, symbolizer_progress *progress, void *context)
{
	g_autoptr(GPtrArray) gaps = list_gaps(locator->profile);
	size_t opened = 0;

	for (profile_id library = 1; library < gaps->len; library++) {
		const GArray *addresses = gaps->pdata[library];

		if (addresses->len &&
		    symbolizer_improve(locator->symbolizer, recorded_library(locator->profile, library),
				       (const struct recorded_address *)addresses->data, addresses->len) &&
		    ++opened % LIBRARIES_AT_ONCE == 0 &&
		    !symbolizer_finish(locator->symbolizer, UINT64_MAX, progress, context))
			return;
	}
	symbolizer_finish(locator->symbolizer, UINT64_MAX, progress, context);
}
