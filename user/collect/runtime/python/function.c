#include "collect/runtime/python/function.h"

#include "collect/runtime/python/bytecode.h"
#include "collect/runtime/python/heap.h"
#include "collect/runtime/python/methods.h"

_Static_assert(PYTHON_HEAD_BYTES <= LEAST_PART_BYTES, "any part must have room for any head");

/* Whether a part is as long as it says: it may have changed while it was copied. */
static bool is_whole(const struct walked_process *process, const struct walked_function *function,
		     enum python_part part)
{
	const struct function_part *object = &function->parts[part];

	return object->bytes && object->size &&
	       python_part_contents(&python_build_of(process)->layout, part, object->bytes).end ==
		       object->size;
}

static bool still_lives(const struct walked_process *process, const struct walked_function *function)
{
	size_t size = sizeof(uint64_t) * PYTHON_IDENTITY_WORDS;
	size_t start = python_build_of(process)->layout.code_lines + sizeof(uint64_t) - size;
	uint64_t words[PYTHON_IDENTITY_WORDS];

	return walked_fetch(process, function->address + start, words, size) &&
	       !memcmp(words, function->parts[PYTHON_HEAD].bytes + start, size);
}

/* The walker leaves out objects that are large or not in memory, as a frozen module's strings may not be. */
static bool fetch_part(struct walked_process *process, struct walked_function *function,
		       enum python_part part)
{
	const struct python_layout *layout = &python_build_of(process)->layout;
	uint64_t address =
		python_part_address(layout, part, function->address, function->parts[PYTHON_HEAD].bytes);
	g_autofree uint8_t *head = g_malloc0(PYTHON_HEAD_BYTES);

	return walked_fetch(process, address, head, python_part_head(layout, part)) &&
	       walked_part_fetch(process, function, part, address,
				 python_part_contents(layout, part, head).end) &&
	       is_whole(process, function, part) && still_lives(process, function);
}

/* The result is empty if the part cannot be read. @width may be NULL. */
static struct cursor contents_of(struct walked_process *process, struct walked_function *function,
				 enum python_part part, size_t *width)
{
	const struct function_part *object = &function->parts[part];
	bool was_dropped = object->is_settled && !object->bytes;

	if (was_dropped || (!is_whole(process, function, part) && !fetch_part(process, function, part))) {
		walked_part_drop(function, part);
		return cursor_over(NULL, 0);
	}

	struct python_contents contents =
		python_part_contents(&python_build_of(process)->layout, part, object->bytes);

	if (width)
		*width = contents.width;
	return cursor_over(object->bytes + contents.start, contents.end - contents.start);
}

/* To be freed. It is empty if the part cannot be read. */
static char *take_text(struct walked_process *process, struct walked_function *function,
		       enum python_part part)
{
	size_t width = 1;
	struct cursor characters = contents_of(process, function, part, &width);
	char *text = python_text(characters, width, part);

	walked_part_drop(function, part);
	return text;
}

static bool is_code_type(struct walked_process *process, uint64_t type)
{
	static const char expected[] = "code";
	uint64_t *known = &((struct python_process *)process)->code_type, name_address;
	char name[sizeof(expected)];

	if (!*known)
		*known = python_build_of(process)->code_type + process->bias;
	if (type != *known &&
	    walked_fetch(process, type + python_build_of(process)->layout.type_name, &name_address,
			 sizeof(name_address)) &&
	    walked_fetch(process, name_address, name, sizeof(name)) && !memcmp(name, expected, sizeof(name)))
		*known = type;
	return type == *known;
}

/* A package's folder says more than its file's name. */
static const char *library_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (slash && (g_str_equal(slash, "/__init__.py") || g_str_equal(slash, "/__main__.py")))
		slash = memrchr(path, '/', slash - path);
	return slash && slash[1] ? slash + 1 : *path ? path : "[python]";
}

static uint32_t first_line_of(const struct walked_function *function, const struct python_layout *layout)
{
	struct cursor field =
		cursor_over(function->parts[PYTHON_HEAD].bytes + layout->code_first_line, sizeof(uint32_t));

	return cursor_uint(&field, sizeof(uint32_t));
}

/* Before 3.11 code has only a plain name. Returns "Class.method", to be freed, or NULL. */
static char *qualify(struct walked_process *process, const struct walked_function *function, const char *name,
		     const char *path)
{
	const struct python_layout *layout = &python_build_of(process)->layout;
	struct cursor globals = walked_part(function, PYTHON_GLOBALS);
	struct python_code code = { function->address, cursor_uint(&globals, sizeof(uint64_t)),
				    python_word(function->parts[PYTHON_HEAD].bytes, layout->code_name), name,
				    path };

	/* Modules, lambdas and comprehensions have names in brackets. */
	if (!layout->frames_are_objects || !code.globals || !*name || *name == '<')
		return NULL;

	g_autofree char *qualified = python_method_name((struct python_process *)process, &code);

	return qualified && still_lives(process, function) ? g_steal_pointer(&qualified) : NULL;
}

enum function_verdict python_examine(struct walked_process *process, struct walked_function *function)
{
	const struct python_layout *layout = &python_build_of(process)->layout;
	const uint8_t *head = function->parts[PYTHON_HEAD].bytes;

	if (!is_whole(process, function, PYTHON_HEAD) ||
	    !is_code_type(process, python_word(head, layout->object_type)))
		return VERDICT_UNSOUND;
	/* The interpreter has a few shims of its own, which no traceback shows. */
	if (python_word(head, layout->code_name) == python_word(head, layout->code_file) &&
	    !first_line_of(function, layout))
		return VERDICT_HIDDEN;

	g_autofree char *name = take_text(process, function, PYTHON_NAME);
	g_autofree char *path = take_text(process, function, PYTHON_FILE);
	g_autofree char *qualified = qualify(process, function, name, path);

	return walked_function_name(function,
				    (struct function_name){ .name = qualified ?: name,
							    .path = path,
							    .library = library_of(path),
							    .start.line = first_line_of(function, layout),
							    .tier = TIER_INTERPRETED });
}

/* A function's own data is the map of its blocks. */
static void name_instructions(struct walked_process *process, const struct walked_frame *frame,
			      struct bytecode *running, struct bytecode *previous)
{
	const struct python_opcode *opcodes = python_opcodes(python_build_of(process)->minor);
	struct walked_function *function = frame->function;

	if (!frame->leaf_code)
		return;
	if (!function->own) {
		function->own =
			python_map_blocks(opcodes, contents_of(process, function, PYTHON_BYTECODE, NULL));
		walked_part_drop(function, PYTHON_BYTECODE);
	}
	python_name_instructions(opcodes, function->own, frame->offset, frame->leaf_code, running, previous);
}

void python_refine(struct walked_process *process, struct walked_frame *frame)
{
	struct bytecode running = { 0 }, previous = { 0 };

	name_instructions(process, frame, &running, &previous);
	frame->variant = (running.number + !!running.name) << 16 | (previous.number + !!previous.name);
}

struct frame_info *python_create_info(struct walked_process *process, const struct walked_frame *frame)
{
	struct frame_info *info = walked_info_create(frame, 0);
	struct cursor lines = contents_of(process, frame->function, PYTHON_LINES, NULL);

	walked_charge(process, cursor_left(&lines));
	info->lines->number = python_line_at(
		python_build_of(process)->minor, lines,
		first_line_of(frame->function, &python_build_of(process)->layout), frame->offset);
	name_instructions(process, frame, &info->bytecode, &info->previous);
	return info;
}
