#include "symbols/file.h"

#include "symbols/demangle.h"
#include "symbols/library.h"

struct file *file_create(const struct naming_context *naming, profile_id library, struct binary *binary)
{
	struct file *file = g_new0(struct file, 1);

	file->naming = naming;
	file->library = library;
	file->binary = binary ? binary_ref(binary) : NULL;
	file->functions = binary && !binary->problem ? functions_create(binary, naming->search) : NULL;
	file->locations = id_map_create();
	file->function_ids = g_hash_table_new(NULL, NULL);
	file->unlined = naming->skips_dwarf ? NULL : g_array_new(FALSE, FALSE, sizeof(struct unlined));
	return file;
}

void file_destroy(struct file *file)
{
	g_clear_pointer(&file->functions, functions_destroy);
	g_clear_pointer(&file->binary, binary_unref);
	g_clear_pointer(&file->unlined, g_array_unref);
	id_map_destroy(file->locations);
	g_hash_table_unref(file->function_ids);
	g_free(file);
}

void file_suspend(struct file *file)
{
	if (file->functions)
		functions_suspend(file->functions);
	g_clear_pointer(&file->binary, binary_unref);
}

void file_resume(struct file *file, struct binary *binary)
{
	file_suspend(file);
	file->binary = binary_ref(binary);
	if (file->functions)
		functions_resume(file->functions, binary);
}

void file_note(const struct file *file, const char *format, ...)
{
	struct profile *profile = file->naming->profile;
	g_autoptr(GString) text =
		g_string_new(profile_string(profile, profile_library(profile, file->library)->name));
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(g_string_append(text, ": "), format, arguments);
	va_end(arguments);
	profile_add_note(profile, &(struct profile_note){ .run = file->naming->run,
							  .text = profile_add_string(profile, text->str),
							  .library = file->library });
}

static void note_remarks(const struct file *file)
{
	for (char *remark; (remark = functions_take_remark(file->functions)); g_free(remark))
		file_note(file, "%s", remark);
}

static void set_names(struct profile *profile, struct profile_function *function, const char *name,
		      const char *linkage_name)
{
	function->name = profile_add_string(profile, name);
	function->linkage_name =
		g_strcmp0(name, linkage_name) ? profile_add_string(profile, linkage_name) : 0;
}

static profile_id add_function(struct file *file, const struct function_match *match)
{
	struct profile *profile = file->naming->profile;
	profile_id id =
		GPOINTER_TO_UINT(g_hash_table_lookup(file->function_ids, GSIZE_TO_POINTER(match->start)));

	if (id && profile_function(profile, id)->size == match->size)
		return id;
	g_autofree char *linkage_name = NULL;
	g_autofree char *name = functions_name(file->functions, match, &linkage_name);
	struct profile_function function = { .library = file->library,
					     .start = match->start,
					     .size = match->size };

	set_names(profile, &function, name, linkage_name);
	id = profile_add_function(profile, &function);
	g_hash_table_insert(file->function_ids, GSIZE_TO_POINTER(match->start), GUINT_TO_POINTER(id));
	return id;
}

static profile_id add_lines(struct profile *profile, const struct source_chain *chain)
{
	profile_id caller = 0;

	for (size_t i = chain->count; i > 0; i--) {
		const struct source_frame *frame = &chain->frames[i - 1];
		struct profile_line line = {
			.caller = caller,
			.name = caller ? profile_add_string(profile, frame->name) : 0,
			.file = profile_add_string(profile, frame->file),
			.number = frame->number,
		};

		if (caller && !line.name)
			break;
		caller = profile_add_line(profile, &line);
	}
	return caller;
}

static profile_id add_go_lines(struct file *file, const struct function_match *match, uint64_t address)
{
	struct go_line lines[GO_MAX_INLINING];
	struct source_chain chain;

	chain.count = functions_go_lines(file->functions, match, address, lines);
	for (size_t i = 0; i < chain.count; i++)
		chain.frames[i] = (struct source_frame){ lines[i].name, lines[i].file, lines[i].number };
	profile_id line = add_lines(file->naming->profile, &chain);

	for (size_t i = 0; i < chain.count; i++) {
		g_free(lines[i].name);
		g_free(lines[i].file);
	}
	return line;
}

static struct profile_location unbounded(const struct file *file, profile_id library, uint64_t address)
{
	struct profile_function function = { .library = library };

	return (struct profile_location){ profile_add_function(file->naming->profile, &function), 0,
					  address };
}

/* False if the file has been overwritten, or has stalled. It then counts as unreadable. */
static bool look_up(struct file *file, uint64_t address, struct profile_location *location)
{
	struct function_match match;

	if (functions_find(file->functions, address, &match)) {
		location->function = add_function(file, &match);
		location->line = add_go_lines(file, &match, address);
		location->offset = address - match.start;
	} else {
		*location = unbounded(file, file->library, address);
	}
	if (binary_is_intact(file->binary)) {
		note_remarks(file);
		return true;
	}
	g_clear_pointer(&file->functions, functions_destroy);
	file->library = library_add(
		file->naming->profile, file->binary,
		binary_is_stalled(file->binary) ? BINARY_STALLED : "it was overwritten during the recording");
	return false;
}

static void want_line(struct file *file, profile_id location, uint64_t address)
{
	if (file->unlined && !profile_location(file->naming->profile, location)->line)
		g_array_append_vals(file->unlined, &(struct unlined){ address, location }, 1);
}

