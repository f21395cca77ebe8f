/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What one CPU keeps for walking CPython's frames. */
#pragma once

#include "sample.h"

#define DESCRIBED_CODE_BITS 12
#define CACHED_THREADS 256
#define HASHED_STRING_BYTES 512
#define FRAME_BLOCK_BYTES 2048

enum python_state {
	PYTHON_SEARCHING,
	PYTHON_WALKING,
	/* No room for the next piece until those so far have been sent. */
	PYTHON_FULL,
	PYTHON_DONE,
	PYTHON_FAILED,
};

struct python_space {
	struct python_layout layout;
	uint32_t state;
	uint32_t tid;
	uint64_t pthread;
	/* The next of each to be read. */
	uint64_t interpreter, thread, cframe, frame;
	uint64_t outer_cframe;
	/* The function that was met last, and the parts of it that are still to be sent. */
	uint64_t code, fingerprint, unsent;
	uint64_t file, file_hash, hash;
	uint64_t frame_count;
	/* The frame that was read last, and a copy of the memory from @block_start up to a frame. */
	uint64_t callee, block_start;
	uint8_t block[FRAME_BLOCK_BYTES + PYTHON_HEAD_BYTES];
	uint8_t head[PYTHON_HEAD_BYTES];
	uint8_t scratch[HASHED_STRING_BYTES + 8];
	/* Changes when a description is lost, so that none counts as sent. */
	uint64_t losses;
	uint64_t described[1 << DESCRIBED_CODE_BITS];
	/* By thread id: only a first guess. */
	uint64_t threads[CACHED_THREADS];
	uint32_t padding[2];
	uint8_t record[sizeof(struct sample) + sizeof(uint64_t[MAX_USER_FRAMES]) +
		       sizeof(struct python_stack) + sizeof(struct python_entry[MAX_PYTHON_ENTRIES])];
};

static inline struct sample *python_sample(struct python_space *python)
{
	return (void *)python->record;
}
