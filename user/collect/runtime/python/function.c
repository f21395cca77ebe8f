#include "collect/runtime/python/function.h"

#include "base/hash.h"
#include "collect/process/procfs.h"
#include "collect/runtime/python/bytecode.h"

#define MAX_NAME_CHARACTERS 4096
#define ESCAPED_BYTES 0xdc00
#define REPLACEMENT_CHARACTER 0xfffd
#define MAX_OBJECT_BYTES (1 << 20)
/* For all parts that are too large for the walker. Any number of functions may share one such object. */
#define MAX_LARGE_PARTS_BYTES (4 << 20)
/* The rough cost of a function and of a frame info, with their entries in hash tables. */
#define FUNCTION_BYTES 512
#define INFO_BYTES 160
/* As the unwinder counts work: a read of another process costs as much as this many of its code. */
#define READS_IN_A_FETCH 32

struct python_function {
	uint64_t address;
	/* Each is a whole object, with room after it for any head. A part is taken only once. */
	uint8_t *parts[PYTHON_PART_COUNT];
	bool has_had[PYTHON_PART_COUNT];
	enum python_verdict verdict;
	struct runtime_function *named;
	GByteArray *blocks;
	GHashTable *infos;
};

struct python_function *python_function_create(uint64_t address)
{
	struct python_function *function = g_new0(struct python_function, 1);

	function->address = address;
	function->infos = g_hash_table_new_full(hash_number, NULL, NULL, (GDestroyNotify)frame_info_unref);
	return function;
}

void python_function_destroy(void *data)
{
	struct python_function *function = data;

	for (enum python_part part = 0; part < PYTHON_PART_COUNT; part++)
		g_free(function->parts[part]);
	g_clear_pointer(&function->named, runtime_function_unref);
	g_clear_pointer(&function->blocks, g_byte_array_unref);
	g_hash_table_unref(function->infos);
	g_free(function);
}

/* Takes @object, if it is as long as it says: it may have changed while it was copied. */
static void keep_part(struct python_function *function, struct python_process *process, enum python_part part,
		      uint8_t *object, size_t size)
{
	if (!size || python_part_contents(&process->build.layout, part, object).end != size) {
		g_free(object);
		return;
	}
	function->parts[part] = object;
	function->has_had[part] = true;
	if (size > MAX_PIECE_BYTES)
		process->large_bytes += size;
	else
		process->held_bytes += size + (part == PYTHON_HEAD ? FUNCTION_BYTES : 0);
}

static uint8_t *allocate_part(size_t size)
{
	return g_malloc0(MAX(size, PYTHON_HEAD_BYTES));
}

void python_function_add(struct python_function *function, struct python_process *process,
			 const struct walker_piece *piece, const uint8_t *bytes)
{
	if (piece->part < PYTHON_PART_COUNT && !function->has_had[piece->part])
		keep_part(function, process, piece->part,
			  memcpy(allocate_part(piece->size), bytes, piece->size), piece->size);
}

static bool fetch(const struct python_process *process, uint64_t address, void *buffer, size_t size)
{
	*process->code->reads += READS_IN_A_FETCH + size / 64;
	return process_memory_read(process->code->process->io, process->code->tid, address, buffer, size);
}

static bool still_lives(const struct python_function *function, const struct python_process *process)
{
	size_t size = sizeof(uint64_t) * PYTHON_IDENTITY_WORDS;
	size_t start = process->build.layout.code_lines + sizeof(uint64_t) - size;
	uint64_t words[PYTHON_IDENTITY_WORDS];

	return fetch(process, function->address + start, words, size) &&
	       !memcmp(words, function->parts[PYTHON_HEAD] + start, size);
}

/* The walker leaves out objects that are large or not in memory, as a frozen module's strings may not be. */
static void fetch_part(struct python_function *function, struct python_process *process,
		       enum python_part part)
{
	const struct python_layout *layout = &process->build.layout;
	uint64_t address = python_part_address(layout, part, function->address, function->parts[PYTHON_HEAD]);
	g_autofree uint8_t *head = allocate_part(0);

	function->has_had[part] = true;
	if (!fetch(process, address, head, python_part_head(layout, part)))
		return;

	uint64_t size = python_part_contents(layout, part, head).end;
	bool has_room = size <= MAX_PIECE_BYTES ||
			(size <= MAX_OBJECT_BYTES && process->large_bytes + size <= MAX_LARGE_PARTS_BYTES);
	g_autofree uint8_t *object = size && has_room ? allocate_part(size) : NULL;

	if (object && fetch(process, address, object, size) && still_lives(function, process))
		keep_part(function, process, part, g_steal_pointer(&object), size);
}

/* The result is empty if the part cannot be read. @width may be NULL. */
static struct cursor contents_of(struct python_function *function, struct python_process *process,
				 enum python_part part, size_t *width)
{
	if (!function->has_had[part])
		fetch_part(function, process, part);
	if (!function->parts[part])
		return cursor_over(NULL, 0);

	struct python_contents contents =
		python_part_contents(&process->build.layout, part, function->parts[part]);

