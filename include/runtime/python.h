/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CPython's structures as user space teaches them, and what the kernel sends of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Members that are named for a structure and a field are offsets. */
struct python_layout {
	/* Where the pointer to the first interpreter is; or 0, in a process that is not walked. */
	uint64_t interpreters;
	uint64_t text_start;
	uint64_t text_size;
	/* Goes into every fingerprint, so changing it has all code described again. */
	uint32_t salt;
	uint16_t interpreter_next, interpreter_threads;
	uint8_t thread_next, thread_frame, thread_pthread, thread_tid, thread_size;
	/* Before 3.13 a thread points to a _PyCFrame, which points to its frame. */
	uint8_t has_cframes, cframe_frame, cframe_previous;
	uint8_t frame_code, frame_previous, frame_instruction, frame_entry, frame_size;
	/*
	 * The least value at @frame_entry that ends the frames of one call of the native interpreter. In 3.11
	 * that frame is a function's. Later it is a dummy, on the native stack.
	 */
	uint8_t least_entry, entry_is_dummy;
	uint8_t code_file, code_name, code_lines, code_first_line, code_bytecode;
	/* No field tells a code object from an earlier one at its address, so its strings must. */
	uint8_t lacks_versions;
	uint8_t object_type, object_size, type_name, bytes_data;
	uint8_t string_length, string_state, string_state_shift, string_ascii_data, string_other_data;
	uint8_t unused[2];
};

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
	PYTHON_PART_COUNT
};

/* Records of SAMPLE_IS_RUNTIME_DATA start with one of these, after their frames. */
enum python_record {
	PYTHON_PIECES = 1,
	PYTHON_STACK,
};

/* Each is followed by the object's bytes, padded to a multiple of 8. */
struct python_piece {
	uint64_t fingerprint;
	uint64_t code;
	uint32_t part;
	uint32_t size;
};

struct python_pieces {
	uint32_t record;
	uint32_t size;
	uint8_t bytes[];
};

#define MAX_PYTHON_PIECE (32 << 10)

struct python_entry {
	/* A function's fingerprint; or an address in the native frame that ran the functions before it. */
	uint64_t value;
	uint32_t is_anchor;
	/* Of the instruction, in bytes; or UINT32_MAX if it lies elsewhere, in a thread's own copy. */
	uint32_t offset;
};

#define MAX_PYTHON_FRAMES 1024
#define MAX_PYTHON_ENTRIES (2 * MAX_PYTHON_FRAMES)
/* Enough for the two longest instructions, with their caches. */
#define PYTHON_WINDOW_BYTES 48

/* The record's user frames are the stack pointers of those that the kernel walked. */
struct python_stack {
	uint32_t record;
	uint32_t salt;
	uint32_t count;
	uint16_t is_cut;
	uint16_t has_window;
	/* The bytecode up to the innermost function's instruction, which the interpreter rewrites as it runs.
	 */
	uint8_t window[PYTHON_WINDOW_BYTES];
	struct python_entry entries[]; /* from the innermost outwards */
};

_Static_assert(sizeof(struct python_layout) == 64, "BPF and the host must agree");
_Static_assert(sizeof(struct python_stack) % 8 == 0, "BPF and the host must agree");

#define PYTHON_FUNCTION static inline __attribute__((always_inline))

/* @head has PYTHON_HEAD_BYTES, and is aligned. */
PYTHON_FUNCTION uint64_t python_word(const uint8_t *head, uint8_t offset)
{
	return *(const uint64_t *)&head[offset & ~7];
}

PYTHON_FUNCTION uint64_t python_part_address(const struct python_layout *layout, uint32_t part, uint64_t code,
					     const uint8_t *head)
{
	if (part == PYTHON_HEAD || part == PYTHON_BYTECODE)
		return code;
	return python_word(head, part == PYTHON_NAME   ? layout->code_name
				 : part == PYTHON_FILE ? layout->code_file
						       : layout->code_lines);
}

/* How much of a part's object python_part_contents() needs. */
PYTHON_FUNCTION uint8_t python_part_head(const struct python_layout *layout, uint32_t part)
{
	if (part == PYTHON_NAME || part == PYTHON_FILE)
		return layout->string_ascii_data;
	return part == PYTHON_LINES ? layout->bytes_data : layout->code_bytecode;
}

/* The characters, bytes or instructions that an object ends with. */
struct python_contents {
	uint32_t start;
	uint32_t width;
	uint64_t end; /* the size of the whole object; or 0, if it makes no sense */
};

PYTHON_FUNCTION struct python_contents python_part_contents(const struct python_layout *layout, uint32_t part,
							    const uint8_t *head)
{
	struct python_contents contents = { python_part_head(layout, part), part == PYTHON_BYTECODE ? 2 : 1,
					    0 };
	uint64_t count = part == PYTHON_HEAD ? 0 : python_word(head, layout->object_size);

	if (part == PYTHON_NAME || part == PYTHON_FILE) {
		/* Three bits of width, one for characters that follow the object's head, and one for ASCII.
		 */
		uint64_t state = python_word(head, layout->string_state) >> (layout->string_state_shift & 63);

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
