/*
 * Sends errands to porters, and waits for them only so long. Each thread has porters of its own, and one that
 * is stuck holds up only the errands that would meet the same fate. Any thread.
 */
#pragma once

#include <sys/types.h>

#include "io/worker.h"

/* What an errand may get stuck on. One of the two is set. */
struct hazard {
	uint64_t device;
	/* Any thread of the process. */
	uint32_t task;
};

/* Forks what starts porters, as their first use would. Call it while little memory is in use. */
void io_workers_prepare(void);

/* Whether this thread is keeping samples waiting, and can spare 100 ms for a hazard in place of 2 s. */
void io_workers_set_hurry(bool hurry);
bool io_workers_hurry(void);

/*
 * @handle is the errand's descriptor, or -1. Up to @io_request->size bytes of the answer go to @bytes.
 * Returns how many, or the descriptor that the errand gives, or -1 with errno set: to ETIMEDOUT if no answer
 * came, or ECHILD if no porter could be started.
 */
ssize_t io_workers_run(struct hazard hazard, const struct io_request *io_request, int handle, void *bytes);

/* Reads any number of bytes, of the file @handle or else of the memory of the hazard's task. As pread(). */
ssize_t io_workers_read(struct hazard hazard, int handle, void *buffer, size_t size, uint64_t offset);

/* Whether an errand of this thread's is still unanswered, or it has waited all that it may for now. */
bool io_workers_are_held_up(struct hazard hazard);

/* The CPU time of all porters so far. */
uint64_t io_workers_cpu_ns(void);
