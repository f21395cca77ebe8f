/*
 * Reads V8's heap from user space, while the process runs.
 *
 * A value is a tagged word: a small integer (a Smi) in its upper half, or else an object's address plus one.
 * An object starts with its map, which gives its type. The collector may move an object at any time. It then
 * puts the new address in the place of the old copy's map, and later reuses that memory. So every object is
 * checked for its type, and one that was reached through a member is believed only if the member still leads
 * to it afterwards: see v8_object_still_has().
 */
#pragma once

#include "base/cursor.h"
#include "collect/runtime/v8/heap_layout.h"

#define V8_CACHED_MAPS 61
#define V8_HEAD_BYTES 128
/* Where an array's elements start. */
#define V8_ELEMENTS 16

/* Its owner sets the first three members, and the rest start as zeros. */
struct v8_heap {
	const struct v8_heap_layout *layout;
	/* Reads all of @size, or fails. */
	bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
	void *context;
	/* Work that the number of bytes read does not show, in steps of a few nanoseconds. */
	uint64_t steps;
	/* The maps of the types that are of interest never move. */
	struct {
		uint64_t map;
		uint16_t instance_type;
	} maps[V8_CACHED_MAPS];
};

/* A copy of the start of an object. Beyond what was read it is zeros. */
struct v8_object {
	uint64_t value;
	enum v8_type type;
	uint16_t instance_type;
	uint8_t head[V8_HEAD_BYTES];
};

static inline uint64_t v8_address(uint64_t value)
{
	return value - 1;
}

static inline int32_t v8_smi(uint64_t value)
{
	return value >> 32;
}

static inline uint64_t v8_word(const struct v8_object *object, size_t offset)
{
	uint64_t word;

	memcpy(&word, object->head + offset, sizeof(word));
	return word;
}

static inline uint32_t v8_uint32(const struct v8_object *object, size_t offset)
{
	uint32_t number;

	memcpy(&number, object->head + offset, sizeof(number));
	return number;
}

/* The number of an array's elements or bytes. */
static inline uint32_t v8_length(const struct v8_object *array)
{
	return v8_smi(v8_word(array, sizeof(uint64_t)));
}

/* The type of the objects that start with the word @map. */
enum v8_type v8_map_type(struct v8_heap *heap, uint64_t map);

/* Copies the head of the object @value, and returns its type. That is V8_TYPE_OTHER if anything fails. */
enum v8_type v8_object_read(struct v8_heap *heap, uint64_t value, struct v8_object *object);

/* Like v8_object_read(), for a member of @parent. */
static inline enum v8_type v8_member_read(struct v8_heap *heap, const struct v8_object *parent, size_t offset,
					  struct v8_object *member)
{
	return v8_object_read(heap, v8_word(parent, offset), member);
}

/* Whether @object has stayed where it was, with the same word at @offset. */
bool v8_object_still_has(struct v8_heap *heap, const struct v8_object *object, size_t offset);

static inline struct cursor v8_cursor(GBytes *bytes)
{
	return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* NULL if they cannot be read, or are very many. */
GBytes *v8_bytes_at(struct v8_heap *heap, uint64_t address, uint64_t size);

/* The @size bytes from @offset in @object, which may lie beyond its head. */
GBytes *v8_object_bytes(struct v8_heap *heap, const struct v8_object *object, size_t offset, size_t size);

/* The contents of the byte array that is a member of @parent; or NULL. */
GBytes *v8_member_bytes(struct v8_heap *heap, const struct v8_object *parent, size_t offset);

/* Is given some of a string's characters, each of which has @width bytes. */
typedef void (*v8_text_visitor)(void *context, const uint8_t *characters, size_t count, size_t width);

static inline uint32_t v8_string_length(const struct v8_object *string)
{
	return v8_uint32(string, V8_STRING_LENGTH);
}

/* Passes on the first @count characters, in order. If it fails, those that it passed on mean nothing. */
bool v8_string_visit(struct v8_heap *heap, const struct v8_object *string, uint32_t count,
		     v8_text_visitor visitor, void *context);

/* Its text in UTF-8, to be freed; or NULL. A long one is cut. */
char *v8_string_text(struct v8_heap *heap, const struct v8_object *string);
