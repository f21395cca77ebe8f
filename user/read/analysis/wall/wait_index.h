/* What a view needs to name the waits of one tally, and their wakers. */
#pragma once

#include "read/analysis/wall/wakers.h"

typedef struct wait_index {
	struct symbol_index *symbols;
	struct waits *waits;
	struct wakers *wakers; /* They have all of the tally, so their names are final. */
} WaitIndex;

/* @profile must outlive the result. */
struct wait_index *wait_index_create(const struct profile *profile, const struct tally *tally,
				     struct naming naming);
/* @index may be NULL. */
void wait_index_destroy(struct wait_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WaitIndex, wait_index_destroy)
