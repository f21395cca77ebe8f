#include "collect/runtime/v8/optimised.h"

#include "collect/runtime/v8/names.h"
#include "collect/runtime/v8/translations.h"

#define SHARED_WRAPPER_SHARED 8
#define DATA_TRANSLATIONS V8_ELEMENTS
/* An InliningPosition has the call's position, and then its function's index among the literals. */
#define INLINING_BYTES 16
#define OWN_FUNCTION (-1)
#define WEAK_BIT 2
#define EXIT_BYTES 4
#define MAX_FUNCTIONS 512
#define MAX_CALLS 4096
/* Any number of safepoints may share a long translation, so what is read does not bound the work. */
#define MAX_STEPS (2 << 20)

/* The words of deoptimization data, from its function on. */
enum data_member {
	DATA_SHARED,
	DATA_INLININGS,
	/* The code ends with exits to the interpreter. Eager ones are jumped to, and lazy ones are returned
	 * to. */
	DATA_EXITS_OFFSET,
	DATA_EAGER_COUNT,
	DATA_LAZY_COUNT,
	/* There is an entry for each exit. */
	DATA_ENTRIES,
};

enum entry_member {
	ENTRY_BYTECODE_OFFSET,
	ENTRY_TRANSLATION,
	/* In TurboFan's code, where the call of a lazy exit returns to while the code is valid. */
	ENTRY_RETURN_OFFSET,
	ENTRY_WORDS
};

/* The function that was compiled, or one that was inlined in it. */
struct function {
	struct v8_source source;
	char *name, *path;
	/* Read when it is first needed. */
	struct v8_source_map *bytecode;
};

typedef struct compilation {
	struct v8_heap *heap;
	struct v8_scripts *scripts;
	const struct v8_code *code;
	struct v8_object data, literals;
	GBytes *entries;
	/* By their values. */
	GHashTable *functions;
	struct function *own;
	/* The function of each call in @map. */
	GPtrArray *callees;
	struct v8_source_map *map;
	int64_t steps_left;
} Compilation;

static void destroy_function(void *data)
{
	struct function *function = data;

	v8_source_clear(&function->source);
	g_clear_pointer(&function->name, g_ref_string_release);
	g_clear_pointer(&function->path, g_ref_string_release);
	v8_source_map_destroy(function->bytecode);
	g_free(function);
}

static void clear_compilation(struct compilation *compilation)
{
	compilation->heap->steps += MAX_STEPS - compilation->steps_left;
	g_bytes_unref(compilation->entries);
	g_hash_table_unref(compilation->functions);
	g_ptr_array_unref(compilation->callees);
	v8_source_map_destroy(compilation->map);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compilation, clear_compilation)

static size_t data_offset(const struct compilation *compilation, enum data_member member)
{
	return compilation->heap->layout->release->fields->deoptimization_shared + member * sizeof(uint64_t);
}

static uint32_t data_number(const struct compilation *compilation, enum data_member member)
{
	return v8_smi(v8_word(&compilation->data, data_offset(compilation, member)));
}

/* UINT32_MAX if there is no such entry. */
static uint32_t entry_number(const struct compilation *compilation, uint64_t entry, enum entry_member member)
{
	struct cursor words = v8_cursor(compilation->entries);

	cursor_bytes(&words, (entry * ENTRY_WORDS + member) * sizeof(uint64_t));

	uint64_t word = cursor_uint(&words, sizeof(word));

	return words.failed ? UINT32_MAX : (uint32_t)v8_smi(word);
}

static struct function *find_function(struct compilation *compilation, uint64_t value)
{
	struct function *function = g_hash_table_lookup(compilation->functions, GSIZE_TO_POINTER(value));

	if (function || g_hash_table_size(compilation->functions) == MAX_FUNCTIONS)
		return function;
	function = g_new0(struct function, 1);
	if (!v8_source_read(compilation->heap, compilation->scripts, value, &function->source)) {
		destroy_function(function);
		return NULL;
	}
	g_hash_table_insert(compilation->functions, GSIZE_TO_POINTER(value), function);
	return function;
}

static bool read_names(struct v8_heap *heap, struct function *function)
{
	g_autofree char *name = v8_shared_name(heap, &function->source.shared);
	g_autofree char *script = v8_shared_script_name(heap, &function->source.shared);
	g_autofree char *path = script ? v8_script_path(script) : NULL;

	if (!name || !script)
		return false;
	function->name = g_ref_string_new(v8_plain_name(name));
	function->path = g_ref_string_new(path);
	return true;
}

static struct function *find_literal(struct compilation *compilation, int32_t index)
{
	struct v8_heap *heap = compilation->heap;
	uint64_t address = v8_address(compilation->literals.value) + V8_ELEMENTS + index * sizeof(uint64_t);
	uint64_t value, again;

	if (index == OWN_FUNCTION)
		return compilation->own;
	if ((uint32_t)index >= v8_length(&compilation->literals) ||
	    !heap->read(heap->context, address, &value, sizeof(value)))
		return NULL;

