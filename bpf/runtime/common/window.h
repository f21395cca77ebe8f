/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A read costs more than the bytes that it copies, and a runtime puts objects of one kind side by side, in
 * the order in which it compiles or calls them. So a decoder keeps a window for each kind. That is a copy of
 * the last object that was read, or of its whole block if the one before was near. A window lasts for one
 * walk.
 */
#pragma once

#include "runtime/common/walk.h"

#define WINDOW_BLOCK_BYTES 2048
/* This much may be looked at from the start of any object, though only the size asked for means anything. */
#define WINDOW_OBJECT_BYTES 264

struct window {
	uint64_t start, end;
	uint8_t bytes[WINDOW_BLOCK_BYTES + WINDOW_OBJECT_BYTES];
};

static __always_inline void close_window(struct window *window)
{
	window->start = window->end = 0;
}

/* Makes the next read take a whole block, if it is near @address. */
static __always_inline void aim_window(struct window *window, uint64_t address)
{
	window->start = window->end = address;
}

/* @place is the window's offset in the decoder's state. */
SUBPROGRAM int move_window(uint64_t place, uint64_t address, uint64_t size)
{
	uint8_t *state = (void *)this_walk();

	OPAQUE(place);
	if (!state || place > WALKER_MEMORY_BYTES - sizeof(struct window))
		return false;

	struct window *window = (void *)&state[place];
	bool is_near = address + WINDOW_BLOCK_BYTES / 2 - window->start <
		       window->end - window->start + WINDOW_BLOCK_BYTES;

	window->start = is_near ? address & -WINDOW_BLOCK_BYTES : address;
	window->end = address + size;
	if (is_near && window->end < window->start + WINDOW_BLOCK_BYTES)
		window->end = window->start + WINDOW_BLOCK_BYTES;
	if (read_bytes(window->bytes, window->start, window->end - window->start, sizeof(window->bytes)))
		return true;
	close_window(window);
	return false;
}

/* The copy of an object that the window holds. */
static __always_inline const void *window_object(const struct window *window, uint64_t address)
{
	return &window->bytes[(address - window->start) & (WINDOW_BLOCK_BYTES - 8)];
}

/* Returns a copy of the object at @address, which lasts until the window is next used; or NULL. */
static __always_inline const void *look(struct walk *walk, struct window *window, uint64_t address,
					uint64_t size)
{
	bool is_held = address - window->start < WINDOW_BLOCK_BYTES && address + size <= window->end;

	if (address % 8 || (!is_held && !move_window((uint8_t *)window - (uint8_t *)walk, address, size)))
		return NULL;
	return window_object(window, address);
}

/* Mixes the first @length bytes of @words into @hash. @most is a constant, and no less than @length. */
static __always_inline uint64_t mix_text(uint64_t hash, const uint64_t *words, uint64_t length, uint64_t most)
{
#pragma GCC unroll 16
	for (uint64_t done = 0; done < most; done += 8) {
		/* As in mix_scratch(), the verifier must see the constant limit. */
		OPAQUE(length);
		if (length <= done + 8)
			return length ? mix(hash, words[done / 8] << ((done + 8 - length) * 8 & 63)) : hash;
		hash = mix(hash, words[done / 8]);
	}
	return hash;
}
