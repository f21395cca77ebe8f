#include "binary/gopclntab.h"

#include "base/cursor.h"
#include "io/read_cache.h"

#define MAX_SCANNED (256 << 20)
#define MAX_CANDIDATES 16
#define SCAN_BLOCK (24 * 4096) /* a whole number of words, and of relocations */
#define MAX_FUNCTIONS (4 << 20)
#define MAX_NAME 4096
/* How many runs of values one lookup may decode. It bounds the work that a crafted table can cause. */
#define MAX_STEPS (1 << 18)
#define READ_SIZE 128
#define CACHED_LINES 64
#define LONGEST_STEP 20
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* Where a program keeps its tables. All but the first three members are addresses. */
struct go_module {
	uint32_t layout;
	uint8_t instruction_unit;
	uint64_t function_count;
	uint64_t names;
	uint64_t unit_files;
	uint64_t file_names;
	uint64_t value_tables;
	uint64_t functions;
	/* Since 1.18, functions and their data are given as offsets from these. The last two may be 0. */
	uint64_t text;
	uint64_t text_end;
	uint64_t function_data;
};

/* Words of runtime.moduledata. */
enum {
	WORD_HEADER = 0,
	WORD_NAMES = 1,
	WORD_MAX_PC = 21,
	WORD_TEXT = 22,
	WORD_GOFUNC_1_18 = 38,
	WORD_GOFUNC_1_20 = 40,
	MODULE_WORDS = 48,
};

/* Yields the items of one size that fill a section. */
struct scan {
	const struct binary *binary;
	uint64_t address; /* of the item last yielded */
	uint64_t end;
	size_t size;
	struct cursor rest;
	uint8_t block[SCAN_BLOCK];
};

static struct scan *scan_create(const struct binary *binary, const struct binary_section *section,
				size_t size)
{
	struct scan *scan = g_new0(struct scan, 1);

	scan->binary = binary;
	scan->size = size;
	if (section) {
		scan->address = section->address - size;
		scan->end = section->address + MIN(section->size, MAX_SCANNED);
	}
	return scan;
}

static bool scan_next(struct scan *scan, struct cursor *item)
{
	scan->address += scan->size;
	if (scan->address >= scan->end)
		return false;
	if (!cursor_left(&scan->rest))
		scan->rest = cursor_over(scan->block,
					 binary_read(scan->binary, scan->address, scan->block, SCAN_BLOCK));
	*item = cursor_take(&scan->rest, scan->size);
	return !item->failed;
}

static bool is_layout(uint32_t magic)
{
	return magic == GO_1_16 || magic == GO_1_18 || magic == GO_1_20;
}

static bool read_header(const struct binary *binary, uint64_t address, struct go_module *module)
{
	uint8_t buffer[8 + 8 * 8];
	struct cursor bytes = cursor_over(buffer, binary_read(binary, address, buffer, sizeof(buffer)));
	size_t word = binary_word_size(binary);

	*module = (struct go_module){ .layout = cursor_uint(&bytes, 4) };
	uint64_t padding = cursor_uint(&bytes, 2);

	module->instruction_unit = cursor_uint(&bytes, 1);
	if (!is_layout(module->layout) || padding || !module->instruction_unit ||
	    cursor_uint(&bytes, 1) != word)
		return false;
	module->function_count = cursor_uint(&bytes, word);
	cursor_bytes(&bytes, word); /* how many files there are */
	if (module->layout != GO_1_16)
		module->text = cursor_uint(&bytes, word);
	module->names = address + cursor_uint(&bytes, word);
	module->unit_files = address + cursor_uint(&bytes, word);
	module->file_names = address + cursor_uint(&bytes, word);
	module->value_tables = address + cursor_uint(&bytes, word);
	module->functions = address + cursor_uint(&bytes, word);
	return !bytes.failed && address < module->names && module->names <= module->unit_files &&
	       module->unit_files <= module->file_names && module->file_names <= module->value_tables &&
	       module->value_tables <= module->functions && binary_segment_at(binary, module->functions);
}