	size_t known = g_hash_table_size(compilation->functions);
	struct function *function = find_function(compilation, value & ~(uint64_t)WEAK_BIT);

	if (g_hash_table_size(compilation->functions) == known)
		return function;
	return heap->read(heap->context, address, &again, sizeof(again)) && again == value ? function : NULL;
}

static bool read_data(struct compilation *compilation, struct v8_function_id id)
{
	struct v8_heap *heap = compilation->heap;
	const struct v8_fields *fields = heap->layout->release->fields;
	struct v8_object *data = &compilation->data, own;

	if (v8_member_read(heap, &compilation->code->object, fields->code_data, data) != V8_TYPE_ARRAY ||
	    v8_member_read(heap, data, fields->deoptimization_literals, &compilation->literals) !=
		    V8_TYPE_ARRAY)
		return false;

	size_t start = data_offset(compilation, DATA_ENTRIES),
	       end = V8_ELEMENTS + v8_length(data) * sizeof(uint64_t);

	if (end < start)
		return false;
	if (v8_member_read(heap, data, data_offset(compilation, DATA_SHARED), &own) == V8_TYPE_SHARED_WRAPPER)
		own.value = v8_word(&own, SHARED_WRAPPER_SHARED);
	compilation->entries = v8_object_bytes(heap, data, start, end - start);
	compilation->own = find_function(compilation, own.value);
	return compilation->entries && compilation->own && v8_shared_is(&compilation->own->source.shared, id);
}

/* Moves @place into a new call of @function that is made there. */
static bool add_call(struct compilation *compilation, struct function *function, struct v8_place *place)
{
	if (!function || compilation->callees->len == MAX_CALLS ||
	    (!function->name && !read_names(compilation->heap, function)))
		return false;
	g_ptr_array_add(compilation->callees, function);
	place->inlining = v8_source_map_add_call(
		compilation->map,
		(struct v8_inlined_call){ function->name, function->path, function->source.start, *place });
	return true;
}

static bool find_place(const struct compilation *compilation, struct v8_position position,
		       struct v8_place *place)
{
	if (position.inlining >= (int32_t)compilation->callees->len)
		return false;

	const struct function *function = position.inlining == V8_NOT_INLINED
						  ? compilation->own
						  : compilation->callees->pdata[position.inlining];

	/* Maglev's positions do not move on in a loop whose first turn it has peeled off. */
	place->inlining = position.inlining;
	return v8_source_line(&function->source,
			      compilation->code->is_maglev ? V8_NO_CHARACTER : position.character,
			      &place->line);
}

static bool add_inlinings(struct compilation *compilation)
{
	g_autoptr(GBytes) bytes = v8_member_bytes(compilation->heap, &compilation->data,
						  data_offset(compilation, DATA_INLININGS));

	if (!bytes)
		return false;
	for (struct cursor inlinings = v8_cursor(bytes); cursor_left(&inlinings);) {
		struct cursor inlining = cursor_take(&inlinings, INLINING_BYTES);
		struct v8_position position = v8_position_of(cursor_uint(&inlining, sizeof(uint64_t)));
		int32_t literal = cursor_int(&inlining, sizeof(literal));
		struct v8_place place;

		if (inlining.failed || !find_place(compilation, position, &place) ||
		    !add_call(compilation, find_literal(compilation, literal), &place))
			return false;
	}
	return true;
}

/* Sets *@last to the offset of the last entry. */
static bool add_ranges(struct compilation *compilation, const GArray *entries, int32_t *last,
		       struct v8_place *place)
{
	*place = (struct v8_place){ compilation->code->is_maglev ? 0 : compilation->own->source.start.line,
				    V8_NOT_INLINED };
	*last = -1;
	for (size_t i = 0; i < entries->len; i++) {
		const struct v8_table_entry *entry = &g_array_index(entries, struct v8_table_entry, i);

		v8_source_map_add_range(compilation->map, *last, *place);
		*last = entry->offset;
		if (*last > (int64_t)compilation->code->size ||
		    !find_place(compilation, entry->position, place))
			return false;
	}
	/* Slow paths follow the last entry's own code, and have no entries. */
	v8_source_map_add_range(compilation->map, *last, V8_NOWHERE);
	return true;
}

/* A call that has a lazy exit is no slow path, so it may be at @last, in the last range. */
static void add_turbofan_returns(struct compilation *compilation, int32_t last, struct v8_place last_place)
{
	uint64_t eager = data_number(compilation, DATA_EAGER_COUNT),
		 count = eager + data_number(compilation, DATA_LAZY_COUNT);
	uint64_t exits = data_number(compilation, DATA_EXITS_OFFSET);
	/* Only padding may follow them. Builds that guard the targets of jumps have larger exits. */
	bool has_usual_exits = compilation->code->size - (exits + count * EXIT_BYTES) < EXIT_BYTES;

	for (uint64_t i = eager; i < count; i++) {
		uint32_t offset = entry_number(compilation, i, ENTRY_RETURN_OFFSET);

		if (!offset || offset > compilation->code->size)
			return;

		struct v8_place place =
			(int32_t)offset > last ? last_place : v8_source_map_at(compilation->map, offset - 1);

		v8_source_map_add_return(compilation->map, offset, place);
		if (has_usual_exits)
			v8_source_map_add_return(compilation->map, exits + i * EXIT_BYTES, place);
	}
}

