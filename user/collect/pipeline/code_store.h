/*
 * Puts the code of the hottest native functions into a profile while it is recorded, so that they can be
 * annotated without their files. Kernel code is never kept: it holds absolute addresses. Writer thread only.
 */
#pragma once

#include "collect/capture/batch.h"
#include "profile/locator.h"

struct code_store;

/* Both must outlive it. */
struct code_store *code_store_create(struct locator *locator);
void code_store_destroy(struct code_store *store);

/* Call it for each batch once it is transcribed. @samples are its ticks, as struct profile_sample. */
void code_store_add(struct code_store *store, const struct batch *batch, const GArray *samples);

/* After the last batch, and before the wait for source lines. */
void code_store_finish(struct code_store *store);
