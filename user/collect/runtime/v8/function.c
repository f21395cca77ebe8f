#include "collect/runtime/v8/function.h"

#include "collect/runtime/v8/lines.h"
#include "collect/runtime/v8/names.h"

#define REPLACEMENT_CHARACTER 0xfffd
#define WASM_SCRIPT 3

/* The two halves of a surrogate pair may be in different segments, so all are joined first. */
static char *to_utf8(const GArray *units)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < units->len; i++) {
		gunichar character = g_array_index(units, uint16_t, i);
		gunichar next = i + 1 < units->len ? g_array_index(units, uint16_t, i + 1) : 0;

		if (character >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
			character = 0x10000 + ((character & 0x3ff) << 10 | (next & 0x3ff));
			i++;
		}
		g_string_append_unichar(
			text, character && g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
	}
	return g_string_free(text, FALSE);
}

/* To be freed. NULL if the walker could not read it. */
static char *take_text(struct walked_function *function, enum v8_part part)
{
	struct cursor segments = walked_part(function, part);
	g_autoptr(GArray) units = g_array_new(FALSE, FALSE, sizeof(uint16_t));

	if (!cursor_left(&segments))
		return NULL;
	while (cursor_left(&segments)) {
		uint16_t head = cursor_uint(&segments, sizeof(head)), ellipsis = 0x2026;
		struct cursor characters = cursor_take(&segments, head & V8_SEGMENT_SIZE);

		while (cursor_left(&characters)) {
			uint16_t unit = cursor_uint(&characters, head & V8_SEGMENT_IS_WIDE ? 2 : 1);

			g_array_append_val(units, unit);
		}
		if (head & V8_SEGMENT_IS_CUT)
			g_array_append_val(units, ellipsis);
	}
	walked_part_drop(function, part);
	return to_utf8(units);
}

/* What JavaScript calls to enter WebAssembly is a function of that module's script, named by a number. */
static bool is_wasm_export(const struct walked_function *function)
{
	struct cursor script = walked_part(function, V8_SCRIPT);

	cursor_bytes(&script, V8_SCRIPT_KIND);
	return cursor_uint(&script, sizeof(uint64_t)) >> 32 == WASM_SCRIPT;
}

enum function_verdict v8_function_examine(struct walked_process *process, struct walked_function *function)
{
	g_autofree char *name = take_text(function, V8_NAME), *script = take_text(function, V8_FILE);
	g_autofree char *path = script ? v8_script_path(script) : NULL;
	struct function_name named = {
		.name = name ? v8_plain_name(name) : NULL,
		.path = path,
		.explanation = "The names of some JavaScript functions were not in memory.",
		.is_internal = !function->parts[V8_SCRIPT].size && !script,
	};

	if (named.is_internal)
		named.library = V8_BUILTINS_LIBRARY;
	else
		named.library = script ? v8_script_library(path) : "[jit]";
	/* Some builtins have no name, such as those that resolve a promise. Their native frames say more. */
	if ((named.is_internal && (!name || !*name)) || is_wasm_export(function))
		return VERDICT_HIDDEN;
	named.start = v8_lines_examine(process, function);
	return walked_function_name(function, named);
}

struct frame_info *v8_placeholder(struct walked_process *process, enum v8_code_kind kind)
{
	static const struct {
		const char *name, *library;
	} kinds[] = {
		[V8_CODE_WASM] = { "(WebAssembly)", "[wasm]" },
		[V8_CODE_WASM_WRAPPER] = { "(WebAssembly wrapper)", "[wasm]" },
		[V8_CODE_REGEXP] = { "(RegExp)", "[regexp]" },
	};
	struct frame_info **info = &((struct v8_process *)process)->placeholders[kind];

	if (!*info) {
		struct runtime_function *function = runtime_function_create();

		function->name = g_ref_string_new(kinds[kind].name);
		function->library = g_ref_string_new(kinds[kind].library);
		*info = frame_info_create(function, 0);
		(*info)->is_placeholder = true;
		runtime_function_unref(function);
	}
	return frame_info_ref(*info);
}

void v8_placeholders_clear(struct walked_process *process)
{
	for (enum v8_code_kind kind = 0; kind < V8_CODE_KIND_COUNT; kind++)
		g_clear_pointer(&((struct v8_process *)process)->placeholders[kind], frame_info_unref);
}