/* Like add_call(), but many safepoints are within the same call. */
static bool enter_call(struct compilation *compilation, struct function *function, struct v8_place *place)
{
	for (int32_t i = compilation->callees->len; i-- > place->inlining + 1; compilation->steps_left--) {
		struct v8_place caller = v8_source_map_call(compilation->map, i)->caller;

		if (compilation->callees->pdata[i] == function && caller.line == place->line &&
		    caller.inlining == place->inlining) {
			place->inlining = i;
			return true;
		}
	}
	return add_call(compilation, function, place);
}

static bool find_translated_place(struct compilation *compilation, const GArray *frames,
				  struct v8_place *place)
{
	*place = V8_NOWHERE;
	for (size_t i = 0; i < frames->len; i++) {
		const struct v8_translated_frame *frame =
			&g_array_index(frames, struct v8_translated_frame, i);
		struct function *function = find_literal(compilation, frame->literal);

		if (compilation->steps_left < 0)
			return false;
		if (i ? !enter_call(compilation, function, place) : function != compilation->own)
			return false;
		if (!function->bytecode)
			function->bytecode = v8_map_bytecode(compilation->heap, &function->source)
						     ?: v8_source_map_create();
		place->line = v8_source_map_at(function->bytecode, frame->bytecode_offset).line;
	}
	return true;
}

/* The table follows the instructions. */
static GArray *read_safepoints(struct v8_heap *heap, const struct v8_code *code)
{
	const struct v8_maglev *maglev = heap->layout->release->maglev;
	g_autoptr(GBytes) head = v8_bytes_at(heap, code->start + code->size, V8_SAFEPOINT_HEAD_BYTES);
	g_autoptr(GBytes) table = head ? v8_bytes_at(heap, code->start + code->size,
						     v8_safepoints_size(maglev, v8_cursor(head)))
				       : NULL;

	return table ? v8_safepoints_decode(maglev, v8_cursor(table)) : NULL;
}

static bool add_maglev_returns(struct compilation *compilation)
{
	const struct v8_maglev *maglev = compilation->heap->layout->release->maglev;
	g_autoptr(GArray) safepoints = maglev ? read_safepoints(compilation->heap, compilation->code) : NULL;
	g_autoptr(GBytes) translations =
		v8_member_bytes(compilation->heap, &compilation->data, DATA_TRANSLATIONS);

	if (!safepoints || !translations)
		return false;
	for (size_t i = 0; i < safepoints->len; i++) {
		const struct v8_safepoint *safepoint = &g_array_index(safepoints, struct v8_safepoint, i);
		g_autoptr(GArray) frames =
			v8_translation_decode(maglev, v8_cursor(translations),
					      entry_number(compilation, safepoint->entry, ENTRY_TRANSLATION),
					      &compilation->steps_left);
		struct v8_place place;

		if (!frames || !find_translated_place(compilation, frames, &place))
			return false;
		v8_source_map_add_return(compilation->map, safepoint->offset, place);
		v8_source_map_add_return(compilation->map, safepoint->exit_offset, place);
	}
	return true;
}

static bool fill_map(struct compilation *compilation)
{
	const struct v8_code *code = compilation->code;
	g_autoptr(GArray) entries = v8_positions_read(compilation->heap, &code->object,
						      compilation->heap->layout->release->fields->code_table);
	struct v8_place last_place;
	int32_t last;

	if (!entries || (entries->len && !add_inlinings(compilation)) ||
	    !add_ranges(compilation, entries, &last, &last_place))
		return false;
	if (code->is_maglev)
		return add_maglev_returns(compilation);
	if (entries->len)
		add_turbofan_returns(compilation, last, last_place);
	return true;
}

struct v8_source_map *v8_map_optimised(struct v8_heap *heap, struct v8_scripts *scripts,
				       struct v8_function_id id, const struct v8_code *code)
{
	const struct v8_fields *fields = heap->layout->release->fields;
	g_auto(Compilation)
		compilation = { .heap = heap,
				.scripts = scripts,
				.code = code,
				.functions = g_hash_table_new_full(NULL, NULL, NULL, destroy_function),
				.callees = g_ptr_array_new(),
				.map = v8_source_map_create(),
				.steps_left = MAX_STEPS };

	if (!read_data(&compilation, id) || !fill_map(&compilation) ||
	    !v8_object_still_has(heap, &compilation.data, fields->deoptimization_literals) ||
	    !v8_object_still_has(heap, &code->object, fields->code_data))
		return NULL;
	return g_steal_pointer(&compilation.map);
}