/* Returns the header's address, or 0. When the system's linker makes a PIE, the table loses its section. */
static uint64_t find_header(const struct binary *binary, struct go_module *module)
{
	const struct binary_section *section =
		binary_section(binary, ".gopclntab") ?: binary_section(binary, ".data.rel.ro.gopclntab");

	if (section)
		return read_header(binary, section->address, module) ? section->address : 0;
	if (!binary_section(binary, ".go.buildinfo"))
		return 0;
	g_autofree struct scan *scan =
		scan_create(binary, binary_section(binary, ".data.rel.ro"), binary_word_size(binary));
	size_t candidates = 0;

	for (struct cursor item; candidates < MAX_CANDIDATES && scan_next(scan, &item);) {
		if (!is_layout(cursor_uint(&item, 4)) || (cursor_left(&item) && cursor_uint(&item, 2)))
			continue;
		if (read_header(binary, scan->address, module))
			return scan->address;
		candidates++;
	}
	return 0;
}

/* The runtime's description of the module is known by its first two words. */
static bool read_words(const struct binary *binary, uint64_t header, uint64_t names, uint64_t *words)
{
	const struct binary_section *section =
		binary_section(binary, ".go.module") ?: binary_section(binary, ".noptrdata");
	size_t word = binary_word_size(binary);
	g_autofree struct scan *scan = scan_create(binary, section, word);
	uint64_t previous = 0;

	for (struct cursor item; scan_next(scan, &item);) {
		uint64_t value = cursor_uint(&item, word);

		if (previous == header && value == names) {
			for (size_t i = 0; i < MODULE_WORDS; i++)
				binary_read(binary, scan->address + (i - WORD_NAMES) * word, &words[i], word);
			return true;
		}
		previous = value;
	}
	return false;
}

/* lld leaves a PIE's pointers zero in the file. Their values are in its relocations, which it sorts. */
static bool read_relocated_words(const struct binary *binary, uint64_t header, uint64_t names,
				 uint64_t *words)
{
	g_autofree struct scan *scan =
		scan_create(binary, binary_section(binary, ".rela.dyn"), sizeof(Elf64_Rela));
	uint64_t start = 0;

	for (struct cursor item; binary->is_64_bit && scan_next(scan, &item);) {
		uint64_t slot = cursor_uint(&item, 8);

		cursor_bytes(&item, 8);
		uint64_t value = cursor_uint(&item, 8);

		if (value == header && words[WORD_NAMES] != names)
			start = slot;
		if (start && (slot - start) / 8 < MODULE_WORDS)
			words[(slot - start) / 8] = value;
	}
	return words[WORD_HEADER] == header && words[WORD_NAMES] == names;
}

/*
 * runtime.moduledata changes without a new magic number. Since 1.26 the data lies within the table's section,
 * and the pointer to it is followed by the section's end. Before, it follows the start of the read-only data.
 */
static uint64_t find_function_data(const struct binary *binary, uint32_t layout, const uint64_t *words)
{
	const struct binary_section *section = binary_section(binary, ".gopclntab");
	size_t usual = layout == GO_1_18 ? WORD_GOFUNC_1_18 : WORD_GOFUNC_1_20;

	for (size_t i = usual; section && i + 1 < MODULE_WORDS; i++)
		if (words[i] - section->address < section->size &&
		    words[i + 1] == section->address + section->size)
			return words[i];
	return words[usual - 1] && words[usual - 1] <= words[usual] ? words[usual] : 0;
}

static bool find_module(const struct binary *binary, struct go_module *module)
{
	uint64_t header = find_header(binary, module);
	uint64_t words[MODULE_WORDS] = { 0 };

	if (!header || module->layout == GO_1_16)
		return header;
	if (read_words(binary, header, module->names, words) ||
	    read_relocated_words(binary, header, module->names, words)) {
		module->text = words[WORD_TEXT];
		module->text_end = words[WORD_MAX_PC];
		module->function_data = find_function_data(binary, module->layout, words);
	}
	return module->text;
}

