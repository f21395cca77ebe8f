/*
 * Puts the code of the hottest native functions into a profile while it is recorded, so that they can be
 * annotated without their files. Kernel code is never kept: it holds absolute addresses. Writer thread only.
 */
#pragma once

#include "collect/capture/batch.h"

struct code_keeper;

/* Both must outlive it. */
struct code_keeper *code_keeper_create(struct profile *profile, struct namer *namer);
void code_keeper_destroy(struct code_keeper *keeper);

/* Call it for each batch once it is transcribed. @samples are its ticks, as struct profile_sample. */
void code_keeper_add(struct code_keeper *keeper, const struct batch *batch, const GArray *samples);

/* After the last batch, and before the wait for source lines. */
void code_keeper_finish(struct code_keeper *keeper);
