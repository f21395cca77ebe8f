/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * From a closure to its function's fingerprint and pieces. The collector moves all of these objects, and
 * gives their addresses to others, so they are read during the tick.
 *
 * A script's id is never used again in its isolate, and an isolate stays on one thread. So the thread, that
 * id and the function's number in its script tell a function from all others.
 */
#pragma once

#include "runtime/common/window.h"
#include "runtime/v8/objects.h"

#define OBJECT_WORDS (V8_SCRIPT_BYTES / 8)
#define CACHED_MAP_BITS 4
#define CACHED_SCRIPT_BITS 3
#define NO_TYPE 0xffff

/* A name that was joined from more parts than this allows is cut. */
#define MAX_TEXT_STEPS 48
#define MAX_TEXT_DEPTH 16

/* The start of the decoder's state. Addresses in it are untagged. */
struct heap_reader {
	struct walk walk;
	/* The object that read_object() has read, and where it is. */
	uint64_t object[OBJECT_WORDS], address;
	struct cached_word {
		uint64_t address, value;
	} types[1 << CACHED_MAP_BITS], script_ids[1 << CACHED_SCRIPT_BITS];
	/* Of the current function. */
	uint64_t closure, name, script;
	/* The strings that are still to be added to the text in the scratch, the last one first. */
	uint64_t pending[MAX_TEXT_DEPTH], pending_count, text_size;
	struct window closures, functions, scripts;
};

static __always_inline const struct v8_layout *layout_of(const struct heap_reader *heap)
{
	return WALKER_LAYOUT(&heap->walk);
}

static __always_inline void heap_begin(struct heap_reader *heap)
{
	heap->closure = 0;
	close_window(&heap->closures);
	close_window(&heap->functions);
	close_window(&heap->scripts);
	__builtin_memset(heap->types, 0, sizeof(heap->types));
	__builtin_memset(heap->script_ids, 0, sizeof(heap->script_ids));
}

static __always_inline uint64_t object_word(const struct heap_reader *heap, uint64_t offset)
{
	return heap->object[offset / 8 % 8];
}

static __always_inline uint32_t string_length(const struct heap_reader *heap)
{
	return object_word(heap, V8_STRING_LENGTH) >> 32;
}

/* Returns the type of the objects that have @map, or NO_TYPE. */
static __always_inline uint32_t type_of(struct heap_reader *heap, uint64_t map)
{
	struct cached_word *cached = &heap->types[slot_of(map, CACHED_MAP_BITS)];
	uint16_t type;

	if (!v8_is_object(map))
		return NO_TYPE;
	if (cached->address != map) {
		if (!walker_read(&type, map - 1 + V8_MAP_TYPE, sizeof(type)))
			return NO_TYPE;
		*cached = (struct cached_word){ map, type };
	}
	return cached->value;
}

/* Reads @size bytes of the object that @word points to, and returns its type or NO_TYPE. */
SUBPROGRAM int read_object(uint64_t word, uint64_t size)
{
	struct heap_reader *heap = (void *)this_walk();

	if (!heap || !v8_is_object(word) || !read_bytes(heap->object, word - 1, size, sizeof(heap->object)))
		return NO_TYPE;
	heap->address = word - 1;
	/* A collector that is at work has put the new address of an object in the place of its map. */
	if (!v8_is_object(heap->object[0])) {
		heap->address = heap->object[0];
		if (!read_bytes(heap->object, heap->address, size, sizeof(heap->object)))
			return NO_TYPE;
	}
	return type_of(heap, heap->object[0]);
}

/*
 * As read_object(), through @window. That may be older than @word, but the collector changes references only
 * in a later phase than it moves objects, and its phase cannot change while this thread stands still.
 */
static __always_inline uint32_t look_at_object(struct heap_reader *heap, struct window *window, uint64_t word,
					       uint64_t size)
{
	const uint64_t *object = look(&heap->walk, window, word - 1, size);

	if (!object || !v8_is_object(object[0]))
		return read_object(word, size);
#pragma GCC unroll 16
	for (int i = 0; i < OBJECT_WORDS; i++)
		heap->object[i] = object[i];
	heap->address = word - 1;
	return type_of(heap, object[0]);
}