struct go_table {
	const struct binary *binary;
	struct go_module module;
	/* Pairs of a start and a record's offset, by start, and then the end of the last function. */
	uint8_t *index;
	size_t field_size;
	struct read_cache *cache; /* by file offset */
};

/* runtime._func. The first four are offsets of tables of values by address; 0 is none. */
struct go_record {
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	uint32_t inline_indexes;
	uint32_t name;
	uint32_t unit;
	uint8_t id;
	uint8_t flags;
	uint64_t inline_tree; /* an address; 0 if it is not known */
};

/* Walks a table of values, one run of addresses at a time. */
struct runs {
	uint64_t start;
	uint64_t end;
	uint32_t value; /* UINT32_MAX is none */
	bool begun;
	uint64_t next_byte;
	struct cursor bytes;
	uint8_t buffer[READ_SIZE];
};

static size_t fetch(void *binary, uint64_t offset, void *buffer, size_t size)
{
	return binary_read_at(binary, offset, buffer, size);
}

static size_t read_bytes(const struct go_table *table, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset;

	size = binary_extent(table->binary, address, size, &offset);
	return read_cache_read(table->cache, offset, buffer, size);
}

static uint64_t read_uint(const struct go_table *table, uint64_t address, size_t size)
{
	uint64_t value = 0;

	read_bytes(table, address, &value, size);
	return value;
}

/* A string follows the NUL of the one before it, which is how a wrong offset is noticed. */
static char *read_string(const struct go_table *table, uint64_t strings, uint32_t offset,
			 uint64_t strings_end)
{
	char buffer[MAX_NAME + 1];

	if (offset >= strings_end - strings)
		return NULL;
	size_t size = read_bytes(table, strings + offset - 1, buffer, READ_SIZE);

	if (size == READ_SIZE && !memchr(buffer + 1, 0, size - 1))
		size = read_bytes(table, strings + offset - 1, buffer, MAX_NAME);
	buffer[size] = 0;
	return size > 1 && buffer[1] && (!offset || !buffer[0]) ? g_strdup(buffer + 1) : NULL;
}

static uint64_t index_field(const struct go_table *table, size_t field)
{
	struct cursor bytes = cursor_over(table->index + field * table->field_size, table->field_size);

	return cursor_uint(&bytes, table->field_size);
}

static uint64_t start_of(const struct go_table *table, size_t function)
{
	return table->module.text + index_field(table, 2 * function);
}

struct go_table *go_table_create(const struct binary *binary)
{
	struct go_module module;

	if (!find_module(binary, &module) ||
	    module.function_count > MIN(MAX_FUNCTIONS, binary->file_size / 8))
		return NULL;
	g_autoptr(GoTable) table = g_new(struct go_table, 1);
	size_t field_size = module.layout == GO_1_16 && binary->is_64_bit ? 8 : 4;
	size_t size = (2 * module.function_count + 1) * field_size;

	*table = (struct go_table){ binary, module, g_malloc(size), field_size,
				    read_cache_create(CACHED_LINES, fetch, (void *)binary) };
	if (binary_read(binary, module.functions, table->index, size) != size)
		return NULL;
	/* A linker that put code between the pieces of a huge text has shifted the functions. */
	if (module.text_end && module.text_end != start_of(table, module.function_count))
		return NULL;
	return g_steal_pointer(&table);
}

void go_table_destroy(struct go_table *table)
{
	if (!table)
		return;
	read_cache_destroy(table->cache);
	g_free(table->index);
	g_free(table);
}

static uint64_t read_inline_tree(const struct go_table *table, uint64_t funcdata)
{
	size_t size = table->field_size;

	if (table->module.layout == GO_1_16)
		return read_uint(table, (funcdata + size - 1) / size * size + FUNCDATA_INLINE_TREE * size,
				 size);
	uint64_t offset = read_uint(table, funcdata + FUNCDATA_INLINE_TREE * size, size);

	return offset != UINT32_MAX && table->module.function_data ? table->module.function_data + offset : 0;
}

