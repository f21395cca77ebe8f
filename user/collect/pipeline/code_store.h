/*
 * Puts the code of the hottest native functions into a profile while it is recorded, so that they can be
 * annotated without their files. Kernel code is never kept: it holds absolute addresses. Writer thread only.
 */
#pragma once

#include "collect/capture/batch.h"
#include "profile/locator.h"

struct code_store;

/* The code goes into the profile of @locator, which must outlive the store. */
struct code_store *code_store_create(struct locator *locator);
void code_store_destroy(struct code_store *store);

/* Call it for each batch after the profile builder, with the @samples that the builder made of it. */
void code_store_add(struct code_store *store, const struct batch *batch, const GArray *samples);

/* After the last batch, and before the wait for source lines. */
void code_store_finish(struct code_store *store);