/* Returns the script's id; 0 for a function that has no script; or -1. Sets heap->script. */
static __always_inline int64_t find_script(struct heap_reader *heap, uint64_t word)
{
	struct cached_word *cached = &heap->script_ids[slot_of(word, CACHED_SCRIPT_BITS)];

	heap->script = word - 1;
	if (cached->address == word && v8_is_object(word))
		return cached->value;

	uint32_t type = look_at_object(heap, &heap->scripts, word, V8_SCRIPT_BYTES);

	/* Before Node.js 22, the debugger and coverage put an object of theirs in between. */
	if (type == layout_of(heap)->debug_info_type)
		type = read_object(object_word(heap, V8_DEBUG_INFO_SCRIPT), V8_SCRIPT_BYTES);
	if (type == NO_TYPE)
		return -1;

	uint64_t id =
		type == layout_of(heap)->script_type ? heap->object[V8_SCRIPT_ID / 8] >> 32 | 1ULL << 32 : 0;

	heap->script = heap->address;
	if (heap->script == word - 1)
		*cached = (struct cached_word){ word, id };
	return id;
}

/* Makes the function of @closure the current one. Returns false if that is no closure, or cannot be read. */
static __always_inline bool read_closure(struct heap_reader *heap, uint64_t closure)
{
	if (!v8_is_object(closure))
		return false;
	if (closure == heap->closure)
		return true;

	const struct v8_layout *layout = layout_of(heap);
	const uint64_t *link = look(&heap->walk, &heap->closures, closure - 1 + layout->closure_shared, 8);

	if (!link ||
	    look_at_object(heap, &heap->functions, *link, layout->shared_size) != layout->shared_type)
		return false;

	uint64_t shared = heap->address;

	heap->name = object_word(heap, layout->shared_name);
	heap->closure = 0;

	uint64_t hash = mix(heap->walk.input.own_tid, object_word(heap, layout->shared_size - 8) >> 32);
	int64_t script_id = find_script(heap, object_word(heap, layout->shared_script));
	uint64_t parts = 1 << V8_SHARED | 1 << V8_NAME;

	if (script_id < 0)
		return false;
	if (script_id) {
		hash = mix(hash, script_id);
		parts |= 1 << V8_SCRIPT | 1 << V8_FILE;
	} else if (read_object(heap->name, V8_STRING_CONTENTS + 8) < V8_FIRST_NONSTRING) {
		/* A builtin or a callback has only its name: this is its hash, length and start. */
		hash = mix(mix(mix(hash, heap->name), heap->object[1]), heap->object[2]);
	}
	heap->closure = closure;
	set_function(&heap->walk, shared, hash, parts);
	return true;
}

/* Adds a segment to the text. One that is cut for want of room is the last. */
static __always_inline bool add_segment(struct heap_reader *heap, uint64_t address, uint64_t size,
					uint64_t head)
{
	uint64_t at = heap->text_size;

	OPAQUE(at);
	if (at > SCRATCH_BYTES - 2)
		return false;
	/* It leaves room for the head of the next. */
	if (at + 2 + size > SCRATCH_BYTES - 2) {
		size = (SCRATCH_BYTES - 2 - at) & ~1;
		head |= V8_SEGMENT_IS_CUT;
		heap->pending_count = 0;
	}
	heap->walk.scratch[at] = size;
	heap->walk.scratch[at + 1] = (head | size) >> 8;
	heap->text_size = at + 2 + size;
	return !size || read_bytes(&heap->walk.scratch[at + 2], address, size, SCRATCH_BYTES);
}

/* Adds @length characters from @start of the flat string that was read last. */
static __always_inline bool add_characters(struct heap_reader *heap, uint32_t type, uint64_t start,
					   uint64_t length)
{
	uint64_t address = heap->address + V8_STRING_CONTENTS;

	if (type >= V8_FIRST_NONSTRING || start + length > string_length(heap))
		return false;
	if ((type & (V8_STRING_FORM | V8_STRING_IS_UNCACHED)) == V8_EXTERNAL)
		address = read_pointer(address + 8);
	else if ((type & V8_STRING_FORM) != V8_SEQUENTIAL)
		return false;
	if (type & V8_STRING_IS_ONE_BYTE)
		return add_segment(heap, address + start, length, 0);
	return add_segment(heap, address + 2 * start, 2 * length, V8_SEGMENT_IS_WIDE);
}

static __always_inline void add_pending(struct heap_reader *heap, uint64_t string)
{
	heap->pending[heap->pending_count++ % MAX_TEXT_DEPTH] = string;
}

