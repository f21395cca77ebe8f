/*
 * Fills the gaps of many recordings together. A gap is a native location that lacks its name or its line. The
 * windows of an agent have mostly the same gaps, and reading one library's DWARF can take seconds. So the
 * gaps of all the recordings are pooled, each is looked up once, and each recording then takes its own
 * answers.
 */
#pragma once

#include "profile/locator.h"

typedef struct gap_pool GapPool;

struct gap_pool *gap_pool_create(void);
void gap_pool_destroy(struct gap_pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GapPool, gap_pool_destroy)

void gap_pool_add(struct gap_pool *pool, const struct profile *profile);

/*
 * Call it once, after all the recordings have been added. It returns the pool's own profile, whose notes say
 * what could not be found.
 */
const struct profile *gap_pool_look_up(struct gap_pool *pool, struct symbolizer *symbolizer,
				       symbolizer_progress *progress, void *context);

/* Amends the gaps of @profile that have an answer, and adds the notes about the libraries that gained. */
void gap_pool_fill(struct gap_pool *pool, struct profile *profile);
