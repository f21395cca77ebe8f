/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state of PHP's decoder, and how it reads and names functions. */
#pragma once

#include "runtime/common/window.h"
#include "runtime/php/objects.h"

/* Most names and paths fit, with their string's head. */
#define USUAL_STRING_BYTES 128
#define MAX_DELEGATORS 64

/* What became of reading a string. The worst of several is the greatest. */
enum string_state {
	STRING_HASHED,
	/* A worker has no page of opcache's shared memory until it touches that page. */
	STRING_ABSENT,
	STRING_UNSOUND,
};

struct hashed_string {
	/* The object that it was found through, which tells whether it must be read again. */
	uint64_t owner;
	uint64_t address, hash, size, state;
};

/* What is needed of a union php_function. Its type is 0 if it could not be read. */
struct read_function {
	uint64_t address, name, class, file, ops;
	uint32_t flags, op_count, first_line;
	uint8_t type;
	/* It is the walk's current function. */
	bool is_named;
};

struct php_walk {
	struct walk walk;
	/* The addresses of the frame at hand, of the one before it and of the next in the list. */
	uint64_t address, callee, next;
	struct php_frame frame;
	/* The frame at hand is the innermost one; or it is suspended, in a yield from. */
	bool is_leaf, is_suspended;
	/* Its callee is an internal function. */
	bool follows_internal;
	/* Its frameless call has been added, and its own function is next. */
	bool has_frameless_call;
	/* The link to the next frame may be left from the last time that a generator ran. */
	bool doubts_link;
	/* Its instruction, and the flags for its line. The line is 0 if it is unknown. */
	struct php_op op;
	uint64_t line_flags;
	struct read_function function;
	/* Indexed by enum php_part. They are kept from one function to the next. */
	struct hashed_string strings[PHP_PART_COUNT];
	/* A chain of yield from: its first generator, the frame at which it ends, and the next one to list.
	 */
	uint64_t outermost_generator, innermost_generator, delegator;
	/* How many frames of that chain have been listed, and the last few of them. */
	uint64_t delegator_count, delegators_kept, delegators[MAX_DELEGATORS];
	struct window frames, functions, ops, names, files;
};

