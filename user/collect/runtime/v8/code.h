/*
 * Finds the Code object that holds an address of generated code. Neither a frame nor its function says which
 * that is: a function may have been compiled again since it was called, and code that took over a running
 * loop belongs to no function at all. So the search goes back from the address to the header of its object.
 */
#pragma once

#include "collect/runtime/v8/heap.h"
#include "profile/profile.h"

struct v8_code {
	struct v8_object object;
	/* Of its instructions. */
	uint64_t start;
	uint32_t size;
	/* TIER_INTERPRETED stands for any builtin, since a function's frame has only the interpreter's. */
	enum code_tier tier;
	bool is_maglev;
};

/* Finds what is at @address now, which need not be what was there at a tick. */
bool v8_code_find(struct v8_heap *heap, uint64_t address, struct v8_code *code);
