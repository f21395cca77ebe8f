/*
 * Reads /proc, and the memory of other processes. Any process may be gone at any moment, which is no error.
 *
 * A task that waits for a remote mount may block whoever reads it, so these calls take a context
 * (io/context.h). It may be NULL for our own process, and for what needs none of a task's locks: status,
 * cgroup, and its folder.
 */
#pragma once

#include <sys/uio.h>

#include "collect/process/task_event.h"
#include "io/context.h"

/* The contents of /proc/@id/@name, with a NUL after them, or NULL. @size may be NULL. */
char *procfs_read(struct io_context *io, uint32_t id, const char *name, size_t *size);

int procfs_open(struct io_context *io, uint32_t id, const char *name, int flags);

/* The last number on the line of /proc/@id/status that starts with @key, such as "NSpid:". */
bool procfs_status_number(uint32_t id, const char *key, uint32_t *number);

/* The fields of /proc/@id/stat that follow the name, for g_strfreev(). There are none if the task is gone. */
char **procfs_stat_fields(struct io_context *io, uint32_t id);

/* What a sample of this task has in sampled_task.layout. False if it is gone, or has no memory. */
bool procfs_layout(struct io_context *io, uint32_t id, uint64_t *layout);

typedef void mapping_visitor(const struct task_event *event, void *context);

/* Reports a TASK_MAP event for each mapping that is executable, or else for all. False if there was none. */
bool procfs_read_mappings(struct io_context *io, uint32_t id, bool executable_only, mapping_visitor *visit,
			  void *context);

/* The numbered entries of a folder such as /proc or /proc/PID/task, as uint32_t. */
GArray *procfs_list_ids(const char *folder);

/* A living thread of @pid, since /proc shows no mappings for others: @tid if it lives or none does. */
uint32_t procfs_living_thread(struct io_context *io, uint32_t pid, uint32_t tid);

/* As process_vm_readv(). */
ssize_t process_memory_gather(struct io_context *io, uint32_t id, struct iovec buffer,
			      const struct iovec *ranges, size_t count);

/* Reads another process's memory, without stopping it. */
bool process_memory_read(struct io_context *io, uint32_t id, uint64_t address, void *buffer, size_t size);