static struct go_record read_record(const struct go_table *table, uint64_t address, bool with_inlining)
{
	uint8_t buffer[64];
	struct cursor bytes = cursor_over(buffer, read_bytes(table, address, buffer, sizeof(buffer)));
	struct go_record record = { 0 };

	cursor_bytes(&bytes, table->field_size); /* its start */
	record.name = cursor_uint(&bytes, 4);
	cursor_bytes(&bytes, 8); /* the size of its arguments, and its call of deferreturn */
	record.frame_sizes = cursor_uint(&bytes, 4);
	record.files = cursor_uint(&bytes, 4);
	record.lines = cursor_uint(&bytes, 4);
	uint64_t pcdata_count = cursor_uint(&bytes, 4);

	record.unit = cursor_uint(&bytes, 4);
	cursor_bytes(&bytes, table->module.layout == GO_1_20 ? 4 : 0); /* its first line */
	record.id = cursor_uint(&bytes, 1);
	record.flags = cursor_uint(&bytes, 1);
	cursor_bytes(&bytes, 1);
	uint64_t funcdata_count = cursor_uint(&bytes, 1);
	uint64_t pcdata = address + (bytes.at - buffer);

	if (with_inlining && pcdata_count > PCDATA_INLINE_INDEX)
		record.inline_indexes = read_uint(table, pcdata + 4 * PCDATA_INLINE_INDEX, 4);
	if (with_inlining && funcdata_count > FUNCDATA_INLINE_TREE)
		record.inline_tree = read_inline_tree(table, pcdata + 4 * pcdata_count);
	return record;
}

static void runs_init(struct runs *runs, const struct go_table *table, uint32_t offset, uint64_t start)
{
	runs->start = runs->end = start;
	runs->value = UINT32_MAX;
	runs->begun = false;
	runs->next_byte = table->module.value_tables + offset;
	runs->bytes = cursor_over(runs->buffer, 0);
}

/* A run is a zigzag change of value and then a length. No change, except at first, ends the table. */
static bool runs_next(struct runs *runs, const struct go_table *table, size_t *steps)
{
	if (++*steps > MAX_STEPS)
		return false;
	if (cursor_left(&runs->bytes) < LONGEST_STEP)
		runs->bytes = cursor_over(runs->buffer,
					  read_bytes(table, runs->next_byte, runs->buffer, READ_SIZE));
	const uint8_t *before = runs->bytes.at;
	uint32_t change = cursor_uleb(&runs->bytes);

	if (!change && runs->begun)
		return false;
	runs->begun = true;
	runs->value += -(change & 1) ^ (change >> 1);
	runs->start = runs->end;
	runs->end += (uint64_t)(uint32_t)cursor_uleb(&runs->bytes) * table->module.instruction_unit;
	runs->next_byte += runs->bytes.at - before;
	return !runs->bytes.failed;
}

static bool runs_seek(struct runs *runs, const struct go_table *table, uint64_t address, size_t *steps)
{
	while (runs_next(runs, table, steps))
		if (address < runs->end)
			return runs->value != UINT32_MAX;
	return false;
}

/* How many functions start at or below @address. The end of the last counts as one. */
static size_t rank(const struct go_table *table, uint64_t address)
{
	size_t passed = 0;

	for (size_t stride = 2 * MAX_FUNCTIONS; stride; stride /= 2)
		if (passed + stride <= table->module.function_count + 1 &&
		    start_of(table, passed + stride - 1) <= address)
			passed += stride;
	return passed;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	size_t next = rank(table, address);
	size_t steps = 0;
	struct runs runs;

	if (!next || next > table->module.function_count)
		return false;
	function->start = start_of(table, next - 1);
	function->record = table->module.functions + index_field(table, 2 * next - 1);
	struct go_record record = read_record(table, function->record, false);

	/* Every Go function has frame sizes, for exactly its length. */
	runs_init(&runs, table, record.frame_sizes, function->start);
	while (record.frame_sizes && runs.end < start_of(table, next) && runs_next(&runs, table, &steps))
		continue;
	function->end = MIN(runs.end, start_of(table, next));
	function->id = record.id;
	function->flags = record.flags;
	return address < function->end;
}