	if (width)
		*width = contents.width;
	return cursor_over(function->parts[part] + contents.start, contents.end - contents.start);
}

static void append_character(GString *text, gunichar character, enum python_part part)
{
	/* That is how Python keeps the bytes of a path that are not UTF-8. */
	if (part == PYTHON_FILE && character >= ESCAPED_BYTES + 0x80 && character <= ESCAPED_BYTES + 0xff)
		g_string_append_c(text, (char)(character - ESCAPED_BYTES));
	else
		g_string_append_unichar(
			text, character && g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
}

/* A GRefString, or NULL. */
static char *take_text(struct python_function *function, struct python_process *process,
		       enum python_part part)
{
	size_t width = 1;
	struct cursor characters = contents_of(function, process, part, &width);
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < MAX_NAME_CHARACTERS && cursor_left(&characters); i++)
		append_character(text, cursor_uint(&characters, width), part);
	g_clear_pointer(&function->parts[part], g_free);
	return *text->str ? g_ref_string_new(text->str) : NULL;
}

static bool is_code_type(struct python_process *process, uint64_t type)
{
	static const char expected[] = "code";
	char name[sizeof(expected)];
	uint64_t name_address;

	if (type != process->build.code_type &&
	    fetch(process, type + process->build.layout.type_name, &name_address, sizeof(name_address)) &&
	    fetch(process, name_address, name, sizeof(name)) && !memcmp(name, expected, sizeof(name)))
		process->build.code_type = type;
	return type == process->build.code_type;
}

/* A package's folder says more than its file's name. */
static char *library_of(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	if (slash && (g_str_equal(slash, "/__init__.py") || g_str_equal(slash, "/__main__.py")))
		slash = memrchr(path, '/', slash - path);
	return g_ref_string_new(slash && slash[1] ? slash + 1 : path ?: "[python]");
}

static uint32_t first_line_of(const struct python_function *function, const struct python_layout *layout)
{
	struct cursor field =
		cursor_over(function->parts[PYTHON_HEAD] + layout->code_first_line, sizeof(uint32_t));

	return cursor_uint(&field, sizeof(uint32_t));
}

static enum python_verdict examine(struct python_function *function, struct python_process *process)
{
	const struct python_layout *layout = &process->build.layout;
	const uint8_t *head = function->parts[PYTHON_HEAD];

	if (!head || !is_code_type(process, python_word(head, layout->object_type)))
		return PYTHON_IS_NO_CODE;
	if (python_word(head, layout->code_name) == python_word(head, layout->code_file) &&
	    !first_line_of(function, layout))
		return PYTHON_IS_SHIM;
	function->named = runtime_function_create();
	function->named->tier = TIER_INTERPRETED;
	function->named->name = take_text(function, process, PYTHON_NAME);
	function->named->library_path = take_text(function, process, PYTHON_FILE);
	function->named->library = library_of(function->named->library_path);
	return PYTHON_IS_FUNCTION;
}

enum python_verdict python_function_examine(struct python_function *function, struct python_process *process)
{
	if (function->verdict == PYTHON_IS_UNEXAMINED)
		function->verdict = examine(function, process);
	return function->verdict;
}

static const GByteArray *blocks_of(struct python_function *function, struct python_process *process)
{
	if (!function->blocks) {
		function->blocks = python_map_blocks(python_opcodes(process->build.minor),
						     contents_of(function, process, PYTHON_BYTECODE, NULL));
		g_clear_pointer(&function->parts[PYTHON_BYTECODE], g_free);
	}
	return function->blocks;
}

static struct frame_info *create_info(struct python_function *function, struct python_process *process,
				      uint32_t offset)
{
	struct frame_info *info = frame_info_create(function->named, 1);
	char *path = function->named->library_path;
	struct cursor lines = contents_of(function, process, PYTHON_LINES, NULL);

	*process->code->reads += cursor_left(&lines) / 64;
	process->held_bytes += INFO_BYTES;
	info->offset = offset == UINT32_MAX ? 0 : offset;
	info->lines->file = path ? g_ref_string_acquire(path) : NULL;
	info->lines->number = python_line_at(lines, first_line_of(function, &process->build.layout), offset);
	return info;
}

struct frame_info *python_function_info(struct python_function *function, struct python_process *process,
					uint32_t offset, const uint8_t *leaf_code)
{
	struct bytecode running = { 0 }, previous = { 0 };

	if (leaf_code)
		python_name_instructions(python_opcodes(process->build.minor), blocks_of(function, process),
					 offset, leaf_code, &running, &previous);

	void *key = GSIZE_TO_POINTER((uint64_t)offset << 32 | (running.number + !!running.name) << 16 |
				     (previous.number + !!previous.name));
	struct frame_info *info = g_hash_table_lookup(function->infos, key);

	if (!info) {
		info = create_info(function, process, offset);
		info->bytecode = running;
		info->previous = previous;
		g_hash_table_insert(function->infos, key, info);
	}
	return frame_info_ref(info);
}
