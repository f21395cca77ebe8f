#include "symbols/file.h"

#include "symbols/demangle.h"

#define ANSWER_SHAPE ((struct table_shape){ sizeof(struct symbol_answer), sizeof(uint64_t) })
/* What an item costs besides its own size: its slot in an index, and its allocation. */
#define ITEM_OVERHEAD 32
#define MAX_SONAME_SEARCH_BYTES 8192
#define DELETED " (deleted)"

/* The cache */

static const char *keep_text(struct file *file, const char *text)
{
	if (!text || !*text)
		return NULL;
	if (!g_hash_table_contains(file->strings, text))
		file->string_bytes += strlen(text) + ITEM_OVERHEAD;
	return text_set_keep(file->strings, text);
}

static struct symbol_function *keep_function(struct file *file, const char *name, const char *linkage_name,
					     uint64_t start, uint64_t size)
{
	struct symbol_function *function = g_new(struct symbol_function, 1);

	*function = (struct symbol_function){
		.library = file->library,
		.name = keep_text(file, name),
		.linkage_name = g_strcmp0(name, linkage_name) ? keep_text(file, linkage_name) : NULL,
		.start = start,
		.size = size,
	};
	g_ptr_array_add(file->all_functions, function);
	return function;
}

/* Equal strings and callers have equal pointers, since each is kept once. */
static guint hash_line(const void *key)
{
	const struct symbol_line *line = key;
	uint64_t hash = hash_add(hash_add(hash_seed, line->number), (uintptr_t)line->caller);

	return hash_add(hash_add(hash, (uintptr_t)line->name), (uintptr_t)line->file);
}

static gboolean is_same_line(const void *left, const void *right)
{
	const struct symbol_line *a = left, *b = right;

	return a->caller == b->caller && a->name == b->name && a->file == b->file && a->number == b->number;
}

/* Returns the innermost line, or NULL if the chain is empty. */
static const struct symbol_line *keep_lines(struct file *file, const struct source_chain *chain)
{
	struct symbol_line *caller = NULL;

	for (size_t i = chain->count; i > 0; i--) {
		const struct source_frame *frame = &chain->frames[i - 1];
		struct symbol_line line = { caller, caller ? keep_text(file, frame->name) : NULL,
					    keep_text(file, frame->file), frame->number };

		if (caller && !line.name)
			break;
		caller = g_hash_table_lookup(file->lines, &line);
		if (!caller) {
			caller = g_memdup2(&line, sizeof(line));
			g_hash_table_add(file->lines, caller);
		}
	}
	return caller;
}

static struct symbol_answer *answer_at(const struct file *file, uint32_t row)
{
	return table_row(&file->answers, ANSWER_SHAPE, row);
}

size_t file_cached_bytes(const struct file *file)
{
	return file->answers.end * (sizeof(struct symbol_answer) + ITEM_OVERHEAD) +
	       file->all_functions->len * (sizeof(struct symbol_function) + ITEM_OVERHEAD) +
	       g_hash_table_size(file->lines) * (sizeof(struct symbol_line) + ITEM_OVERHEAD) +
	       file->string_bytes;
}

void file_clear_tags(struct file *file)
{
	for (uint32_t row = 1; row < file->answers.end; row++)
		answer_at(file, row)->tag = 0;
	for (size_t i = 0; i < file->all_functions->len; i++)
		((struct symbol_function *)file->all_functions->pdata[i])->tag = 0;
}

/* The library */

/* A section that the loader reads is never compressed. One that claims to be is ignored. */
static const struct binary_section *loaded_section(const struct binary *binary, const char *name)
{
	const struct binary_section *section = binary_section(binary, name);

	return section && !(section->flags & SHF_COMPRESSED) ? section : NULL;
}

static char *read_soname(const struct binary *binary)
{
	__attribute__((cleanup(section_deinit))) struct section dynamic;
	__attribute__((cleanup(section_deinit))) struct section strings;
	size_t word = binary_word_size(binary);
	uint8_t buffer[MAX_SONAME_SEARCH_BYTES];

	section_init(&dynamic, binary, loaded_section(binary, ".dynamic"));
	section_init(&strings, binary, loaded_section(binary, ".dynstr"));
	struct cursor entries = section_read(&dynamic, binary, 0, buffer, sizeof(buffer));

	for (uint64_t tag; (tag = cursor_uint(&entries, word)) != DT_NULL;) {
		uint64_t value = cursor_uint(&entries, word);

		if (tag == DT_SONAME)
			return section_string(&strings, binary, value);
	}
	return NULL;
}

