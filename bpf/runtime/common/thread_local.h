/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the sampled thread's copy of a thread-local variable (see include/thread_local.h). */
#pragma once

#include <thread_local.h>

#include "runtime/common/walk.h"

#define MAX_TLS_MODULES 4096
/* A descriptor's second word is a distance if it is within this of 0. Nothing is mapped so low. */
#define MAX_TLS_DISTANCE (4 << 20)

/* 0 if the thread has no such block yet. glibc marks that with -1. */
static __always_inline uint64_t block_of_module(const struct walk *walk, const struct thread_local *variable,
						uint64_t module)
{
	uint64_t vector = read_pointer(walk->input.thread_pointer + variable->vector_offset);
	uint64_t block = vector && module - 1 < MAX_TLS_MODULES
				 ? read_pointer(vector + module * variable->vector_entry_bytes)
				 : 0;

	return block + 1 ? block : 0;
}

/* Returns 0 if it is not to be found. It takes up to five reads, so see thread_guess(). */
static __always_inline uint64_t thread_local_address(const struct walk *walk,
						     const struct thread_local *variable)
{
	uint64_t pointer = walk->input.thread_pointer, within = 0;

	if (variable->method == TLS_NONE || !pointer)
		return 0;
	if (variable->method == TLS_FIXED)
		return pointer + variable->offset;

	uint64_t word = read_pointer(file_address(walk, variable->slot) +
				     (variable->method == TLS_DESCRIPTOR ? 8 : 0));

	/* The loader has not filled it in yet. */
	if (!word)
		return 0;
	if (variable->method == TLS_DISTANCE ||
	    (variable->method == TLS_DESCRIPTOR && word + MAX_TLS_DISTANCE < 2 * MAX_TLS_DISTANCE))
		return pointer + word + variable->offset;
	if (variable->method == TLS_DESCRIPTOR) {
		within = read_pointer(word + 8);
		word = read_pointer(word);
	}

	uint64_t block = block_of_module(walk, variable, word);

	return block ? block + within + variable->offset : 0;
}
