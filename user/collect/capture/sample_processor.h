/* Follows processes, and turns samples into ticks whose frames name a file and an offset. Capture thread
 * only. */
#pragma once

#include "collect/capture/batch.h"
#include "collect/capture/drain.h"
#include "collect/unwind/block_store.h"

struct sample_processor;
struct walker_loader;

/* @walkers must outlive it. If that is NULL, the memory of runtimes is not read. */
struct sample_processor *sample_processor_create(struct io_context *io, struct arena processes,
						 struct arena rules, const struct walker_loader *walkers);
/* Every batch that was taken must have been destroyed, or be of no further use. */
void sample_processor_destroy(struct sample_processor *processor);

/* The handlers that feed it. *@drain must be the drain that calls them. */
struct drain_handlers sample_processor_handlers(struct sample_processor *processor,
						struct drain *const *drain);

/* Reads a process that is running already. One that is left out is read at its first tick, if it still lives.
 */
void sample_processor_add_running(struct sample_processor *processor, uint32_t pid);

/* Between drains: up to now, task events may have gone unheard. */
void sample_processor_missed_events(struct sample_processor *processor);

/* All that was handled since the last call, which goes up to @horizon. Of its counters, only the sample
 * processor's are set. */
struct batch *sample_processor_take_batch(struct sample_processor *processor, uint64_t horizon);