/* Takes the next pending string, and adds either its characters or the strings that it is made of. */
SUBPROGRAM int add_next_string(void)
{
	struct heap_reader *heap = (void *)this_walk();

	if (!heap || heap->pending_count >= MAX_TEXT_DEPTH)
		return false;

	uint32_t type =
		read_object(heap->pending[--heap->pending_count % MAX_TEXT_DEPTH], V8_STRING_CONTENTS);
	uint64_t form = type & V8_STRING_FORM, start = 0, length = string_length(heap);
	uint64_t contents = heap->address + V8_STRING_CONTENTS;

	if (type >= V8_FIRST_NONSTRING)
		return false;
	if (form == V8_CONS)
		add_pending(heap, read_pointer(contents + 8));
	if (form == V8_CONS || form == V8_THIN) {
		add_pending(heap, read_pointer(contents));
		return true;
	}
	if (form == V8_SLICED) {
		start = read_pointer(contents + 8) >> 32;
		type = read_object(read_pointer(contents), V8_STRING_CONTENTS);
		if (type < V8_FIRST_NONSTRING && (type & V8_STRING_FORM) == V8_THIN)
			type = read_object(read_pointer(heap->address + V8_STRING_CONTENTS),
					   V8_STRING_CONTENTS);
	}
	return add_characters(heap, type, start, length);
}

/* Puts the text of @word in the scratch, and returns its size or 0. Whatever is no string has an empty text.
 */
SUBPROGRAM int copy_text(uint64_t word)
{
	struct heap_reader *heap = (void *)this_walk();

	if (!heap)
		return 0;

	uint32_t type = read_object(word, V8_STRING_CONTENTS);

	heap->text_size = heap->pending_count = 0;
	if (type == NO_TYPE && !v8_is_smi(word))
		return 0;
	if (type >= V8_FIRST_NONSTRING)
		return add_segment(heap, 0, 0, 0) ? heap->text_size : 0;
	add_pending(heap, word);
	for (int i = 0; i < MAX_TEXT_STEPS; i++) {
		if (!add_next_string())
			return 0;
		if (!heap->pending_count)
			return heap->text_size;
	}
	return add_segment(heap, 0, 0, V8_SEGMENT_IS_CUT) ? heap->text_size : 0;
}

/*
 * Replaces heap->name, if that is a ScopeInfo, with the function's own name; or if that is empty, with the
 * one that the parser inferred from where the function was assigned. Returns false if it cannot be read.
 */
SUBPROGRAM int look_in_scope(void)
{
	struct heap_reader *heap = (void *)this_walk();

	if (!heap || read_object(heap->name, V8_STRING_CONTENTS) != layout_of(heap)->scope_type)
		return true;

	const struct v8_layout *layout = layout_of(heap);
	uint64_t names[3], locals = read_pointer(heap->address + V8_SCOPE_LOCAL_COUNT) >> 32;
	uint32_t flags = heap->object[1] >> (layout->scope_flags % 8 * 8);
	uint64_t words = (locals < V8_SCOPE_MANY_LOCALS ? locals : 1) + locals +
			 !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE);

	heap->name = 0;
	if (!(flags & V8_SCOPE_HAS_NAME))
		return true;
	/* The name is followed by its variable's slot, and then by any inferred name. */
	names[2] = 0;
	if (!read_bytes(names, heap->address + layout->scope_variables + 8 * words,
			flags & V8_SCOPE_HAS_INFERRED_NAME ? 24 : 8, sizeof(names)))
		return false;

	uint32_t type = read_object(names[0], V8_STRING_CONTENTS);

	heap->name = type < V8_FIRST_NONSTRING && string_length(heap) ? names[0] : names[2];
	return type != NO_TYPE || v8_is_smi(names[0]);
}

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	struct heap_reader *heap = (void *)walk;

	*address = part == V8_SHARED ? walk->function : heap->script;
	walk->piece_is_in_scratch = part >= V8_NAME;
	if (part == V8_SHARED)
		return layout_of(heap)->shared_size;
	if (part == V8_SCRIPT)
		return V8_SCRIPT_BYTES;
	if (part == V8_FILE)
		return (uint32_t)copy_text(read_pointer(heap->script + V8_SCRIPT_NAME));
	return look_in_scope() ? (uint32_t)copy_text(heap->name) : 0;
}