static profile_id add_location(struct file *file, uint64_t file_offset)
{
	struct profile_location location;
	uint64_t address;
	bool found = file->functions && binary_address_of(file->binary, file_offset, &address) &&
		     look_up(file, address, &location);

	if (!found)
		location = unbounded(file, file->library, file_offset);
	profile_id id = profile_add_location(file->naming->profile, &location);

	if (found)
		want_line(file, id, address);
	id_map_add(file->locations, file_offset)->value = id;
	return id;
}

/* It is not remembered, so a later tick at the same address may get its name. */
static profile_id add_hurried_location(struct file *file, uint64_t file_offset)
{
	if (!file->hurried)
		file->hurried = library_add(file->naming->profile, file->binary,
					    "its owner's files were taking too long to read. Add the names "
					    "with `sysprof symbolize`");
	struct profile_location location = unbounded(file, file->hurried, file_offset);

	return profile_add_location(file->naming->profile, &location);
}

profile_id file_locate(struct file *file, uint64_t file_offset)
{
	profile_id id = id_map_value(file->locations, file_offset);
	struct cpu_charge charge;

	if (id || !file->functions)
		return id ?: add_location(file, file_offset);
	if (!cpu_charge_begin(&charge, file->naming->quota, file->binary))
		return add_hurried_location(file, file_offset);
	id = add_location(file, file_offset);
	cpu_charge_end(&charge);
	return id;
}

void file_add_function_at(struct file *file, uint64_t address)
{
	struct function_match match;
	struct cpu_charge charge;

	if (!file->functions || !binary_is_intact(file->binary) ||
	    !cpu_charge_begin(&charge, file->naming->quota, file->binary))
		return;

	g_autofree char *name = functions_slot_name(file->functions, address);
	struct profile_function slot = { .library = file->library,
					 .name = profile_add_string(file->naming->profile, name),
					 .start = address,
					 .size = sizeof(uint64_t) };

	if (name)
		profile_add_function(file->naming->profile, &slot);
	else if (functions_find(file->functions, address, &match))
		add_function(file, &match);
	cpu_charge_end(&charge);
}

static bool is_better(const struct profile_function *found, const struct profile_function *old)
{
	if (old->name)
		return false;
	/* A debug file has no FDEs to end a sizeless symbol, but the recording knows where the next code
	 * starts. */
	return !old->size || (found->name && found->start >= old->start);
}

static void improve(struct file *file, profile_id id, uint64_t address)
{
	struct profile *profile = file->naming->profile;
	struct profile_location old = *profile_location(profile, id);
	struct profile_location found;

	if (!file->functions || !look_up(file, address, &found))
		return;
	if (!is_better(profile_function(profile, found.function), profile_function(profile, old.function))) {
		found.function = old.function;
		found.offset = old.offset;
	}
	found.line = old.line ?: found.line;
	profile_amend_location(profile, id, &found);
}

void file_improve(struct file *file, profile_id location, uint64_t address)
{
	improve(file, location, address);
	want_line(file, location, address);
}

void file_offer_debug_file(struct file *file, struct binary *debug)
{
	if (!file->binary) {
		file->binary = binary_ref(debug);
		file->functions = functions_create(debug, file->naming->search);
	} else if (file->functions) {
		functions_offer_debug_file(file->functions, debug);
	}
	g_hash_table_remove_all(file->function_ids);
	for (size_t i = 0; i < file->unlined->len; i++) {
		const struct unlined *unlined = &g_array_index(file->unlined, struct unlined, i);

		improve(file, unlined->location, unlined->address);
	}
}

struct source_query file_source_query(const struct file *file, const struct unlined *unlined)
{
	const struct profile *profile = file->naming->profile;
	const struct profile_function *function =
		profile_function(profile, profile_location(profile, unlined->location)->function);

	return (struct source_query){ unlined->address, function->start, function->size,
				      profile_string(profile, function->linkage_name ?: function->name) };
}

static void share_kept_code(struct profile *profile, profile_id from, profile_id to)
{
	for (profile_id id = 1, end = profile_code_end(profile); id < end; id++) {
		struct profile_code piece = *profile_code(profile, id);

		if (piece.function != from)
			continue;
		piece.function = to;
		profile_add_code(profile, &piece);
	}
}

/* Returns the function at the same address as @old that is called @symbol. Later locations get it too. */
static profile_id rename_function(struct file *file, profile_id old, const char *symbol)
{
	struct profile *profile = file->naming->profile;
	struct profile_function function = *profile_function(profile, old);
	g_autofree char *name = demangle(symbol);

	set_names(profile, &function, name, symbol);
	profile_id id = profile_add_function(profile, &function);
	void *key = GSIZE_TO_POINTER(function.start);

	if (g_hash_table_lookup(file->function_ids, key) != GUINT_TO_POINTER(id))
		share_kept_code(profile, old, id);
	g_hash_table_insert(file->function_ids, key, GUINT_TO_POINTER(id));
	return id;
}

void file_set_line(struct file *file, profile_id location, const struct source_chain *chain)
{
	struct profile *profile = file->naming->profile;
	struct profile_location value = *profile_location(profile, location);

	if (value.line)
		return;
	if (chain->is_ambiguous && !file->noted_folding)
		file_note(file,
			  "some lines and inlined calls are missing, because identical functions were folded "
			  "into one and its DWARF does not say which is which.");
	file->noted_folding |= chain->is_ambiguous;
	if (chain->symbol)
		value.function = rename_function(file, value.function, chain->symbol);
	value.line = add_lines(profile, chain);
	profile_amend_location(profile, location, &value);
}
