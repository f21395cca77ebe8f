/*
 * I/O that cannot hang sysprof. A call on a FUSE or network file system, a "remote" mount, may never return,
 * not even close() or fstatfs(). A thread that waits for a FUSE server cannot be killed, and keeps its whole
 * process from exiting. A task that waits for such a server may also hold locks that its files in /proc need.
 *
 * So such calls are sent as requests to I/O workers, which are processes, and are waited for only up to a
 * timeout. A context holds that timeout and a pool of workers. Each request has a target, the mount or the
 * task on which it may get stuck, and each target has its own worker, so a hung mount holds up no other.
 *
 * One thread at a time may use a context. Code that may touch a remote mount is given one, or holds a handle
 * that was opened with one; io/file.h has the calls. Where a function takes a context, NULL means that it
 * makes its calls directly. That is for workers, and for files that cannot hang.
 */
#pragma once

#include <glib.h>

#include "io/worker.h"

/* Types of file system that linux/magic.h may lack. */
#define BCACHEFS_MAGIC 0xca451a4e
#define ZFS_MAGIC 0x2fc12fc1

typedef struct io_context IoContext;

/* One of the two is set. */
struct io_target {
	uint64_t device;
	/* Any thread of the process. */
	uint32_t task;
};

/*
 * Starts the fork server, so a command calls it once: before any thread starts, and while little memory is
 * in use. The timeout is 2 s.
 */
struct io_context *io_context_create(void);

/* A context for another thread, with the fork server of @io. The server ends with the last such context. */
struct io_context *io_context_derive(struct io_context *io);
void io_context_destroy(struct io_context *io);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IoContext, io_context_destroy)

/* How long a request may wait. Recent waits for the same target count too, so a slow server is a hung one. */
void io_context_set_timeout(struct io_context *io, uint64_t timeout_ns);

struct fork_server *io_context_fork_server(const struct io_context *io);

/* The device of the file or folder @fd if it is remote, or may be; else 0. */
uint64_t io_remote_device(struct io_context *io, int fd);

/* Whether a network file system is mounted, or a context of this fork server has found a remote file. */
bool io_tasks_may_hang(struct io_context *io);

/*
 * @handle is the request's descriptor, or -1. Up to @request->size bytes of the answer go to @bytes. Returns
 * how many, or the descriptor that the request gives, or -1 with errno set: to ETIMEDOUT if no answer came,
 * or to ECHILD if no worker could be started.
 */
ssize_t io_run(struct io_context *io, struct io_target target, const struct io_request *request, int handle,
	       void *bytes);

/* As pread(), for any number of bytes of the file @handle, or else of the memory of the target's task. */
ssize_t io_read(struct io_context *io, struct io_target target, int handle, void *buffer, size_t size,
		uint64_t offset);

/* Whether a request for @target is still unanswered, or recent ones have used up half of the timeout. */
bool io_is_held_up(struct io_context *io, struct io_target target);
