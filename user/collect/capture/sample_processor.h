/*
 * Turns the drain's records into batches. It follows processes through their task events, has each sample's
 * user stack unwound, and restates each frame so that it can be named after the process has changed or gone:
 * as a file and an offset, or as what a runtime says of it. Capture thread only.
 */
#pragma once

#include "collect/capture/batch.h"
#include "collect/capture/drain.h"
#include "collect/capture/program.h"
#include "collect/capture/stack_cache.h"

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

/* The next four are for threads that are in the middle of a wait (see sweep/sweep.h). Call them between
 * drains. */
struct stack_cache *sample_processor_stacks(struct sample_processor *processor);

/* What the runtimes of a task's process want read along with its stack, as far as they are known yet. */
struct runtime_settings sample_processor_runtime_settings(struct sample_processor *processor,
							  const struct sampled_task *task);

/* Unwinds a stack from its @records, as stack_reader_read() gives them, and puts it in the cache. */
struct cached_stack *sample_processor_cache_stack(struct sample_processor *processor,
						  const struct swept_wait *wait, const GPtrArray *records);

/* Adds the ticks of @wait, up to @until, that have not been counted yet. */
void sample_processor_add_open_wait(struct sample_processor *processor, const struct swept_wait *wait,
				    uint64_t until, const struct cached_stack *stack);

/* Returns all that was handled since the last call, up to @horizon. The only counter that it sets is that of
 * lost task events. */
struct batch *sample_processor_take_batch(struct sample_processor *processor, uint64_t horizon);
