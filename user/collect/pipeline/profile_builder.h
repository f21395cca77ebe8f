/*
 * Turns ticks, whose frames are addresses, into samples, whose tasks and stacks are rows of a profile. Each
 * frame is named by the symbolizer, by its JIT's maps, or by the info that its runtime gave it. One thread at
 * a time.
 */
#pragma once

#include "collect/capture/batch.h"
#include "profile/locator.h"

struct profile_builder;

/*
 * It adds to the profile of @locator, which has the events of the locator's run and no others. Sample times
 * count from @start, which is on the monotonic clock. @locator must last until the builder ends or moves.
 */
struct profile_builder *profile_builder_create(struct locator *locator, uint64_t start);
void profile_builder_destroy(struct profile_builder *builder);

/* Between batches, makes it go on in an extract of its profile. The old one may then be destroyed. */
void profile_builder_move(struct profile_builder *builder, struct locator *locator);

/* Appends the batch's ticks to @samples, as struct profile_sample. */
void profile_builder_add(struct profile_builder *builder, const struct batch *batch, GArray *samples);

/* After the last batch: gives generated code the names that were written late. */
void profile_builder_finish(struct profile_builder *builder);
