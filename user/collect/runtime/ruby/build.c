#include "collect/runtime/ruby/build.h"

#include <pthread.h>

#include "binary/dynamic.h"
#include "collect/runtime/common/thread_locals.h"
#include "collect/runtime/ruby/interpreter.h"

#define MAX_CONTEXT_WORDS 1024
#define MAX_DATA_BYTES (1 << 20)

/* The IDs that are built in differ in every version. Other things changed less often: see set_layout(). */
static const struct version {
	unsigned int major, minor;
	/* What the symbol table's count of IDs starts as. */
	uint64_t first_serial;
	uint16_t last_operator;
} versions[] = {
	{ 3, 1, 238, 169 }, { 3, 2, 241, 169 }, { 3, 3, 241, 169 }, { 3, 4, 246, 170 }, { 4, 0, 251, 171 },
};

static void set_layout(struct ruby_layout *layout, const struct version *version)
{
	unsigned int number = 10 * version->major + version->minor;

	layout->last_operator = version->last_operator;
	layout->has_short_strings = layout->pushes_early = number == 31;
	layout->body_extent = number == 31 ? 100 : 96;
	layout->body_lines = number == 31 ? 120 : 112;
	layout->frame_size = number <= 32 ? 64 : 56;
	layout->singleton_flag = number <= 33 ? 1 << 12 : 1 << 13;
	if (number == 31) {
		layout->class_form = CLASS_WITH_TABLE;
	} else if (number == 32) {
		layout->class_form = CLASS_WITH_SHAPE;
		layout->vm_shapes = 296 + 2 * sizeof(pthread_mutex_t);
	} else {
		layout->class_form = CLASS_WITH_FIELDS;
		layout->class_name = 152;
		layout->class_attached = number <= 34 ? 128 : 136;
	}
}

/* A release describes itself as "ruby 3.1.2p20 (" or "ruby 3.3.8 (". A preview has a word after its number.
 */
static const struct version *find_version(const struct binary *binary)
{
	struct exported_symbol symbol;
	char text[32] = "";

	if (dynamic_symbol_find(binary, "ruby_description", &symbol))
		binary_read(binary, symbol.address, text, sizeof(text) - 1);
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		g_autofree char *pattern = g_strdup_printf("^ruby %u\\.%u\\.\\d+(p\\d+)? ", versions[i].major,
							   versions[i].minor);

		if (g_regex_match_simple(pattern, text, G_REGEX_RAW, 0))
			return &versions[i];
	}
	return NULL;
}

/* From 3.3 the variable is not exported, and the walker tries each word of the file's block. */
static bool find_context(struct ruby_layout *layout, const struct binary *binary)
{
	uint64_t size = sizeof(uint64_t);

	if (!thread_local_find(binary, "ruby_current_ec", &layout->context) &&
	    !thread_local_find_block(binary, &layout->context, &size))
		return false;
	layout->context_words = MIN(size / sizeof(uint64_t), MAX_CONTEXT_WORDS);
	return true;
}

/*
 * The count of definitions starts as 1, and is linked a little after the symbol table. So are a few other
 * counts, which do no harm: the walker only asks whether any has changed.
 */
static void find_counters(struct ruby_layout *layout, uint64_t address, struct cursor words)
{
	size_t count = 0;

	for (size_t i = 0; i < RUBY_COUNTER_WORDS && cursor_left(&words) && count < RUBY_COUNTERS; i++)
		if (cursor_uint(&words, sizeof(uint64_t)) << 32 == 1UL << 32)
			layout->counter_words[count++] = i;
	layout->counters = count ? address : 0;
	for (; count < RUBY_COUNTERS; count++)
		layout->counter_words[count] = layout->counter_words[0];
}

/*
 * The symbol table is never exported. In the file it is a count followed by null pointers, and seldom does
 * anything else look like that. The walker believes only a table that has the ID which it is looking for.
 */
static void find_variables(struct ruby_layout *layout, const struct binary *binary, uint64_t first_serial)
{
	const struct binary_section *section = binary_section(binary, ".data");
	g_autoptr(GBytes) data = section ? binary_load_section(binary, section, MAX_DATA_BYTES) : NULL;
	const uint64_t table[] = { first_serial, 0, 0 };
	size_t size = 0, count = 0;
	const uint8_t *bytes = data ? g_bytes_get_data(data, &size) : NULL;

	for (size_t at = 0; at + sizeof(table) <= size && count < RUBY_SYMBOL_TABLES; at += sizeof(*table)) {
		if (memcmp(bytes + at, table, sizeof(table)) != 0)
			continue;
		if (!count)
			find_counters(layout, section->address + at, cursor_over(bytes + at, size - at));
		layout->symbols[count++] = section->address + at;
	}
}

const char *ruby_build_read(struct walked_build *walked, const struct binary *binary)
{
	struct ruby_build *build = (struct ruby_build *)walked;
	const struct version *version = find_version(binary);
	bool has_interpreter = ruby_interpreter_find(binary, &walked->interpreter[RUBY_RUN],
						     &walked->interpreter[RUBY_LOOP]);
	const struct binary_section *constants = binary_section(binary, ".rodata");
	struct exported_symbol vm;

	if (!version)
		return "Only releases of Ruby 3.1 to 4.0 are read, and this is another version or a preview.";
	set_layout(&build->layout, version);
	if (!has_interpreter || !find_context(&build->layout, binary))
		return "Its interpreter was not found in its file, which is no standard build of Ruby.";
	find_variables(&build->layout, binary, version->first_serial);
	if (dynamic_symbol_find(binary, "ruby_current_vm_ptr", &vm))
		build->layout.vm = vm.address;
	if (constants)
		build->constants = (struct code_range){ constants->address, constants->size };
	walked->layout = &build->layout;
	walked->layout_size = sizeof(build->layout);
	return NULL;
}
