#include "collect/runtime/v8/source_map.h"

#include "base/hash.h"
#include "base/search.h"

/* The rough costs of an empty map, of an inlined call with its share of the names, and of a return. */
#define MAP_BYTES 256
#define CALL_BYTES 96
#define RETURN_BYTES 32

struct range {
	/* Plus one, so that none is negative. */
	uint64_t start;
	struct v8_place place;
};

struct v8_source_map {
	GArray *ranges, *calls;
	/* From an offset to a place, which is packed in the pointer. */
	GHashTable *returns;
};

union packed_place {
	struct v8_place place;
	void *pointer;
};

static void clear_call(void *data)
{
	struct v8_inlined_call *call = data;

	g_ref_string_release(call->name);
	g_ref_string_release(call->path);
}

struct v8_source_map *v8_source_map_create(void)
{
	struct v8_source_map *map = g_new0(struct v8_source_map, 1);

	map->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
	map->calls = g_array_new(FALSE, FALSE, sizeof(struct v8_inlined_call));
	g_array_set_clear_func(map->calls, clear_call);
	map->returns = g_hash_table_new(hash_number, NULL);
	return map;
}

void v8_source_map_destroy(struct v8_source_map *map)
{
	if (!map)
		return;
	g_array_unref(map->ranges);
	g_array_unref(map->calls);
	g_hash_table_unref(map->returns);
	g_free(map);
}

int32_t v8_source_map_add_call(struct v8_source_map *map, struct v8_inlined_call call)
{
	g_assert(call.caller.inlining < (int32_t)map->calls->len);
	g_ref_string_acquire(call.name);
	g_ref_string_acquire(call.path);
	g_array_append_val(map->calls, call);
	return map->calls->len - 1;
}

void v8_source_map_add_range(struct v8_source_map *map, int32_t offset, struct v8_place place)
{
	struct range range = { offset + 1U, place };
	struct v8_place before =
		map->ranges->len ? g_array_index(map->ranges, struct range, map->ranges->len - 1).place
				 : V8_NOWHERE;

	if (place.line != before.line || place.inlining != before.inlining)
		g_array_append_val(map->ranges, range);
}

void v8_source_map_add_return(struct v8_source_map *map, uint32_t offset, struct v8_place place)
{
	g_hash_table_insert(map->returns, GUINT_TO_POINTER(offset), (union packed_place){ place }.pointer);
}

struct v8_place v8_source_map_at(const struct v8_source_map *map, int32_t offset)
{
	const struct range *ranges = (const void *)map->ranges->data;
	union packed_place found;

	/* A call has several bytes, so no other instruction starts just before a return's offset. */
	if (g_hash_table_lookup_extended(map->returns, GUINT_TO_POINTER(offset + 1U), NULL, &found.pointer))
		return found.place;

	size_t passed = offset < -1 ? 0 : COUNT_UP_TO(ranges, map->ranges->len, start, offset + 1U);

	return passed ? ranges[passed - 1].place : V8_NOWHERE;
}

const struct v8_inlined_call *v8_source_map_call(const struct v8_source_map *map, int32_t inlining)
{
	return &g_array_index(map->calls, struct v8_inlined_call, inlining);
}

size_t v8_source_map_bytes(const struct v8_source_map *map)
{
	return MAP_BYTES + map->ranges->len * sizeof(struct range) + map->calls->len * CALL_BYTES +
	       g_hash_table_size(map->returns) * RETURN_BYTES;
}
