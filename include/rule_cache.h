/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What user space uploads so that the kernel can unwind: each process's mappings, and each file's rules.
 *
 * Both are stored as blocks, which are runs of 32-bit words in an arena. An arena is one large map value that
 * user space writes through mmap, and its index is a hash map that says where each block is. A block never
 * changes once it is in the index.
 */
#pragma once

#include "unwind_rule.h"

/* The value of both hash maps. */
struct block {
	uint32_t word;  /* where it starts in its arena */
	uint32_t count; /* of mappings, or of rows */
};

/* An arena is one map value, which older kernels limit to 4 MiB. */
#define RULE_ARENA_WORDS (1024 * 1024)
#define MAX_RULE_BLOCKS 16384
#define PROCESS_ARENA_WORDS (256 * 1024)
#define MAX_PROCESS_BLOCKS 4096

#define WORDS_OF(type) (sizeof(type) / sizeof(uint32_t))

/* Tells a process from an earlier one with its PID, and from itself before an exec. */
struct process_identity {
	uint64_t start_time;
	uint64_t exec_id;
};

/* A runtime's id is its position in user space's list of runtimes, from 1. */
#define MAX_RUNTIME_ID 15
#define RUNTIME_OPAQUE_BYTES 256
#define WATCHED_WORDS 2

/* What a process's runtimes want read during each sample, because it would have changed afterwards. */
struct runtime_settings {
	/* The id of the runtime whose walker (see walker.h) is to run, or 0. */
	uint32_t walker;
	/* Goes into every fingerprint, so changing it has all functions described again. */
	uint32_t salt;
	/* The walker is skipped for a stack that is known to have no frame in this range of addresses. */
	uint64_t text_start, text_size;
	/* Leads from the ELF addresses of the runtime's file to the process's. */
	uint64_t bias;
	/* For a runtime that needs no walker: the addresses of words to send with each stack copy, or 0. */
	uint64_t watched[WATCHED_WORDS];
	/* Only the runtime and its walker know what these mean. They are the same for all users of a file. */
	uint64_t opaque[RUNTIME_OPAQUE_BYTES / 8];
};

/* A process's block, keyed by its PID: this, then its mappings in address order. */
struct process_info {
	struct process_identity identity;
	/* Never 0, and new for each block of any process. */
	uint64_t generation;
	struct runtime_settings runtime;
};

/* Few processes have a walker, so the others' blocks leave out its opaque settings. */
#define SHORT_PROCESS_INFO_BYTES (sizeof(struct process_info) - RUNTIME_OPAQUE_BYTES)

enum mapping_method {
	METHOD_RULES,
	METHOD_FRAME_POINTERS,
	METHOD_COPY,
	/* See fixed_frame.h. */
	METHOD_FIXED_FRAME,
};

struct mapping_info {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint32_t file;
	uint32_t method;
};

#define UPLOADED_MAPPING_BITS 11
#define MAX_UPLOADED_MAPPINGS (1 << UPLOADED_MAPPING_BITS)

/*
 * A block of rules: rows in address order, then the distinct rules that they refer to. The first row starts
 * at 0. There is a block for each page of a file that a stack has led through, and one for each address whose
 * rule had to be inferred.
 */
#define RULE_PAGE_BITS 12
#define RULE_PAGE_BYTES (1 << RULE_PAGE_BITS)
#define RULE_ROW(page_offset, rule_word) ((uint32_t)(page_offset) << 16 | (rule_word))
#define RULE_ROW_OFFSET(row) ((row) >> 16)
#define RULE_ROW_WORD(row) ((row)&0xffff)

#define FILE_OFFSET_BITS 35

static inline uint64_t rule_address_key(uint32_t file, uint64_t file_offset)
{
	return ((uint64_t)file << FILE_OFFSET_BITS | file_offset) << 1 | 1;
}

static inline uint32_t rule_key_file(uint64_t key)
{
	return key >> (FILE_OFFSET_BITS + 1);
}

static inline uint64_t rule_page_key(uint32_t file, uint64_t file_offset)
{
	return rule_address_key(file, file_offset & -(uint64_t)RULE_PAGE_BYTES) - 1;
}

/*
 * Hides a value from the compiler. Around a bounds check, it keeps the check on the very register that is
 * then used, with no arithmetic moved above it. Older verifiers follow nothing else.
 */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

static inline uint64_t lower(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Spreads @value over a table of 2^@bits slots. */
static inline uint64_t slot_of(uint64_t value, int bits)
{
	return value * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* The verifier forks at a branch or a mask of ones, so this has neither. Both numbers are below 2^63. */
static inline __attribute__((always_inline)) uint64_t one_if_below(uint64_t number, uint64_t bound)
{
	uint64_t difference = number - bound;

	OPAQUE(difference);
	difference >>= 63;
	OPAQUE(difference);
	return difference;
}

static inline __attribute__((always_inline)) const struct unwind_rule *
rule_in_block(const uint32_t *arena, struct block block, uint64_t file_offset)
{
	uint32_t wanted = file_offset % RULE_PAGE_BYTES;
	uint64_t row = block.word;
	uint64_t end = row + block.count;

	/* With branches, the verifier of Linux 6.12 follows each way through the search, and gives up. */
	for (uint32_t step = RULE_PAGE_BYTES / 2; step; step /= 2) {
		uint64_t stride = step * one_if_below(row + step, end);
		uint64_t next = row + stride;

		OPAQUE(next);
		row += stride * one_if_below(RULE_ROW_OFFSET(arena[next % RULE_ARENA_WORDS]), wanted + 1);
	}
	OPAQUE(row);
	uint64_t word = (uint64_t)block.word + RULE_ROW_WORD(arena[row % RULE_ARENA_WORDS]);

	OPAQUE(word);
	if (word > RULE_ARENA_WORDS - WORDS_OF(struct unwind_rule))
		return (void *)0;
	OPAQUE(word);
	return (const void *)&arena[word];
}
