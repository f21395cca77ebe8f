/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state of Ruby's decoder, and how it reads objects, strings and arrays. */
#pragma once

#include "runtime/common/walk.h"
#include "runtime/ruby/objects.h"

#define BLOCK_BYTES 2048
#define KNOWN_BITS 3
#define CALL_BITS 8

struct extent {
	uint64_t address, size;
};

/* A copy of part of the process's memory. A read costs more than the bytes that it copies. */
struct window {
	struct extent extent;
	uint8_t bytes[BLOCK_BYTES + 64];
};

/* What a method entry says. All but @entry are 0 for code that is in no method. */
struct method {
	uint64_t entry, class, definition, serial;
	bool is_in_ruby;
};

struct ruby_walk {
	struct walk walk;
	/* The next word that may point to the thread's context, and how many are left. */
	uint64_t candidate, candidates;
	struct ruby_context context;
	/* The next control frame to be read, and the end of them all. */
	uint64_t frame, frames_end;
	bool owes_anchor;
	/* An object could not be read, as while the collector compacts the heap. */
	bool is_moving;
	/* Changes when a method is defined. No definition's serial number is as high as @most_serial. */
	uint64_t epoch, most_serial;
	/* The current function's method, and its iseq if it is not that method itself; else 0. */
	struct method method;
	uint64_t iseq, body_address;
	/* The code of @environment is part of a string that was evaluated. */
	bool is_evaluated;
	struct ruby_body body;
	struct extent parts[MAX_FUNCTION_PARTS];
	/* Each holds the result of the last call of the function that reads such a thing. */
	struct ruby_object object;
	struct ruby_environment environment;
	struct extent text;
	uint64_t object_address, value, key, hash;
	/* What this walk has read already. Nothing that a frame uses is freed while its thread stands still.
	 */
	struct method methods[1 << KNOWN_BITS];
	struct known_path {
		uint64_t object, hash;
	} paths[1 << KNOWN_BITS];
	struct window frames, values;
	/* These last from one walk to the next. Another runtime's leavings match no key. */
	struct known_call {
		uint64_t key, fingerprint;
	} calls[1 << CALL_BITS];
};

_Static_assert(sizeof(struct ruby_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");

static __always_inline struct ruby_walk *this_ruby(void)
{
	return (void *)this_walk();
}

static __always_inline const struct ruby_layout *layout_of(const struct ruby_walk *ruby)
{
	return WALKER_LAYOUT(&ruby->walk);
}

/* Other values are integers, symbols and constants such as nil. */
static __always_inline bool is_object(uint64_t value)
{
	return value >= STACK_PAGE_BYTES && value % 8 == 0;
}

/*
 * Reads @object, and returns its flags' lower half; or 0. The collector locks a page while it moves objects
 * out of it, and then leaves their new addresses there until it has updated all references.
 */
SUBPROGRAM int read_object(uint64_t address)
{
	struct ruby_walk *ruby = this_ruby();

	for (int moves = 0; ruby && moves < 2 && is_object(address); moves++) {
		if (!walker_read(&ruby->object, address, sizeof(ruby->object))) {
			ruby->is_moving = true;
			break;
		}
		ruby->object_address = address;
		if ((ruby->object.flags & TYPE_MASK) != TYPE_MOVED)
			return ruby->object.flags & 0xffff;
		address = ruby->object.destination;
	}
	return 0;
}

static __always_inline int read_type(uint64_t address)
{
	return read_object(address) & TYPE_MASK;
}

/* Sets @text to the characters of a string, or else empties it. */
static __always_inline bool find_text(struct ruby_walk *ruby, uint64_t string)
{
	const struct ruby_object *object = &ruby->object;

	if (read_type(string) != TYPE_STRING)
		ruby->text = (struct extent){ 0 };
	else if (object->flags & STRING_IS_APART)
		ruby->text = (struct extent){ object->characters, object->length };
	else if (layout_of(ruby)->has_short_strings)
		ruby->text = (struct extent){ ruby->object_address + offsetof(struct ruby_object, length),
					      object->flags >> 14 & 31 };
	else
		ruby->text = (struct extent){ ruby->object_address + offsetof(struct ruby_object, characters),
					      object->length };
	return ruby->text.size;
}

/* Returns 0 if there is none. */
static __always_inline uint64_t read_element(struct ruby_walk *ruby, uint64_t array, uint64_t index)
{
	const struct ruby_object *object = &ruby->object;

	if (read_type(array) != TYPE_ARRAY)
		return 0;
	if (!(object->flags & ARRAY_IS_EMBEDDED))
		return index < object->length ? read_pointer(object->elements + 8 * index) : 0;
	return index < (object->flags >> 15 & 127)
		       ? read_pointer(ruby->object_address + offsetof(struct ruby_object, length) + 8 * index)
		       : 0;
}

/* Sets @text to a body's path. That is a string, or an array of it and the real path, which is preferred. */
SUBPROGRAM int find_path(uint64_t path)
{
	struct ruby_walk *ruby = this_ruby();

	return ruby && (find_text(ruby, read_element(ruby, path, 1)) || find_text(ruby, path) ||
			find_text(ruby, read_element(ruby, path, 0)));
}

/* Sets @body from an iseq. */
SUBPROGRAM int read_body(uint64_t iseq)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby || (read_object(iseq) & INTERNAL_TYPE_MASK) != TYPE_ISEQ)
		return false;
	ruby->body_address = ruby->object.body;
	return walker_read(&ruby->body, ruby->body_address, sizeof(ruby->body));
}