/* liblzma.so.5.4.1 is known as liblzma.so.5, a name that also holds across upgrades. */
static char *short_name(const struct binary *binary, bool readable)
{
	g_autofree char *base = g_path_get_basename(binary->path);
	g_autofree char *soname = readable ? read_soname(binary) : NULL;

	if (soname && g_str_has_prefix(base, soname))
		return g_steal_pointer(&soname);
	return g_strndup(base, strlen(base) - (g_str_has_suffix(base, DELETED) ? strlen(DELETED) : 0));
}

static struct symbol_library *keep_library(struct file *file, const struct symbol_library *library)
{
	struct symbol_library *kept = g_new(struct symbol_library, 1);

	*kept = (struct symbol_library){ .name = keep_text(file, library->name) ?: "",
					 .path = keep_text(file, library->path),
					 .build_id = keep_text(file, library->build_id),
					 .problem = keep_text(file, library->problem),
					 .machine = library->machine,
					 .notes = g_ptr_array_new() };
	g_ptr_array_add(file->libraries, kept);
	return kept;
}

static void free_library(void *library)
{
	g_ptr_array_unref(((struct symbol_library *)library)->notes);
	g_free(library);
}

static struct symbol_library *describe_binary(struct file *file, const char *problem)
{
	const struct binary *binary = file->binary;
	g_autofree char *name = short_name(binary, !problem);

	return keep_library(file, &(struct symbol_library){ .name = name,
							    .path = binary->path,
							    .build_id = binary->build_id,
							    .problem = problem,
							    .machine = binary->machine });
}

static void set_library(struct file *file, struct symbol_library *library)
{
	file->library = library;
	file->unbounded = keep_function(file, NULL, NULL, 0, 0);
}

void file_note(struct file *file, const char *format, ...)
{
	const struct symbol_listener *listener = &file->context->listener;
	g_autoptr(GString) text = g_string_new(file->library->name);
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(g_string_append(text, ": "), format, arguments);
	va_end(arguments);
	const char *note = keep_text(file, text->str);

	if (g_ptr_array_find(file->library->notes, note, NULL))
		return;
	g_ptr_array_add(file->library->notes, (void *)note);
	if (listener->on_note)
		listener->on_note(listener->context, file->library, note);
}

struct file *file_create(const struct symbolizer_context *context, struct binary *binary,
			 const struct symbol_library *recorded)
{
	struct file *file = g_new0(struct file, 1);

	file->context = context;
	file->binary = binary ? binary_ref(binary) : NULL;
	file->functions = binary && !binary->problem ? functions_create(binary, context->search) : NULL;
	if (file->functions)
		file->functions->lister = context->lister;
	file->unlined = context->skips_dwarf ? NULL : g_array_new(FALSE, FALSE, sizeof(uint32_t));
	table_init(&file->answers, ANSWER_SHAPE);
	file->functions_by_start = g_hash_table_new(NULL, NULL);
	file->libraries = g_ptr_array_new_with_free_func(free_library);
	file->all_functions = g_ptr_array_new_with_free_func(g_free);
	file->lines = g_hash_table_new_full(hash_line, is_same_line, g_free, NULL);
	file->strings = text_set_create();
	set_library(file, binary && !recorded ? describe_binary(file, binary->problem)
					      : keep_library(file, recorded));
	return file;
}

void file_destroy(struct file *file)
{
	g_clear_pointer(&file->functions, functions_destroy);
	g_clear_pointer(&file->binary, binary_unref);
	g_clear_pointer(&file->unlined, g_array_unref);
	table_deinit(&file->answers);
	g_hash_table_unref(file->functions_by_start);
	g_ptr_array_unref(file->libraries);
	g_ptr_array_unref(file->all_functions);
	g_hash_table_unref(file->lines);
	g_hash_table_unref(file->strings);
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
	file->binary = binary_ref(binary);
	if (file->functions)
		file->functions->binary = binary_ref(binary);
}

/* Lookups */

/* NULL if no function with these bounds has been named yet. */
static struct symbol_function *known_function(const struct file *file, uint64_t start, uint64_t size)
{
	struct symbol_function *function =
		g_hash_table_lookup(file->functions_by_start, GSIZE_TO_POINTER(start));

