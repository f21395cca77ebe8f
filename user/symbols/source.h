/* Where an address is in the source code: the innermost inlined call first, the function as compiled last. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SOURCE_FRAMES 255

/* An ELF virtual address, and the function that symbols or FDEs put there. */
struct source_query {
	uint64_t address;
	uint64_t function_start;
	uint64_t function_size; /* 0 if nothing gives its bounds */
	const char *symbol;     /* "" if it has none */
};

/* Where a script's function begins, which tells it from namesakes in its file. Either is 0 if unknown. */
struct source_start {
	uint32_t line, column;
};

struct source_frame {
	const char *name; /* of the inlined function; not used in the last frame */
	const char *file; /* may be NULL */
	uint32_t number;
	struct source_start start; /* of the inlined function, if it is a script's */
};

struct source_chain {
	/* NULL, or the function that the frames are of, where that was folded with the query's. */
	const char *symbol;
	/* Folded functions share the address, and a line or call that might be another's is left out. */
	bool is_ambiguous;
	size_t count;
	struct source_frame frames[MAX_SOURCE_FRAMES];
};
