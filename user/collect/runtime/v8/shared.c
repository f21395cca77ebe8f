#include "collect/runtime/v8/shared.h"

#define SHARED_DATA 8
#define INTERPRETER_DATA_BYTECODE 8
/* These are the lowest of a ScopeInfo's flags. */
#define SCOPE_TYPE_MASK 0xf

struct v8_function_id v8_function_id_of(const struct v8_release *release, struct cursor shared,
					struct cursor script)
{
	cursor_bytes(&shared, release->fields->shared_literal_id);
	cursor_bytes(&script, V8_SCRIPT_ID);
	return (struct v8_function_id){ v8_smi(cursor_uint(&script, sizeof(uint64_t))),
					cursor_int(&shared, sizeof(int32_t)) };
}

/* The offsets of what follows the locals in a ScopeInfo. That of a name is 0 if it has no place. */
struct scope_places {
	uint64_t name, inferred_name, range;
};

static struct scope_places find_places(const struct v8_release *release, const struct v8_object *scope_info)
{
	uint32_t flags = v8_uint32(scope_info, release->fields->scope_flags);
	uint64_t locals = (uint32_t)v8_smi(v8_word(scope_info, V8_SCOPE_LOCAL_COUNT));
	uint64_t words = ((int)(flags & SCOPE_TYPE_MASK) == release->long_scope_type) +
			 (locals < V8_SCOPE_MANY_LOCALS ? locals : 1) + locals +
			 !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE);
	uint64_t next = release->fields->scope_locals + words * sizeof(uint64_t);
	struct scope_places places = { 0 };

	if (flags & V8_SCOPE_HAS_NAME) {
		places.name = next;
		next += 2 * sizeof(uint64_t);
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
		places.inferred_name = next;
		next += sizeof(uint64_t);
	}
	places.range = release->fields->scope_range ?: next;
	return places;
}

static bool read_scope_words(struct v8_heap *heap, const struct v8_shared *shared, uint64_t offset,
			     uint64_t *words, size_t count)
{
	g_autoptr(GBytes) bytes = v8_object_bytes(heap, &shared->scope_info, offset, count * sizeof(*words));

	if (bytes)
		memcpy(words, g_bytes_get_data(bytes, NULL), count * sizeof(*words));
	return bytes;
}

static bool read_script(struct v8_heap *heap, struct v8_shared *shared)
{
	size_t member = heap->layout->release->fields->shared_script;

	if (v8_member_read(heap, &shared->object, member, &shared->script) == V8_TYPE_DEBUG_INFO)
		v8_member_read(heap, &shared->script, V8_DEBUG_INFO_SCRIPT, &shared->script);
	return shared->script.type == V8_TYPE_SCRIPT;
}

bool v8_shared_read(struct v8_heap *heap, uint64_t value, struct v8_shared *shared)
{
	const struct v8_release *release = heap->layout->release;
	const struct v8_fields *fields = release->fields;
	uint64_t range[2];

	if (v8_object_read(heap, value, &shared->object) != V8_TYPE_SHARED || !read_script(heap, shared) ||
	    v8_member_read(heap, &shared->object, fields->shared_scope_info, &shared->scope_info) !=
		    V8_TYPE_SCOPE_INFO ||
	    !read_scope_words(heap, shared, find_places(release, &shared->scope_info).range, range, 2))
		return false;
	shared->id = v8_function_id_of(release, cursor_over(shared->object.head, V8_HEAD_BYTES),
				       cursor_over(shared->script.head, V8_HEAD_BYTES));
	shared->start = v8_smi(range[0]);
	shared->end = v8_smi(range[1]);
	return v8_object_still_has(heap, &shared->object, fields->shared_scope_info);
}

/* A name that is missing is a Smi, or `undefined`. That must not be mistaken for a string that has moved. */
static char *text_or_empty(struct v8_heap *heap, uint64_t value)
{
	struct v8_object object;

	if (!(value & 1))
		return g_strdup("");
	v8_object_read(heap, value, &object);
	return object.type == V8_TYPE_ODDBALL ? g_strdup("") : v8_string_text(heap, &object);
}

static char *name_at(struct v8_heap *heap, const struct v8_shared *shared, uint64_t place)
{
	uint64_t value = 0, again = 0;

	if (place && !read_scope_words(heap, shared, place, &value, 1))
		return NULL;

	g_autofree char *name = text_or_empty(heap, value);

	if (place &&
	    !heap->read(heap->context, v8_address(shared->scope_info.value) + place, &again, sizeof(again)))
		return NULL;
	return again == value ? g_steal_pointer(&name) : NULL;
}

char *v8_shared_name(struct v8_heap *heap, const struct v8_shared *shared)
{
	const struct v8_release *release = heap->layout->release;
	struct scope_places places = find_places(release, &shared->scope_info);
	g_autofree char *name = name_at(heap, shared, places.name);

	if (name && !*name) {
		g_free(name);
		name = name_at(heap, shared, places.inferred_name);
	}
	return v8_object_still_has(heap, &shared->object, release->fields->shared_scope_info)
		       ? g_steal_pointer(&name)
		       : NULL;
}

char *v8_shared_script_name(struct v8_heap *heap, const struct v8_shared *shared)
{
	g_autofree char *name = text_or_empty(heap, v8_word(&shared->script, V8_SCRIPT_NAME));

	return v8_object_still_has(heap, &shared->script, V8_SCRIPT_NAME) ? g_steal_pointer(&name) : NULL;
}

bool v8_bytecode_read(struct v8_heap *heap, uint64_t holder, struct v8_object *bytecode)
{
	/* Each of these takes the place of the next in a function, and holds it. */
	if (v8_object_read(heap, holder, bytecode) == V8_TYPE_CODE)
		v8_member_read(heap, bytecode, heap->layout->release->fields->code_data, bytecode);
	if (bytecode->type == V8_TYPE_INTERPRETER_DATA)
		v8_member_read(heap, bytecode, INTERPRETER_DATA_BYTECODE, bytecode);
	return bytecode->type == V8_TYPE_BYTECODE;
}

bool v8_shared_bytecode(struct v8_heap *heap, const struct v8_shared *shared, struct v8_object *bytecode)
{
	return v8_bytecode_read(heap, v8_word(&shared->object, SHARED_DATA), bytecode) &&
	       v8_object_still_has(heap, &shared->object, SHARED_DATA);
}
