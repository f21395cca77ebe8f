/* Turns batches of ticks into the rows and samples of a profile, naming their frames. One thread at a time.
 */
#pragma once

#include "collect/capture/batch.h"
#include "profile/locator.h"

struct profile_builder;

/* Sample times count from @start, which is on the monotonic clock. @profile and @symbolizer must outlive it.
 */
struct profile_builder *profile_builder_create(struct profile *profile, struct symbolizer *symbolizer,
					       profile_id event, uint64_t start);
void profile_builder_destroy(struct profile_builder *builder);

/* It lasts until the builder moves. */
struct locator *profile_builder_locator(const struct profile_builder *builder);

/*
 * Between batches, takes it and its symbolizer to @profile, which has the same runs and events under the same
 * ids. The old profile may then go.
 */
void profile_builder_move(struct profile_builder *builder, struct profile *profile);

/* Appends the batch's ticks to @samples, as struct profile_sample. */
void profile_builder_add(struct profile_builder *builder, const struct batch *batch, GArray *samples);

/* After the last batch: gives generated code the names that were written late. */
void profile_builder_finish(struct profile_builder *builder);
