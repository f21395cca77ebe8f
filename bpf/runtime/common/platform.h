/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The four primitives through which a walker touches the world. They are defined here for BPF. Each walker is
 * also compiled for the host, where user/collect/runtime/common/walker_host.c defines them.
 */
#pragma once

#include "walker.h"

/* The largest record of pieces: a further piece is begun only while half of MAX_PIECE_BYTES is in use. */
#define MAX_PIECES_RECORD_BYTES                                                                              \
	(sizeof(struct sample) + sizeof(struct walker_pieces) + MAX_PIECE_BYTES / 2 +                        \
	 sizeof(struct walker_piece) + MAX_PIECE_BYTES)

#ifndef __bpf__

/* Returns WALKER_MEMORY_BYTES that last from one walk to the next. */
struct walker_input *walker_memory(void);

/* Returns room for MAX_PIECES_RECORD_BYTES, which need last only for one walk. */
struct sample *walker_spare_record(struct walker_input *input);

/* Reads the sampled process's memory: all of @size, or nothing. */
bool walker_read(void *buffer, uint64_t address, uint64_t size);

/* Returns false if there is no room for the record. */
bool walker_send(void *context, const struct sample *record, uint64_t size);

typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_word;

#define SUBPROGRAM static
#define WALKER_PROGRAM(name)                                                                                 \
	void name(void *context);                                                                            \
	void name(void *context)                                                                             \
	{                                                                                                    \
		walk_and_send(context);                                                                      \
	}

#else

#include "core/output.h"

static __always_inline struct walker_input *walker_memory(void)
{
	struct workspace *space = this_cpu(&workspaces);

	return space ? &space->walker : NULL;
}

_Static_assert(MAX_PIECES_RECORD_BYTES <= MAX_SAMPLE_BYTES, "pieces must fit where a stack copy does");

/* The sample's stack copy is made after the walk, so its room is free until then. */
static __always_inline struct sample *walker_spare_record(struct walker_input *input)
{
	struct workspace *space = container_of(input, struct workspace, walker);

	return (void *)&space->record[sizeof(struct sample) + MAX_FRAME_BYTES];
}

static __always_inline bool walker_read(void *buffer, uint64_t address, uint64_t size)
{
	return !bpf_probe_read_user(buffer, size, (void *)address);
}

#define walker_send output_record

/* BPF needs no alignment in a map, and would otherwise store the word a byte at a time. */
typedef uint64_t unaligned_word;

/* The verifier checks a global function once, apart from its callers. It may take and return only numbers. */
#define SUBPROGRAM __noinline

/* A tail call does not return, so the walker also delivers the sample. */
#define WALKER_PROGRAM(name)                                                                                 \
	SEC("perf_event") int name(void *context)                                                            \
	{                                                                                                    \
		walk_and_send(context);                                                                      \
		return deliver(context);                                                                     \
	}

#endif
