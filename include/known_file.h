/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How the kernel finds the runtime of a process that user space has not seen yet.
 *
 * A walker's settings hold only a file's own addresses, so they serve any process once its bias is known.
 * User space lists each file that holds a runtime, and each program that has used one as a library. A program
 * is known by the extents of its code and data, which the kernel keeps for every process. A library is known
 * by the address of its dynamic section, and is sought in the loader's list of loaded objects. Neither
 * depends on a path or an inode, so both hold in any container; and neither needs a page of a file, which a
 * forked child may not have mapped yet.
 *
 * Two files may have one key, so the result is only a guess. The walker's records say what it was, and user
 * space drops them unless the process's mappings bear it out.
 */
#pragma once

#include "rule_cache.h"

#define MAX_KNOWN_FILES 256
/* Where a source's table of programs has the one that makes the guess. */
#define RECOGNIZER_SLOT (MAX_RUNTIME_ID + 1)

struct known_file {
	/* As for a process with no bias. A program that holds no runtime itself has only @text_start. */
	struct runtime_settings settings;
	/* For such a program, the ELF address of the value of DT_DEBUG, which leads to the loader's list. */
	uint64_t debug_slot;
	/* A hash of the settings. */
	uint32_t check, unused;
	/* When it was listed. */
	uint64_t since;
};

/* The arguments are those members of struct mm_struct, or the ELF addresses that they come from. */
static inline __attribute__((always_inline)) uint64_t program_key(uint64_t start_code, uint64_t end_code,
								  uint64_t start_data, uint64_t end_data)
{
	return ((end_code - start_code) * 0x9e3779b97f4a7c15 ^ (start_data - start_code) << 32 ^
		(end_data - start_code)) |
	       1ULL << 63;
}

static inline uint64_t library_key(uint64_t dynamic_address)
{
	return dynamic_address & ~(1ULL << 63);
}
