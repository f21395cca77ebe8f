/*
 * Decides which frames are the same symbol and which libraries the same build, and what each is called, so
 * that all views agree. The profile must not change while a catalog of it lives.
 */
#pragma once

#include "profile/profile.h"

struct naming {
	bool no_inline;  /* an inlined function's ticks go to the function it was compiled into */
	bool full_names; /* with parameters and hashes */
	bool no_native;  /* a stack with interpreted or generated frames has only those */
};

struct symbol {
	const char *name;   /* never empty, and not yet inert */
	profile_id library; /* as catalog_library() gives it */
	bool inlined;
	uint64_t start; /* tells apart namesakes in a library, such as overloads; 0 if inlined */
};

typedef struct catalog Catalog;

struct catalog *catalog_create(const struct profile *profile, struct naming naming);
void catalog_destroy(struct catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_destroy)

/*
 * The symbols at a location, or in a whole stack, innermost first. There is at least one. They are numbered
 * densely from 1, as they are met. The array lasts until the next call of either.
 */
const uint32_t *catalog_location(struct catalog *catalog, profile_id location, size_t *count);
const uint32_t *catalog_stack(struct catalog *catalog, profile_id stack, size_t *count);

/* Whether catalog_stack() takes @frame, which is @stack or one of its callers. */
bool catalog_shows(const struct catalog *catalog, profile_id stack, profile_id frame);

/* The symbol of a function as compiled. */
uint32_t catalog_function(struct catalog *catalog, profile_id id);

struct symbol catalog_symbol(const struct catalog *catalog, uint32_t number);

/* The first library of the profile that is the same build as @library. */
profile_id catalog_library(const struct catalog *catalog, profile_id library);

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
