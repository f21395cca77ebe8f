/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's structures, as both its walker and user space read them. */
#pragma once

#include <thread_local.h>

#include "walker.h"

/* The walker's settings. A member that is named for a structure and a field is an offset. */
struct python_layout {
	/* The ELF address of the pointer to the newest interpreter. */
	uint64_t interpreters;
	/* Where a thread keeps its greenlets, in a process that is known to have loaded that module. */
	struct thread_local greenlets;
	/* Where the C++ object of a greenlet has the state of its stack, unless it points back to its owner.
	 */
	uint8_t greenlet_stack;
	uint16_t interpreter_next, interpreter_threads;
	uint8_t thread_next, thread_frame, thread_pthread, thread_tid, thread_size;
	/* From 3.15 a thread's frames end with a sentinel. Otherwise this is 0. */
	uint8_t thread_base_frame;
	/* In 3.11 and 3.12 a thread points to a _PyCFrame, which points to its frame. */
	uint8_t has_cframes, cframe_frame, cframe_previous;
	uint8_t frame_code, frame_previous, frame_instruction, frame_entry, frame_size;
	/*
	 * The least value at @frame_entry that ends the frames of one call of the native interpreter. In 3.11
	 * that frame is a function's. Later it is a dummy, on the native stack.
	 */
	uint8_t least_entry, entry_is_dummy;
	/*
	 * Before 3.11 a frame is an object, and has a call of the native interpreter to itself. Its
	 * instruction is an index, to be shifted left to give bytes. @frame_stack is cleared while it runs:
	 * to 0 if that is a pointer, and in 3.10, where it is a depth, to -1.
	 */
	uint8_t frames_are_objects, instruction_shift, frame_globals, frame_generator, frame_stack,
		stack_is_depth;
	/* From 3.11 the bytecode is at @code_size. Before that @code_bytecode points to a bytes object. */
	uint8_t code_file, code_name, code_lines, code_first_line, code_size, code_bytecode;
	/* Code objects have no version, so only their strings tell one from an earlier one at its address. */
	uint8_t lacks_versions;
	uint8_t object_type, object_size, type_name, bytes_data;
	uint8_t string_length, string_state, string_state_shift, string_ascii_data, string_other_data;
};

_Static_assert(sizeof(struct python_layout) <= RUNTIME_OPAQUE_BYTES, "it must fit in the settings");

/* Room for any structure at the offsets above. */
#define PYTHON_HEAD_BYTES (256 + 8)
/* The words that end with a code object's @code_lines never change, and include its version. */
#define PYTHON_IDENTITY_WORDS 10

/* The objects that describe a function. PYTHON_HEAD is its code object without the bytecode. */
enum python_part {
	PYTHON_HEAD,
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_BYTECODE,
	/* Before 3.11, the word of a frame that points to its globals. */
	PYTHON_GLOBALS,
	PYTHON_PART_COUNT
};

/* The reasons that the walker gives for missing frames. */
enum python_failure {
	PYTHON_IN_THROW = 1,
	PYTHON_IN_SWITCH,
	PYTHON_LACKS_PARENTS,
};

/* A pthread_t is the address of a structure that starts at the thread pointer, or on arm64 ends there. */
static __always_inline bool python_is_pthread_of(uint64_t pthread, uint64_t thread_pointer)
{
	return pthread && thread_pointer - pthread < STACK_PAGE_BYTES;
}

/* @head has PYTHON_HEAD_BYTES, and is aligned. */
static __always_inline uint64_t python_word(const uint8_t *head, uint8_t offset)
{
	return *(const uint64_t *)&head[offset & ~7];
}

/* Whether @part is the code object itself, or the start of it. */
static __always_inline bool python_part_is_code(const struct python_layout *layout, uint32_t part)
{
	return part == PYTHON_HEAD || (part == PYTHON_BYTECODE && !layout->frames_are_objects);
}

static __always_inline uint64_t python_part_address(const struct python_layout *layout, uint32_t part,
						    uint64_t code, const uint8_t *head)
{
	if (python_part_is_code(layout, part))
		return code;
	if (part == PYTHON_BYTECODE)
		return python_word(head, layout->code_bytecode);
	return python_word(head, part == PYTHON_NAME   ? layout->code_name
				 : part == PYTHON_FILE ? layout->code_file
						       : layout->code_lines);
}

/* How much of a part's object python_part_contents() needs. */
static __always_inline uint8_t python_part_head(const struct python_layout *layout, uint32_t part)
{
	if (part == PYTHON_NAME || part == PYTHON_FILE)
		return layout->string_ascii_data;
	return python_part_is_code(layout, part) ? layout->code_size : layout->bytes_data;
}

/* Three bits of this give a string's width, one says that its characters are inline, and one means ASCII. */
static __always_inline uint64_t python_string_state(const struct python_layout *layout, const uint8_t *head)
{
	return python_word(head, layout->string_state) >> (layout->string_state_shift & 63);
}

static __always_inline bool python_is_ascii(const struct python_layout *layout, const uint8_t *head)
{
	return (python_string_state(layout, head) & 31) == (16 | 8 | 1);
}

/* The characters, bytes or instructions that an object ends with. */
struct python_contents {
	uint32_t start;
	uint32_t width;
	uint64_t end; /* the size of the whole object; or 0, if it makes no sense */
};

static __always_inline struct python_contents python_part_contents(const struct python_layout *layout,
								   uint32_t part, const uint8_t *head)
{
	struct python_contents contents = { python_part_head(layout, part),
					    python_part_is_code(layout, part) ? 2 : 1, 0 };
	uint64_t count = part == PYTHON_HEAD ? 0 : python_word(head, layout->object_size);

	if (part == PYTHON_NAME || part == PYTHON_FILE) {
		uint64_t state = python_string_state(layout, head);

		if (!(state & 8))
			return contents;
		contents.width = state & 7;
		contents.start = state & 16 ? layout->string_ascii_data : layout->string_other_data;
		count = python_word(head, layout->string_length);
	}
	if (count <= INT32_MAX)
		contents.end = contents.start + count * contents.width;
	return contents;
}