	return function && function->size == size ? function : NULL;
}

/* Later addresses within the same bounds get this function too. */
static struct symbol_function *name_function(struct file *file, const char *name, const char *linkage_name,
					     uint64_t start, uint64_t size)
{
	struct symbol_function *function = keep_function(file, name, linkage_name, start, size);

	g_hash_table_insert(file->functions_by_start, GSIZE_TO_POINTER(start), function);
	return function;
}

static struct symbol_function *function_of(struct file *file, const struct function_match *match)
{
	struct symbol_function *known = known_function(file, match->start, match->size);
	g_autofree char *linkage_name = NULL;
	g_autofree char *name = known ? NULL : functions_name(file->functions, match, &linkage_name);

	return known ?: name_function(file, name, linkage_name, match->start, match->size);
}

static const struct symbol_line *go_line_of(struct file *file, const struct function_match *match,
					    uint64_t address)
{
	struct go_line lines[GO_MAX_INLINING];
	struct source_chain chain;

	chain.count = go_table_lines(file->functions->go, &match->go, address, lines);
	for (size_t i = 0; i < chain.count; i++)
		chain.frames[i] =
			(struct source_frame){ lines[i].name, lines[i].file, .number = lines[i].number };
	const struct symbol_line *line = keep_lines(file, &chain);

	for (size_t i = 0; i < chain.count; i++) {
		g_free(lines[i].name);
		g_free(lines[i].file);
	}
	return line;
}

/* Fills in @answer from its address. False if the file was overwritten or has stalled, which is final. */
static bool look_up(struct file *file, struct symbol_answer *answer)
{
	struct function_match match;
	bool has_bounds = functions_find(file->functions, answer->address, &match);

	answer->function = has_bounds ? function_of(file, &match) : file->unbounded;
	answer->line =
		has_bounds && match.source == NAMES_GO ? go_line_of(file, &match, answer->address) : NULL;
	if (binary_is_intact(file->binary)) {
		for (char *remark; (remark = g_queue_pop_head(&file->functions->remarks)); g_free(remark))
			file_note(file, "%s", remark);
		return true;
	}
	g_clear_pointer(&file->functions, functions_destroy);
	set_library(file, describe_binary(file, binary_is_stalled(file->binary)
							? BINARY_STALLED
							: "it was overwritten during the recording"));
	return false;
}

static void want_line(struct file *file, uint32_t row)
{
	if (file->unlined && !answer_at(file, row)->line)
		g_array_append_val(file->unlined, row);
}

static struct symbol_answer *add_answer(struct file *file, uint64_t file_offset)
{
	struct symbol_answer answer = { .key = file_offset };
	bool found = file->functions && binary_address_of(file->binary, file_offset, &answer.address) &&
		     look_up(file, &answer);

	if (!found)
		answer = (struct symbol_answer){ .key = file_offset,
						 .address = file_offset,
						 .function = file->unbounded };
	uint32_t row = table_intern(&file->answers, ANSWER_SHAPE, &answer);

	if (found)
		want_line(file, row);
	return answer_at(file, row);
}

/* This answer is not cached, so a later tick at the same address may get its name. */
static struct symbol_answer *answer_over_quota(struct file *file, uint64_t file_offset)
{
	struct symbol_function *function = file->over_quota.function;

	if (!function) {
		function = keep_function(file, NULL, NULL, 0, 0);
		function->library =
			describe_binary(file, "its owner's files were taking too long to read. Add "
					      "the names with `sysprof symbolize`");
	}
	file->over_quota = (struct symbol_answer){ .address = file_offset, .function = function };
	return &file->over_quota;
}

struct symbol_answer *file_find(struct file *file, uint64_t file_offset)
{
	uint32_t row = *table_slot(&file->answers, ANSWER_SHAPE, &file_offset);

	if (row || !file->functions)
		return row ? answer_at(file, row) : add_answer(file, file_offset);
	if (!cpu_quota_begin(file->context->quota, file->binary))
		return answer_over_quota(file, file_offset);
	struct symbol_answer *answer = add_answer(file, file_offset);

	cpu_quota_end(file->context->quota);
	return answer;
}

struct symbol_function *file_find_function(struct file *file, uint64_t address)
{
	struct symbol_function *function = NULL;
	struct function_match match;

