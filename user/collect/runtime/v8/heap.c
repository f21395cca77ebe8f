#include "collect/runtime/v8/heap.h"

#define LEAST_PAGE_BYTES 4096
#define ADDRESS_BITS 52
#define MAX_OBJECT_BYTES (2 << 20)

#define STRING_LENGTH_WORD 8
#define STRING_SECOND 24
#define MAX_STRING_PARTS 256
#define MAX_TEXT_CHARACTERS 4096
#define CHUNK_CHARACTERS (32 << 10)

static bool is_object(uint64_t value)
{
	return v8_is_object(value) && value > LEAST_PAGE_BYTES && !(value >> ADDRESS_BITS);
}

static uint16_t instance_type_of(struct v8_heap *heap, uint64_t map)
{
	typeof(*heap->maps) *cached = &heap->maps[map / sizeof(map) % V8_CACHED_MAPS];
	uint16_t type;

	if (!is_object(map))
		return UINT16_MAX;
	if (cached->map == map)
		return cached->instance_type;
	if (!heap->read(heap->context, v8_address(map) + V8_MAP_TYPE, &type, sizeof(type)) ||
	    type >= V8_INSTANCE_TYPES || heap->layout->types[type] == V8_TYPE_OTHER)
		return UINT16_MAX;
	cached->map = map;
	return cached->instance_type = type;
}

static enum v8_type type_of(const struct v8_heap *heap, uint16_t instance_type)
{
	return instance_type < V8_INSTANCE_TYPES ? heap->layout->types[instance_type] : V8_TYPE_OTHER;
}

enum v8_type v8_map_type(struct v8_heap *heap, uint64_t map)
{
	return type_of(heap, instance_type_of(heap, map));
}

/* A small object may be the last in its mapping. */
static bool read_head(struct v8_heap *heap, struct v8_object *object)
{
	uint64_t address = v8_address(object->value);
	size_t in_page = LEAST_PAGE_BYTES - address % LEAST_PAGE_BYTES;

	if (heap->read(heap->context, address, object->head, V8_HEAD_BYTES))
		return true;
	memset(object->head, 0, V8_HEAD_BYTES);
	return in_page < V8_HEAD_BYTES && heap->read(heap->context, address, object->head, in_page);
}

enum v8_type v8_object_read(struct v8_heap *heap, uint64_t value, struct v8_object *object)
{
	*object = (struct v8_object){ .value = value };
	if (!is_object(value) || !read_head(heap, object))
		return V8_TYPE_OTHER;
	object->instance_type = instance_type_of(heap, v8_word(object, 0));
	return object->type = type_of(heap, object->instance_type);
}

bool v8_object_still_has(struct v8_heap *heap, const struct v8_object *object, size_t offset)
{
	struct v8_object now;

	return heap->read(heap->context, v8_address(object->value), now.head, offset + sizeof(uint64_t)) &&
	       v8_word(&now, 0) == v8_word(object, 0) && v8_word(&now, offset) == v8_word(object, offset);
}

GBytes *v8_bytes_at(struct v8_heap *heap, uint64_t address, uint64_t size)
{
	if (size > MAX_OBJECT_BYTES)
		return NULL;

	g_autofree void *bytes = g_malloc(size);

	return heap->read(heap->context, address, bytes, size)
		       ? g_bytes_new_take(g_steal_pointer(&bytes), size)
		       : NULL;
}

GBytes *v8_object_bytes(struct v8_heap *heap, const struct v8_object *object, size_t offset, size_t size)
{
	if (offset + size <= V8_HEAD_BYTES)
		return g_bytes_new(object->head + offset, size);
	return v8_bytes_at(heap, v8_address(object->value) + offset, size);
}

GBytes *v8_member_bytes(struct v8_heap *heap, const struct v8_object *parent, size_t offset)
{
	struct v8_object array;

	if (v8_member_read(heap, parent, offset, &array) != V8_TYPE_BYTE_ARRAY)
		return NULL;

	g_autoptr(GBytes) bytes = v8_object_bytes(heap, &array, V8_ELEMENTS, v8_length(&array));

	return bytes && v8_object_still_has(heap, parent, offset) ? g_steal_pointer(&bytes) : NULL;
}

