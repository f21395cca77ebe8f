#include "collect/runtime/v8/bytecode.h"

GArray *v8_positions_read(struct v8_heap *heap, const struct v8_object *owner, size_t member)
{
	g_autoptr(GBytes) table = v8_member_bytes(heap, owner, member);

	return table ? v8_positions_decode(heap->layout->release, v8_cursor(table)) : NULL;
}

/* An empty table is one that V8 was told not to fill in. */
static GArray *read_bytecode(struct v8_heap *heap, const struct v8_source *function,
			     struct v8_object *bytecode)
{
	if (!v8_shared_bytecode(heap, &function->shared, bytecode))
		return NULL;

	g_autoptr(GArray) entries =
		v8_positions_read(heap, bytecode, heap->layout->release->fields->bytecode_positions);

	return entries && entries->len ? g_steal_pointer(&entries) : NULL;
}

static struct v8_source_map *map_entries(const struct v8_source *function, const GArray *entries,
					 uint32_t size)
{
	g_autoptr(V8SourceMap) map = v8_source_map_create();
	struct v8_place place = { function->start.line, V8_NOT_INLINED };

	/* What comes before the first entry sets up the function's frame. */
	v8_source_map_add_range(map, -1, place);
	for (size_t i = 0; i < entries->len; i++) {
		const struct v8_table_entry *entry = &g_array_index(entries, struct v8_table_entry, i);

		if (entry->offset > (int64_t)size ||
		    !v8_source_line(function, entry->position.character, &place.line))
			return NULL;
		v8_source_map_add_range(map, entry->offset, place);
	}
	v8_source_map_add_range(map, MIN(size, INT32_MAX), V8_NOWHERE);
	return g_steal_pointer(&map);
}

struct v8_source_map *v8_map_bytecode(struct v8_heap *heap, const struct v8_source *function)
{
	struct v8_object bytecode;
	g_autoptr(GArray) entries = read_bytecode(heap, function, &bytecode);

	return entries ? map_entries(function, entries, v8_length(&bytecode)) : NULL;
}

struct v8_source_map *v8_map_baseline(struct v8_heap *heap, const struct v8_source *function,
				      const struct v8_code *code)
{
	const struct v8_release *release = heap->layout->release;
	struct v8_object bytecode, compiled;
	g_autoptr(GArray) positions = read_bytecode(heap, function, &bytecode);

	if (!positions || !v8_bytecode_read(heap, code->object.value, &compiled) ||
	    compiled.value != bytecode.value)
		return NULL;

	g_autoptr(GBytes) sizes = v8_member_bytes(heap, &code->object, release->fields->code_table);
	g_autoptr(GBytes) instructions =
		v8_object_bytes(heap, &bytecode, release->fields->bytecode_start, v8_length(&bytecode));

	if (!sizes || !instructions || !v8_object_still_has(heap, &code->object, release->fields->code_data))
		return NULL;

	g_autoptr(GArray) entries =
		v8_baseline_positions(release, v8_cursor(sizes), v8_cursor(instructions), positions);

	return entries ? map_entries(function, entries, code->size) : NULL;
}
