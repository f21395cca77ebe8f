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

#include "code_tier.h"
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
	/* Which of the function's objects this is. Each runtime numbers its own, from 0. */
	uint32_t part;
	uint32_t size;
};

struct walker_pieces {
	uint32_t record;
	uint32_t size;
	uint8_t bytes[];
};

#define MAX_FUNCTION_PARTS 16
#define MAX_PIECE_BYTES (32 << 10)

/* A run is the functions that one native frame is running. An anchor ends it, and tells which frame. */
enum entry_kind {
	/* A function's frame. The value is its fingerprint. */
	ENTRY_FUNCTION,
	/* The fingerprint of another object that belongs to the frame before, such as its compiled code. */
	ENTRY_DETAIL,
	/* The value is an address in the native frame's part of the stack. */
	ENTRY_STACK_ANCHOR,
	/* The value is the native frame's instruction pointer or return address. */
	ENTRY_CODE_ANCHOR,
	/* The native frame is the next one of the interpreter. */
	ENTRY_COUNTED_ANCHOR,
	/*
	 * The value is the address where the running coroutine's part of the native stack ends. Native frames
	 * above it are not its callers. The functions that follow are, and they have no anchors.
	 */
	ENTRY_STACK_END,
};

#define NO_OFFSET UINT32_MAX

struct walker_entry {
	uint64_t value;
	/* Where the function is, in units of the runtime's choice; or NO_OFFSET. */
	uint32_t offset;
	uint8_t kind;
	uint8_t tier;
	/* Only the runtime knows what these mean. */
	uint16_t flags;
};

#define MAX_WALKER_FRAMES 1024
#define MAX_WALKER_ENTRIES (3 * MAX_WALKER_FRAMES)
#define LEAF_CODE_BYTES 48

/* The user frames of its record are the stack pointers of the native frames that the kernel walked. */
struct walker_stack {
	uint32_t record;
	uint32_t salt;
	uint32_t count;
	uint8_t is_cut;
	uint8_t has_leaf_code;
	/* If not 0, the runtime's number for the reason why the outer entries, or all, are missing. */
	uint16_t failure;
	/* As in struct walker_input. */
	uint64_t thread_pointer;
	/* The bytecode up to the innermost frame's instruction, which an interpreter may rewrite. */
	uint8_t leaf_code[LEAF_CODE_BYTES];
	struct walker_entry entries[]; /* from the innermost outwards */
};

_Static_assert(sizeof(struct walker_stack) % 8 == 0, "BPF and the host must agree");

/* The core fills this in before it calls a walker. */
struct walker_input {
	struct runtime_settings settings;
	/* As they were when the thread left user mode. */
	struct registers registers;
	uint64_t thread_pointer;
	/* If THREAD_POINTER_CAN_BE_STALE, the address that the thread gave to set_tid_address(). */
	uint64_t tid_address;
	/* The thread's id in its own PID namespace. */
	uint64_t own_tid;
	/* The record of WALKER_STACK. The core writes its head and frames, and the walker the rest. */
	uint8_t record[sizeof(struct sample) + sizeof(uint64_t[MAX_USER_FRAMES]) +
		       sizeof(struct walker_stack) + sizeof(struct walker_entry[MAX_WALKER_ENTRIES])];
};

_Static_assert(sizeof(((struct walker_input *)0)->record) <= MAX_SAMPLE_BYTES, "it must fit in a record");

static inline struct sample *walker_sample(struct walker_input *input)
{
	return (void *)input->record;
}

/* Each CPU has this much memory, which its walkers share. The input comes first. */
#define WALKER_MEMORY_BYTES (sizeof(struct walker_input) + (50 << 10))
