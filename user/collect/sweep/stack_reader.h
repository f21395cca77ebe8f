/*
 * Reads the user side of a thread that is off its CPU, and makes the same records of it as the BPF program
 * does of a running thread that it cannot unwind: copies of the stack, and what the runtime's walker finds.
 * A read may block for as long as a page fault of the target can. For one thread.
 */
#pragma once

#include "swept_thread.h"

#include "collect/runtime/common/walker_host.h"
#include "io/context.h"
#include "settings.h"
#include "stop_reason.h"

/* How to read the threads of one process. */
struct read_plan {
	enum unwind_method unwind;
	struct runtime_settings runtime;
	/* NULL if @runtime names no walker. */
	host_walker *walker;
};

struct stack_reader;

/* @io must outlive it. */
struct stack_reader *stack_reader_create(struct io_context *io);
void stack_reader_destroy(struct stack_reader *reader);

/*
 * Appends the thread's records to @records, each a struct sample to be freed. The sample itself comes last.
 * Returns 0; or the errno with which its memory was refused, and then the sample has no callers.
 */
int stack_reader_read(struct stack_reader *reader, const struct thread_snapshot *thread,
		      const struct read_plan *plan, GPtrArray *records);

/* A sample, to be freed, with only what the kernel knows of the thread. If that is not all, @stop says why.
 */
struct sample *sample_of_snapshot(const struct thread_snapshot *thread, enum stop_reason stop);
