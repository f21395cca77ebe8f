/* Looks up what a profile holds about a function's code. The profile must not change while it lives. */
#pragma once

#include "read/query/symbol_index.h"

struct code_index;

/* @symbol_index must outlive it. */
struct code_index *code_index_create(const struct profile *profile, const struct symbol_index *symbol_index);
void code_index_destroy(struct code_index *index);

/* The piece of code that starts at @offset in @function, or NULL. */
const struct profile_code *code_index_piece(const struct code_index *index, profile_id function,
					    uint64_t offset);

/* The line at exactly this offset, or 0. */
profile_id code_index_line(const struct code_index *index, profile_id function, uint64_t offset);

/* The function of @library's build that holds @address, or 0. */
profile_id code_index_function_at(const struct code_index *index, profile_id library, uint64_t address);

#define MAX_SEEN_CALLEES 4

/* The first few functions that stacks show under this offset, and then zeros. NULL if there are none. */
const profile_id *code_index_callees(const struct code_index *index, profile_id function, uint64_t offset);
