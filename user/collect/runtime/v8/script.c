#include "collect/runtime/v8/script.h"

#include "base/search.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_COLUMN_OFFSET 32
#define MAX_SOURCE_CHARACTERS (32 << 20)
#define MAX_LINES (1 << 20)
#define MAX_KEPT_BYTES (16 << 20)
/* The rough cost of a script apart from its lines. */
#define SCRIPT_BYTES 160

struct v8_lines {
	/* Each worker's heap numbers its scripts from the start, so the address tells them apart. */
	uint64_t address;
	uint64_t id;
	uint32_t length;
	/* Characters after this many have no line. */
	uint32_t counted;
	GArray *starts;
};

struct line {
	uint64_t start;
};

static void clear_lines(void *lines)
{
	g_array_unref(((struct v8_lines *)lines)->starts);
}

static void unref_lines(void *lines)
{
	g_rc_box_release_full(lines, clear_lines);
}

void v8_scripts_clear(struct v8_scripts *scripts)
{
	g_clear_pointer(&scripts->lines, g_hash_table_unref);
	scripts->bytes = 0;
}

static void count_lines(void *context, const uint8_t *characters, size_t count, size_t width)
{
	struct v8_lines *lines = context;
	const uint8_t *at = characters, *end = characters + count * width;

	for (; lines->starts->len <= MAX_LINES && (at = memchr(at, '\n', end - at)); at++) {
		struct line next = { lines->counted + (at - characters) / width + 1 };

		if (width == 1 || ((at - characters) % 2 == 0 && !at[1]))
			g_array_append_val(lines->starts, next);
	}
	lines->counted += count;
}

static struct v8_lines *read_lines(struct v8_heap *heap, const struct v8_object *script,
				   const struct v8_object *source)
{
	struct v8_lines *lines = g_rc_box_new0(struct v8_lines);

	lines->address = script->value;
	lines->id = v8_word(script, V8_SCRIPT_ID);
	lines->length = v8_string_length(source);
	lines->starts = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct line)), 1);
	if (!v8_string_visit(heap, source, MIN(lines->length, MAX_SOURCE_CHARACTERS), count_lines, lines) ||
	    !v8_object_still_has(heap, script, SCRIPT_SOURCE)) {
		unref_lines(lines);
		return NULL;
	}
	if (lines->starts->len > MAX_LINES)
		lines->counted = g_array_index(lines->starts, struct line, MAX_LINES).start;
	return lines;
}

static void keep(struct v8_scripts *scripts, struct v8_lines *lines)
{
	if (scripts->bytes > MAX_KEPT_BYTES)
		v8_scripts_clear(scripts);
	if (!scripts->lines)
		scripts->lines = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, unref_lines);
	g_hash_table_replace(scripts->lines, &lines->address, g_rc_box_acquire(lines));
	scripts->bytes += SCRIPT_BYTES + lines->starts->len * sizeof(struct line);
}

/* Returns a new reference, or NULL if the source cannot be read. */
static struct v8_lines *find_lines(struct v8_scripts *scripts, struct v8_heap *heap,
				   const struct v8_object *script)
{
	struct v8_lines *lines = scripts->lines ? g_hash_table_lookup(scripts->lines, &script->value) : NULL;
	struct v8_object source;

	if (v8_member_read(heap, script, SCRIPT_SOURCE, &source) != V8_TYPE_STRING)
		return NULL;
	if (lines && lines->id == v8_word(script, V8_SCRIPT_ID) && lines->length == v8_string_length(&source))
		return g_rc_box_acquire(lines);
	lines = read_lines(heap, script, &source);
	if (lines)
		keep(scripts, lines);
	return lines;
}

/* The embedder gives offsets to a script that starts within a file. */
static struct source_start locate(const struct v8_source *source, int32_t character)
{
	const struct v8_object *script = &source->shared.script;
	const struct line *starts = (const void *)source->lines->starts->data;

	if (character < 0 || (uint32_t)character > source->lines->counted)
		return (struct source_start){ 0 };

	size_t passed = COUNT_UP_TO(starts, source->lines->starts->len, start, character);
	int64_t line = (int64_t)passed + v8_smi(v8_word(script, SCRIPT_LINE_OFFSET));
	int64_t column = (int64_t)character - (int64_t)starts[passed - 1].start + 1 +
			 (passed == 1 ? v8_smi(v8_word(script, SCRIPT_COLUMN_OFFSET)) : 0);

	return line > 0 ? (struct source_start){ line, MAX(column, 0) } : (struct source_start){ 0 };
}

bool v8_source_read(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t value,
		    struct v8_source *source)
{
	if (!v8_shared_read(heap, value, &source->shared))
		return false;
	source->lines = find_lines(scripts, heap, &source->shared.script);
	if (!source->lines || (uint32_t)source->shared.end > source->lines->length)
		return false;
	source->start = locate(source, source->shared.start);
	return true;
}

void v8_source_clear(struct v8_source *source)
{
	g_clear_pointer(&source->lines, unref_lines);
}

bool v8_source_line(const struct v8_source *source, int32_t character, uint32_t *line)
{
	*line = locate(source, character).line;
	return character < 0 || (character >= source->shared.start && character <= source->shared.end);
}
