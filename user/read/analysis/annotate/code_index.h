/* Looks up what a profile holds about a function's code. The profile must not change while it lives. */
#pragma once

#include "read/query/symbol_index.h"

/* @symbol_index must outlive it. */
struct code_index *code_index_create(const struct profile *profile, const struct symbol_index *symbol_index);
void code_index_destroy(struct code_index *index);

#define MAX_SEEN_CALLEES 4

/* What is known of one offset in a function. What is not known is 0. */
struct code_spot {
	uint64_t owner; /* the first of the functions that have this code */
	uint64_t offset;
	profile_id piece; /* the code that starts here */
	profile_id line;
	profile_id callees[MAX_SEEN_CALLEES]; /* the first few functions that stacks show under it */
};

const struct code_spot *code_index_spot(const struct code_index *index, profile_id function, uint64_t offset);

/* The function of @library's build that holds @address, or 0. */
profile_id code_index_function_at(const struct code_index *index, profile_id library, uint64_t address);
