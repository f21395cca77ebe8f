#include "binary/gopclntab.h"

#include "base/cursor.h"
#include "binary/gomodule.h"
#include "io/read_cache.h"

#define MAX_FUNCTIONS (4 << 20)
#define MAX_NAME 4096
/* How many runs of values one question may decode. It bounds the work that a crafted table can cause. */
#define MAX_STEPS (1 << 18)
#define WINDOW 128
#define CACHED_LINES 64
#define LONGEST_STEP 20
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

struct go_table {
	const struct binary *binary;
	struct go_module module;
	/* Pairs of a start and a record's offset, by start, and then the end of the last function. */
	uint8_t *index;
	size_t field_size;
	struct read_cache *cache; /* by file offset */
};

/* runtime._func. The first four are offsets of tables of values by address; 0 is none. */
struct record {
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
	uint8_t window[WINDOW];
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

/* The byte before a string ends the last one, unless the offset is wrong. */
static char *read_string(const struct go_table *table, uint64_t strings, uint32_t offset,
			 uint64_t strings_end)
{
	char buffer[MAX_NAME + 1];

	if (offset >= strings_end - strings)
		return NULL;
	size_t size = read_bytes(table, strings + offset - 1, buffer, WINDOW);

	if (size == WINDOW && !memchr(buffer + 1, 0, size - 1))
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

	if (!go_module_find(binary, &module) ||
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

static struct record read_record(const struct go_table *table, uint64_t address, bool with_inlining)
{
	uint8_t buffer[64];
	struct cursor bytes = cursor_over(buffer, read_bytes(table, address, buffer, sizeof(buffer)));
	struct record record = { 0 };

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
	runs->bytes = cursor_over(runs->window, 0);
}

/* A run is a zigzag change of value and then a length. No change, except at first, ends the table. */
static bool runs_next(struct runs *runs, const struct go_table *table, size_t *steps)
{
	if (++*steps > MAX_STEPS)
		return false;
	if (cursor_left(&runs->bytes) < LONGEST_STEP)
		runs->bytes =
			cursor_over(runs->window, read_bytes(table, runs->next_byte, runs->window, WINDOW));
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
	struct record record = read_record(table, function->record, false);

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

/* One question about lines. */
struct inquiry {
	const struct go_table *table;
	const struct go_function *function;
	struct record record;
	size_t steps;
};

static bool value_at(struct inquiry *inquiry, uint32_t values, uint64_t address, uint32_t *value)
{
	struct runs runs;

	runs_init(&runs, inquiry->table, values, inquiry->function->start);
	if (!values || !runs_seek(&runs, inquiry->table, address, &inquiry->steps))
		return false;
	*value = runs.value;
	return true;
}

static struct go_line position_at(struct inquiry *inquiry, uint64_t address)
{
	const struct go_module *module = &inquiry->table->module;
	struct go_line line = { 0 };
	uint32_t file;

	if (value_at(inquiry, inquiry->record.files, address, &file)) {
		uint64_t slot = module->unit_files + 4 * ((uint64_t)inquiry->record.unit + file);

		line.file = read_string(inquiry->table, module->file_names,
					read_uint(inquiry->table, slot, 4), module->value_tables);
	}
	value_at(inquiry, inquiry->record.lines, address, &line.number);
	return line;
}

/* runtime.inlinedCall: the callee's name, and an instruction whose position is that of the call. */
static char *read_inlined_call(const struct inquiry *inquiry, uint64_t index, uint64_t *call_site)
{
	const struct go_table *table = inquiry->table;
	uint64_t fields = inquiry->record.inline_tree +
			  (table->module.layout == GO_1_20 ? 16 * index + 4 : 20 * index + 12);
	uint64_t name_and_site = read_uint(table, fields, 8);

	*call_site = inquiry->function->start + (name_and_site >> 32);
	if (!inquiry->record.inline_tree || *call_site >= inquiry->function->end)
		return NULL;
	return read_name(table, (uint32_t)name_and_site);
}

size_t go_table_lines(const struct go_table *table, const struct go_function *function, uint64_t address,
		      struct go_line lines[GO_MAX_INLINING])
{
	struct inquiry inquiry = { table, function, read_record(table, function->record, true), 0 };
	size_t count = 0;
	uint32_t index;

	while (count < GO_MAX_INLINING) {
		struct go_line *line = &lines[count++];

		*line = position_at(&inquiry, address);
		if (!value_at(&inquiry, inquiry.record.inline_indexes, address, &index)) {
			if (line->file && inquiry.steps <= MAX_STEPS)
				return count;
			break;
		}
		line->name = read_inlined_call(&inquiry, index, &address);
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
