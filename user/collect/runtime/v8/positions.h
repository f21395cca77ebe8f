/*
 * Decodes the tables in which V8 says where each piece of code came from.
 *
 * A table of source positions belongs to bytecode or to optimised code. Each entry holds from its offset in
 * the code up to the next entry's. Baseline code has none, but has a table with the size of the machine code
 * that was made of each bytecode.
 */
#pragma once

#include "base/cursor.h"
#include "collect/runtime/v8/heap_layout.h"

#define V8_NOT_INLINED (-1)
#define V8_NO_CHARACTER (-1)

struct v8_position {
	/* The index in the script's source, or V8_NO_CHARACTER. */
	int32_t character;
	/* The index of the inlined call that it is within, or V8_NOT_INLINED. */
	int32_t inlining;
};

struct v8_table_entry {
	/* In bytecode, -1 stands for the call of the function, before its first instruction. */
	int32_t offset;
	struct v8_position position;
};

/* Unpacks one of V8's SourcePositions. */
struct v8_position v8_position_of(uint64_t packed);

/* Returns struct v8_table_entry in the order of their offsets; or NULL if @table is damaged. */
GArray *v8_positions_decode(const struct v8_release *release, struct cursor table);

/*
 * Returns entries for the baseline code that was made of @bytecode, which has the entries @positions. The
 * last is for the end of the code, and has no character. NULL if @table does not fit @bytecode.
 */
GArray *v8_baseline_positions(const struct v8_release *release, struct cursor table, struct cursor bytecode,
			      const GArray *positions);