struct visit {
	struct v8_heap *heap;
	v8_text_visitor visitor;
	void *context;
	size_t parts_left;
};

static bool visit_characters(struct visit *visit, uint64_t address, size_t count, size_t width)
{
	g_autofree uint8_t *chunk = g_malloc(MIN(count, CHUNK_CHARACTERS) * width);

	for (size_t done = 0; done < count; done += CHUNK_CHARACTERS) {
		size_t part = MIN(count - done, CHUNK_CHARACTERS);

		if (!visit->heap->read(visit->heap->context, address + done * width, chunk, part * width))
			return false;
		visit->visitor(visit->context, chunk, part, width);
	}
	return true;
}

static bool visit_string(struct visit *visit, const struct v8_object *string, uint64_t start, uint64_t end);

/* Visits a range of a string that is made of one or two others. */
static bool visit_parts(struct visit *visit, const struct v8_object *string, uint64_t start, uint64_t end)
{
	struct v8_object part;

	if (v8_member_read(visit->heap, string, V8_STRING_CONTENTS, &part) != V8_TYPE_STRING)
		return false;

	uint64_t length = v8_string_length(&part), middle = CLAMP(length, start, end);

	if (start < middle && !visit_string(visit, &part, start, middle))
		return false;
	if (middle == end)
		return v8_object_still_has(visit->heap, string, V8_STRING_CONTENTS);
	return (string->instance_type & V8_STRING_FORM) == V8_CONS &&
	       v8_member_read(visit->heap, string, STRING_SECOND, &part) == V8_TYPE_STRING &&
	       visit_string(visit, &part, middle - length, end - length) &&
	       v8_object_still_has(visit->heap, string, V8_STRING_CONTENTS);
}

static bool visit_string(struct visit *visit, const struct v8_object *string, uint64_t start, uint64_t end)
{
	size_t width = string->instance_type & V8_STRING_IS_ONE_BYTE ? 1 : 2;
	uint64_t characters = v8_address(string->value) + V8_STRING_CONTENTS;
	uint32_t skipped = v8_smi(v8_word(string, STRING_SECOND));

	if (end > v8_string_length(string) || !visit->parts_left--)
		return false;
	switch (string->instance_type & V8_STRING_FORM) {
	case V8_SEQUENTIAL:
		break;
	case V8_EXTERNAL:
		/* Only a call of the embedder's code would find the characters of one that is uncached. */
		if (string->instance_type & V8_STRING_IS_UNCACHED)
			return false;
		characters = v8_word(string, STRING_SECOND);
		break;
	case V8_SLICED:
		return visit_parts(visit, string, start + skipped, end + skipped);
	case V8_CONS:
	case V8_THIN:
		return visit_parts(visit, string, start, end);
	default:
		return false;
	}
	return visit_characters(visit, characters + start * width, end - start, width) &&
	       v8_object_still_has(visit->heap, string, STRING_LENGTH_WORD);
}

bool v8_string_visit(struct v8_heap *heap, const struct v8_object *string, uint32_t count,
		     v8_text_visitor visitor, void *context)
{
	return visit_string(&(struct visit){ heap, visitor, context, MAX_STRING_PARTS }, string, 0, count);
}

static void append_units(void *units, const uint8_t *characters, size_t count, size_t width)
{
	for (size_t i = 0; i < count; i++) {
		gunichar2 unit = 0;

		memcpy(&unit, characters + i * width, width);
		g_array_append_val(units, unit);
	}
}

char *v8_string_text(struct v8_heap *heap, const struct v8_object *string)
{
	g_autoptr(GArray) units = g_array_new(TRUE, FALSE, sizeof(gunichar2));

	if (string->type != V8_TYPE_STRING ||
	    !v8_string_visit(heap, string, MIN(v8_string_length(string), MAX_TEXT_CHARACTERS), append_units,
			     units))
		return NULL;
	return g_utf16_to_utf8((gunichar2 *)units->data, -1, NULL, NULL, NULL);
}
