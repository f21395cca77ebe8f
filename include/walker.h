/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a walker is given, and what it sends.
 *
 * An interpreter keeps its frames on the heap, where they are gone before user space could look. A walker is
 * a BPF program that reads one language runtime's frames during the sample. It sends two kinds of record
 * ahead of that sample. A stack lists the frames, and gives each one's function as a fingerprint: a hash that
 * differs for any other function, even one at the same address. Pieces are copies of the objects that
 * describe a function, such as its name, and are sent when a CPU first sees its fingerprint.
 */
#pragma once

#include "sample.h"

/* A record of SAMPLE_IS_RUNTIME_DATA has one of these first, after its frames. */
enum walker_record {
	WALKER_PIECES = 1,
	WALKER_STACK,
};

/* Each is followed by the object's bytes, padded to a multiple of 8. */
struct walker_piece {
	uint64_t fingerprint;
	/* The address of the function in the process. */
	uint64_t function;
	/* Which of the function's objects this is. Each runtime numbers its own, from 0 to 7. */
	uint32_t part;
	uint32_t size;
};

struct walker_pieces {
	uint32_t record;
	uint32_t size;
	uint8_t bytes[];
};

#define MAX_PIECE_BYTES (32 << 10)

/* A function's frame, or an anchor: an address in the native frame that ran the functions before it. */
struct walker_entry {
	/* The fingerprint, or the anchor's address. */
	uint64_t value;
	uint32_t is_anchor;
	/* The instruction's offset in its function, in bytes; or UINT32_MAX if it lies elsewhere. */
	uint32_t offset;
};

#define MAX_WALKER_FRAMES 1024
#define MAX_WALKER_ENTRIES (2 * MAX_WALKER_FRAMES)
#define LEAF_CODE_BYTES 48

/* The user frames of its record are the stack pointers of the native frames that the kernel walked. */
struct walker_stack {
	uint32_t record;
	uint32_t salt;
	uint32_t count;
	uint16_t is_cut;
	uint16_t has_leaf_code;
	/* The bytecode up to the innermost frame's instruction, which an interpreter may rewrite. */
	uint8_t leaf_code[LEAF_CODE_BYTES];
	struct walker_entry entries[]; /* from the innermost outwards */
};

_Static_assert(sizeof(struct walker_stack) % 8 == 0, "BPF and the host must agree");

/* The core fills this in before it calls a walker. */
struct walker_input {
	struct runtime_settings settings;
	uint64_t thread_pointer;
	/* The thread's id in its own PID namespace. */
	uint64_t own_tid;
	/* The record of WALKER_STACK. The core writes its head and frames, and the walker the rest. */
	uint8_t record[sizeof(struct sample) + sizeof(uint64_t[MAX_USER_FRAMES]) +
		       sizeof(struct walker_stack) + sizeof(struct walker_entry[MAX_WALKER_ENTRIES])];
};

static inline struct sample *walker_sample(struct walker_input *input)
{
	return (void *)input->record;
}

/* Each CPU has this much memory, which its walkers share. The input comes first. */
#define WALKER_MEMORY_BYTES (sizeof(struct walker_input) + (38 << 10))