_Static_assert(sizeof(struct php_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");
_Static_assert(sizeof(union php_function) <= WINDOW_OBJECT_BYTES, "it must fit in a window");

static __always_inline const struct php_layout *layout_of(const struct php_walk *php)
{
	return WALKER_LAYOUT(&php->walk);
}

static __always_inline void forget_heap(struct php_walk *php)
{
	php->function.address = php->function.type = 0;
	__builtin_memset(php->strings, 0, sizeof(php->strings));
	aim_window(&php->frames, php->next);
	close_window(&php->functions);
	close_window(&php->ops);
	close_window(&php->names);
	close_window(&php->files);
}

/* Of a very long string the end is hashed. That is where the files of nested evals differ. */
SUBPROGRAM int hash_long_string(uint32_t part)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return STRING_UNSOUND;

	struct hashed_string *string = &php->strings[part % PHP_PART_COUNT];
	uint64_t size = lower(string->size - sizeof(struct php_string), SCRATCH_BYTES);

	if (!read_bytes(php->walk.scratch, string->address + string->size - size, size, SCRATCH_BYTES))
		return STRING_ABSENT;
	string->hash = mix_scratch(string->hash, &php->walk, 0, size);
	return STRING_HASHED;
}

static __always_inline enum string_state hash_text(struct php_walk *php, enum php_part part)
{
	struct hashed_string *string = &php->strings[part];
	struct window *window = part == PHP_FILE ? &php->files : &php->names;
	uint64_t size = lower(STACK_PAGE_BYTES - string->address % STACK_PAGE_BYTES, USUAL_STRING_BYTES);
	const struct php_string *head =
		look(&php->walk, window, string->address, size < sizeof(*head) ? sizeof(*head) : size);

	if (!head)
		return STRING_ABSENT;
	if (!php_string_is_sound(head))
		return STRING_UNSOUND;

	uint64_t length = head->length;

	string->size = sizeof(*head) + length;
	string->hash = mix(length, length > SCRATCH_BYTES ? head->hash : 0);
	if (string->size > size)
		return hash_long_string(part);
	string->hash = mix_text(string->hash, (const uint64_t *)(head + 1), length,
				USUAL_STRING_BYTES - sizeof(*head));
	return STRING_HASHED;
}

/* Hashes the string that is @part of the function. @owner is that string, or the class. It may be 0. */
static __always_inline void hash_string(struct php_walk *php, enum php_part part, uint64_t owner)
{
	struct hashed_string *string = &php->strings[part];

	*string = (struct hashed_string){ .owner = owner, .address = owner };
	if (owner && part == PHP_CLASS)
		string->address = read_pointer(owner + PHP_CLASS_NAME);
	if (owner)
		string->state = hash_text(php, part);
}

SUBPROGRAM int hash_class(uint64_t class)
{
	struct php_walk *php = (void *)this_walk();

	if (php)
		hash_string(php, PHP_CLASS, class);
	return 0;
}

SUBPROGRAM int hash_file(uint64_t file)
{
	struct php_walk *php = (void *)this_walk();

	if (php)
		hash_string(php, PHP_FILE, file);
	return 0;
}

/* Makes the function that was read last the current one. Returns false if it makes no sense. */
SUBPROGRAM int name_function(void)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return false;

	struct read_function *function = &php->function;
	const struct hashed_string *strings = php->strings;
	uint64_t hash = (uint64_t)function->first_line << 8 | function->type, states = 0;

	if (function->is_named)
		return true;
	if (strings[PHP_NAME].owner != function->name)
		hash_string(php, PHP_NAME, function->name);
	if (strings[PHP_CLASS].owner != function->class)
		hash_class(function->class);
	if (strings[PHP_FILE].owner != function->file)
		hash_file(function->file);
	hash = mix(0, hash);
	for (int part = PHP_NAME; part < PHP_PART_COUNT; part++) {
		hash = mix(hash, strings[part].hash);
		states |= strings[part].state;
	}
	if (states >= STRING_UNSOUND)
		return false;
	/* User space reads what is absent. Nothing vouches for that, so it serves this sample alone. */
	if (states == STRING_ABSENT)
		hash = mix(hash, walker_sample(&php->walk.input)->time);
	set_function(&php->walk, states ? function->address : 0, hash, (1 << PHP_PART_COUNT) - 1);
	function->is_named = true;
	return true;
}

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	struct php_walk *php = (void *)walk;
	const struct hashed_string *string = &php->strings[part % PHP_PART_COUNT];

	*address = part == PHP_HEAD ? php->function.address : string->address;
	if (part != PHP_HEAD)
		return string->size;
	return php->function.type == PHP_INTERNAL_FUNCTION ? PHP_INTERNAL_BYTES
							   : php_function_bytes(layout_of(php));
}

/* Returns false if there is no function at @address. */
static __always_inline bool read_function(struct php_walk *php, uint64_t address)
{
	const struct php_layout *layout = layout_of(php);

	if (address != php->function.address) {
		const union php_function *head =
			look(&php->walk, &php->functions, address, php_function_bytes(layout));

		/* An internal function is smaller, and may be the last thing in its page. */
		if (!head && (head = look(&php->walk, &php->functions, address, PHP_INTERNAL_BYTES)) &&
		    head->type != PHP_INTERNAL_FUNCTION)
			head = NULL;
		if (!head)
			return false;
		php->function = (struct read_function){
			.address = address,
			.name = head->name,
			/* A file that a method includes has that method's class. */
			.class = head->name ? head->class : 0,
			.file = php_file_of(layout, head),
			.ops = head->words[layout->function_ops / 8],
			.flags = head->flags,
			.op_count = head->halves[layout->function_op_count / 4],
			.first_line = php_first_line_of(layout, head),
			.type = head->type,
		};
	}
	return php->function.type == PHP_INTERNAL_FUNCTION || php->function.type == PHP_USER_FUNCTION ||
	       php->function.type == PHP_EVAL_CODE;
}
