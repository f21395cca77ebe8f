/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tells CPython's code objects apart, and copies each one's name, file and lines the first time this CPU
 * meets it. By the time user space looked, the object might be freed and another at its address.
 */
#pragma once

#include "core/output.h"

/* Most names fit, with their object's head. */
#define USUAL_STRING_BYTES 80
#define FUNCTION_PARTS (1 << PYTHON_HEAD | 1 << PYTHON_NAME | 1 << PYTHON_FILE | 1 << PYTHON_LINES)

static __always_inline bool read_user(void *buffer, uint64_t address, uint64_t size, uint64_t most)
{
	OPAQUE(size);
	return size <= most && !bpf_probe_read_user(buffer, size, (void *)address);
}

static __always_inline uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Mixes a string's characters into python.hash. One that is not in memory is not on a heap that is in use. */
__noinline int hash_string(uint64_t address)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return 0;

	struct python_space *python = &space->python;
	uint64_t head = python->layout.string_ascii_data;
	uint64_t size = lower(STACK_PAGE_BYTES - address % STACK_PAGE_BYTES, USUAL_STRING_BYTES);

	if (size < head)
		size = head;
	if (!read_user(python->scratch, address, size, HASHED_STRING_BYTES))
		return 0;

	struct python_contents text = python_part_contents(&python->layout, PYTHON_NAME, python->scratch);
	uint64_t end = lower(text.end, HASHED_STRING_BYTES);

	if (end > size && !read_user(python->scratch, address, end, HASHED_STRING_BYTES))
		return 0;
	OPAQUE(end);
	if (end > HASHED_STRING_BYTES)
		return 0;
	*(uint64_t *)&python->scratch[end] = 0;

	/* Cached forms of the string come before its characters, and may change. */
	uint64_t hash = python->hash;

	for (uint64_t done = 0; done < HASHED_STRING_BYTES && text.start + done < end; done += 8)
		hash = mix(hash,
			   *(uint64_t *)&python->scratch[(text.start + done) & (HASHED_STRING_BYTES - 8)]);
	python->hash = hash;
	return 0;
}

static __always_inline uint64_t hash_strings(struct python_space *python)
{
	uint64_t file = python_word(python->head, python->layout.code_file);

	if (file != python->file) {
		python->hash = 0;
		hash_string(file);
		python->file = file;
		python->file_hash = python->hash;
	}
	python->hash = python->file_hash;
	hash_string(python_word(python->head, python->layout.code_name));
	return python->hash;
}

/* Whether this CPU has yet to send what @key stands for. From now on it counts as sent. */
static __always_inline bool is_new(struct python_space *python, uint64_t key)
{
	uint64_t *slot = &python->described[slot_of(key, DESCRIBED_CODE_BITS)];
	bool known = *slot == key + python->losses;

	*slot = key + python->losses;
	return !known;
}

/* Makes @code the function at hand. Returns false if it cannot be read. */
__noinline int meet_code(uint64_t code)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return false;

	struct python_space *python = &space->python;
	const struct python_layout *layout = &python->layout;

	if (code == python->code)
		return code != 0;
	if (!read_user(python->head, code, layout->code_bytecode, PYTHON_HEAD_BYTES))
		return false;

	uint64_t hash = mix(mix(layout->salt, code), python_word(python->head, layout->object_size));

#pragma unroll
	for (int i = 0; i < PYTHON_IDENTITY_WORDS; i++)
		hash = mix(hash, python_word(python->head, layout->code_lines - 8 * i));
	if (layout->lacks_versions)
		hash = mix(hash, hash_strings(python));
	python->code = code;
	python->fingerprint = hash;
	if (is_new(python, hash))
		python->unsent = FUNCTION_PARTS;
	/* Only the innermost function's instruction is of interest. */
	if (!python->frame_count && is_new(python, ~hash))
		python->unsent |= 1 << PYTHON_BYTECODE;
	return true;
}

/* Pieces gather where the tick's stack copy will go. */
static __always_inline struct python_pieces *pieces_of(struct workspace *space)
{
	return (void *)&space->record[frames_end(space)];
}

/* Returns false if it has to wait for room. What is unreadable or too large is left to user space. */
__noinline int add_piece(uint32_t part)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return true;

	struct python_space *python = &space->python;
	uint64_t address = python_part_address(&python->layout, part, python->code, python->head);

	if (!read_user(python->scratch, address, python_part_head(&python->layout, part), PYTHON_HEAD_BYTES))
		return true;

	struct python_pieces *pieces = pieces_of(space);
	uint64_t size = python_part_contents(&python->layout, part, python->scratch).end;
	uint64_t used = pieces->size;

	if (!size || size > MAX_PYTHON_PIECE)
		return true;
	OPAQUE(used);
	if (used > MAX_PYTHON_PIECE / 2)
		return false;

	struct python_piece *piece = (void *)&pieces->bytes[used];

	*piece = (struct python_piece){ python->fingerprint, python->code, part, size };
	if (read_user(piece + 1, address, size, MAX_PYTHON_PIECE))
		pieces->size += sizeof(*piece) + (size + 7) / 8 * 8;
	return true;
}

_Static_assert(sizeof(struct sample) + MAX_FRAME_BYTES + sizeof(struct python_pieces) + MAX_PYTHON_PIECE / 2 +
			       sizeof(struct python_piece) + MAX_PYTHON_PIECE <=
		       MAX_SAMPLE_BYTES,
	       "the last piece must fit");

static __always_inline void describe_next_part(struct python_space *python)
{
	uint64_t unsent = python->unsent;
	uint32_t part = unsent & 1 ? 0 : unsent & 2 ? 1 : unsent & 4 ? 2 : unsent & 8 ? 3 : 4;

	if (add_piece(part))
		python->unsent = unsent & (unsent - 1);
	else
		python->state = PYTHON_FULL;
}