	if (!file->functions || !binary_is_intact(file->binary) ||
	    !cpu_quota_begin(file->context->quota, file->binary))
		return NULL;
	g_autofree char *slot_name = functions_slot_name(file->functions, address);

	if (slot_name)
		function = known_function(file, address, sizeof(uint64_t))
				   ?: name_function(file, slot_name, NULL, address, sizeof(uint64_t));
	else if (functions_find(file->functions, address, &match))
		function = function_of(file, &match);
	cpu_quota_end(file->context->quota);
	return function;
}

/* Amendments */

static struct symbol_answer *unlined_at(const struct file *file, size_t index)
{
	return answer_at(file, g_array_index(file->unlined, uint32_t, index));
}

static void announce(const struct file *file, const struct symbol_answer *answer)
{
	const struct symbol_listener *listener = &file->context->listener;

	if (answer->tag && listener->on_amendment)
		listener->on_amendment(listener->context, answer);
}

static bool is_better(const struct symbol_function *found, const struct symbol_function *old)
{
	if (old->name)
		return false;
	/* A debug file has no FDEs, so a sizeless symbol that starts below the old bounds may be that of the
	 * code before. */
	return !old->size || (found->name && found->start >= old->start);
}

static void improve(struct file *file, struct symbol_answer *answer)
{
	struct symbol_answer found = { .address = answer->address };

	if (!file->functions || !look_up(file, &found))
		return;
	if (is_better(found.function, answer->function))
		answer->function = found.function;
	answer->line = answer->line ?: found.line;
	announce(file, answer);
}

void file_improve(struct file *file, const struct recorded_address *recorded, uint64_t address)
{
	const struct symbol_function *old = &recorded->function;
	struct symbol_answer answer = {
		.tag = recorded->tag,
		.address = address,
		.function = keep_function(file, old->name, old->linkage_name, old->start, old->size),
	};
	uint32_t row = table_append(&file->answers, ANSWER_SHAPE, &answer);

	improve(file, answer_at(file, row));
	if (!recorded->has_line)
		want_line(file, row);
}

void file_offer_debug_file(struct file *file, struct binary *debug)
{
	if (!file->binary) {
		file->binary = binary_ref(debug);
		file->functions = functions_create(debug, file->context->search);
	} else if (file->functions) {
		functions_offer_debug_file(file->functions, debug);
	}
	g_hash_table_remove_all(file->functions_by_start);
	for (size_t i = 0; i < file->unlined->len; i++)
		improve(file, unlined_at(file, i));
}

static int compare_addresses(const void *left, const void *right, void *file)
{
	uint64_t a = answer_at(file, *(const uint32_t *)left)->address;
	uint64_t b = answer_at(file, *(const uint32_t *)right)->address;

	return (a > b) - (a < b);
}

void file_sort_unlined(struct file *file, size_t count)
{
	qsort_r(file->unlined->data, count, sizeof(uint32_t), compare_addresses, file);
}

static const char *symbol_of(const struct symbol_function *function)
{
	return function->linkage_name ?: function->name ?: "";
}

/* DWARF gives the new name for each address of a function, and they all share one copy of it. */
static struct symbol_function *rename_function(struct file *file, const struct symbol_function *old,
					       const char *symbol)
{
	struct symbol_function *known = known_function(file, old->start, old->size);

	if (known && g_str_equal(symbol_of(known), symbol))
		return known;
	g_autofree char *name = demangle(symbol);

	return name_function(file, name, symbol, old->start, old->size);
}

struct source_query file_source_query(const struct file *file, size_t index)
{
	const struct symbol_answer *answer = unlined_at(file, index);
	const struct symbol_function *function = answer->function;

	return (struct source_query){ answer->address, function->start, function->size, symbol_of(function) };
}

void file_set_line(struct file *file, size_t index, const struct source_chain *chain)
{
	struct symbol_answer *answer = unlined_at(file, index);

	if (answer->line)
		return;
	if (chain->is_ambiguous)
		file_note(file,
			  "some lines and inlined calls are missing, because identical functions were folded "
			  "into one and its DWARF does not say which is which.");
	if (chain->symbol) {
		answer->function = rename_function(file, answer->function, chain->symbol);
		answer->is_renamed = true;
	}
	answer->line = keep_lines(file, chain);
	announce(file, answer);
}
