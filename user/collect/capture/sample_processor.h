/*
 * Turns the drain's records into batches. It follows processes through their task events, has each sample's
 * user stack unwound, and restates each frame so that it can be named after the process has changed or gone:
 * as a file and an offset, or as what a runtime says of it. Capture thread only.
 */
#pragma once

#include "collect/capture/batch.h"
#include "collect/capture/drain.h"
#include "collect/capture/program.h"

struct sample_processor;
struct walker_loader;

/*
 * All must outlive it. @cpus holds struct cpu_buffers. Without @walkers, runtimes' memory is not read.
 * Without
 * @calls_walkers the kernel would not run one, so none is loaded ahead of need.
 */
struct sample_processor *sample_processor_create(struct io_context *io, struct program *program, GArray *cpus,
						 const struct walker_loader *walkers, bool calls_walkers);
/* Every batch that was taken must have been destroyed, or be of no further use. */
void sample_processor_destroy(struct sample_processor *processor);

/* Handles all that is in the buffers. Returns the time up to which it went. */
uint64_t sample_processor_drain(struct sample_processor *processor);

/* Reads a process that is already running. Any other is read at its first tick, if it still lives. */
void sample_processor_add_running(struct sample_processor *processor, uint32_t pid);

/*
 * These get ready for the runtimes of a process that has been added, and of a command that is about to start,
 * so that their first ticks have all their frames. @text is from target_command_text().
 */
void sample_processor_expect_running(struct sample_processor *processor, uint32_t pid);
void sample_processor_expect_command(struct sample_processor *processor, const char *text);

/* Call it between drains, if task events may have been lost since the last one. */
void sample_processor_missed_events(struct sample_processor *processor);

/* Returns all that was handled since the last call, up to @horizon. The only counter that it sets is that of
 * lost task events. */
struct batch *sample_processor_take_batch(struct sample_processor *processor, uint64_t horizon);