uint64_t go_table_next(const struct go_table *table, uint64_t address)
{
	size_t next = rank(table, address);

	return next < table->module.function_count && start_of(table, next) > address ? start_of(table, next)
										      : UINT64_MAX;
}

static char *read_name(const struct go_table *table, uint32_t offset)
{
	return read_string(table, table->module.names, offset, table->module.unit_files);
}

char *go_table_name(const struct go_table *table, const struct go_function *function)
{
	return read_name(table, read_record(table, function->record, false).name);
}

bool go_table_frame(const struct go_table *table, const struct go_function *function, uint64_t address,
		    struct go_frame *frame)
{
	size_t steps = 0;
	struct runs runs;

	runs_init(&runs, table, read_record(table, function->record, false).frame_sizes, function->start);
	if (!runs_seek(&runs, table, address, &steps) || runs.value > INT32_MAX)
		return false;
	*frame = (struct go_frame){ runs.start, MIN(runs.end, function->end), runs.value };
	return true;
}

/* The state of one lookup of lines. */
struct line_search {
	const struct go_table *table;
	const struct go_function *function;
	struct go_record record;
	size_t steps;
};

static bool value_at(struct line_search *search, uint32_t values, uint64_t address, uint32_t *value)
{
	struct runs runs;

	runs_init(&runs, search->table, values, search->function->start);
	if (!values || !runs_seek(&runs, search->table, address, &search->steps))
		return false;
	*value = runs.value;
	return true;
}

static struct go_line position_at(struct line_search *search, uint64_t address)
{
	const struct go_module *module = &search->table->module;
	struct go_line line = { 0 };
	uint32_t file;

	if (value_at(search, search->record.files, address, &file)) {
		uint64_t slot = module->unit_files + 4 * ((uint64_t)search->record.unit + file);

		line.file = read_string(search->table, module->file_names, read_uint(search->table, slot, 4),
					module->value_tables);
	}
	value_at(search, search->record.lines, address, &line.number);
	return line;
}

/* runtime.inlinedCall: the callee's name, and an instruction whose position is that of the call. */
static char *read_inlined_call(const struct line_search *search, uint64_t index, uint64_t *call_site)
{
	const struct go_table *table = search->table;
	uint64_t fields = search->record.inline_tree +
			  (table->module.layout == GO_1_20 ? 16 * index + 4 : 20 * index + 12);
	uint64_t name_and_site = read_uint(table, fields, 8);

	*call_site = search->function->start + (name_and_site >> 32);
	if (!search->record.inline_tree || *call_site >= search->function->end)
		return NULL;
	return read_name(table, (uint32_t)name_and_site);
}

size_t go_table_lines(const struct go_table *table, const struct go_function *function, uint64_t address,
		      struct go_line lines[GO_MAX_INLINING])
{
	struct line_search search = { table, function, read_record(table, function->record, true), 0 };
	size_t count = 0;
	uint32_t index;

	while (count < GO_MAX_INLINING) {
		struct go_line *line = &lines[count++];

		*line = position_at(&search, address);
		if (!value_at(&search, search.record.inline_indexes, address, &index)) {
			if (line->file && search.steps <= MAX_STEPS)
				return count;
			break;
		}
		line->name = read_inlined_call(&search, index, &address);
		if (!line->name)
			break;
	}
	/* Part of a chain would put a line in the wrong function. */
	for (size_t i = 0; i < count; i++) {
		g_free(lines[i].name);
		g_free(lines[i].file);
	}
	return 0;
}
