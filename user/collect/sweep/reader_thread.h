/*
 * Runs a stack reader on a thread of its own, so that the capture thread never waits for a target's page
 * fault. A read that takes too long is given up. Its thread is left to end by itself, another takes its
 * place, and that process is not read again while the first still hangs.
 *
 * A hanging thread cannot keep sysprof from exiting: the waits that cannot be killed are those for a remote
 * mount, and those reads go to an I/O worker (see io/context.h). Capture thread only.
 */
#pragma once

#include "base/clock.h"
#include "collect/sweep/stack_reader.h"

#define READER_POLL_NS (50 * NS_PER_MS)

typedef struct read_job {
	struct thread_snapshot *thread;
	struct read_plan plan;
	/* How often the thread has been read already in this survey. */
	unsigned int earlier_reads;
	/* The result, as from stack_reader_read(). The error is ETIMEDOUT if the read was given up. */
	GPtrArray *records;
	int error;
} ReadJob;

/* It copies @thread. */
struct read_job *read_job_create(const struct thread_snapshot *thread, const struct read_plan *plan);
void read_job_destroy(struct read_job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadJob, read_job_destroy)

/* Gives the job a result without reading anything. */
void read_job_fail(struct read_job *job, int error);

struct reader_thread;

/* It starts no thread yet. @io must outlive it. */
struct reader_thread *reader_thread_create(struct io_context *io, GError **error);
/* Never waits. */
void reader_thread_destroy(struct reader_thread *reader);

/* Is readable from when the last job is done until reader_thread_take() has returned NULL. */
int reader_thread_fd(const struct reader_thread *reader);

/* Takes the jobs out of @jobs. */
void reader_thread_submit(struct reader_thread *reader, GQueue *jobs);

/* Returns a job that is done, or NULL. While any is not, call it every READER_POLL_NS, to notice a hang. */
struct read_job *reader_thread_take(struct reader_thread *reader);
