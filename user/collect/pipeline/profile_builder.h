/* Turns batches of ticks into the rows and samples of a profile, naming their frames. One thread at a time.
 */
#pragma once

#include "collect/capture/batch.h"
#include "symbols/symbolizer.h"

struct transcriber;

/* Sample times count from @start, which is on the monotonic clock. @profile and @namer must outlive it. */
struct transcriber *transcriber_create(struct profile *profile, struct namer *namer, profile_id event,
				       uint64_t start);
void transcriber_destroy(struct transcriber *transcriber);

/*
 * Between batches, takes it and its namer to @profile, which has the same runs and events under the same ids.
 * The old profile may then go.
 */
void transcriber_move(struct transcriber *transcriber, struct profile *profile);

/* Appends the batch's ticks to @samples, as struct profile_sample. */
void transcriber_add(struct transcriber *transcriber, const struct batch *batch, GArray *samples);

/* After the last batch: gives generated code the names that were written late. */
void transcriber_finish(struct transcriber *transcriber);
