/*
 * Decides which frames are the same symbol and which libraries the same build, and what each is called, so
 * that all views agree. The profile must not change while a symbol index of it lives.
 */
#pragma once

#include "profile/profile.h"

struct naming {
	bool no_inline;  /* an inlined function's ticks go to the function it was compiled into */
	bool full_names; /* with parameters and hashes */
	bool no_native;  /* a stack with interpreted or generated frames has only those */
};

struct symbol {
	const char *name;   /* never empty, and not yet escaped */
	profile_id library; /* as symbol_index_library() gives it */
	bool inlined;
	uint64_t start; /* tells apart namesakes in a library, such as overloads; 0 if inlined */
};

typedef struct symbol_index SymbolIndex;

struct symbol_index *symbol_index_create(const struct profile *profile, struct naming naming);
void symbol_index_destroy(struct symbol_index *symbol_index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SymbolIndex, symbol_index_destroy)

/*
 * The symbols at a location, or in a whole stack, innermost first. There is at least one. They are numbered
 * densely from 1, as they are met. The array lasts until the next call of either.
 */
const uint32_t *symbol_index_location(struct symbol_index *symbol_index, profile_id location, size_t *count);
const uint32_t *symbol_index_stack(struct symbol_index *symbol_index, profile_id stack, size_t *count);

/* Whether symbol_index_stack() takes @frame, which is @stack or one of its callers. */
bool symbol_index_shows(const struct symbol_index *symbol_index, profile_id stack, profile_id frame);

/* The symbol of a function as compiled. */
uint32_t symbol_index_function(struct symbol_index *symbol_index, profile_id id);

struct symbol symbol_index_symbol(const struct symbol_index *symbol_index, uint32_t number);

/* The first library of the profile that is the same build as @library. */
profile_id symbol_index_library(const struct symbol_index *symbol_index, profile_id library);

/* The string, or "[unknown]" for id 0. */
const char *name_or_unknown(const struct profile *profile, profile_id string);

/* The function as compiled of a stack's innermost frame. */
static inline const struct profile_function *leaf_function(const struct profile *profile, profile_id stack)
{
	return profile_function(profile,
				profile_location(profile, profile_stack(profile, stack)->location)->function);
}

static inline const struct profile_library *leaf_library(const struct profile *profile, profile_id stack)
{
	return profile_library(profile, leaf_function(profile, stack)->library);
}
