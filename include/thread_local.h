/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How to find a thread-local variable of a file, in any process and thread.
 *
 * Each thread has a block for each file with such variables. A program's block is at a fixed distance from
 * the thread pointer. A library's is wherever the loader put it, and the loader notes that in a slot of the
 * library's GOT: either as a distance, or as a module id. That is an index into the thread's dynamic thread
 * vector (DTV), which lists its blocks.
 */
#pragma once

#include <stdint.h>

enum thread_local_method {
	TLS_NONE,
	TLS_FIXED,
	/* The slot holds a distance from the thread pointer. */
	TLS_DISTANCE,
	/* The slot holds a module id. */
	TLS_MODULE,
	/* The slot is a TLS descriptor. Its second word is a distance, or points to a module id and an
	 * offset. */
	TLS_DESCRIPTOR,
};

struct thread_local
{
	/* Its ELF address. */
	uint64_t slot;
	/* What to add to the address that the method gives. */
	int32_t offset;
	uint8_t method;
	/* Where the pointer to the DTV is, from the thread pointer; and the size of the DTV's entries. */
	int8_t vector_offset;
	uint16_t vector_entry_bytes;
};
