/* The root folders that tasks were seen in lately. A process's files are found there after it has exited. */
#pragma once

#include <glib.h>

#include "collect/process/task_event.h"
#include "io/context.h"

struct mount_table;

/*
 * For the root and the mount namespace that thread @tid has now. It keeps that namespace alive, which would
 * otherwise lose all that is mounted below its root when its last process exits.
 */
struct mount_table *mount_table_create(uint32_t tid);
void mount_table_destroy(struct mount_table *table);

/* The other paths at which overlays would show @layer_path, newest mount first. For g_ptr_array_unref(). */
GPtrArray *mount_table_overlay_paths(struct mount_table *table, const char *layer_path);

/*
 * An O_PATH descriptor of @file, which is opened by its numbers alone; or -1. Its file system must be mounted
 * below @root_fd, the table's root, and be one whose file handles we can make: ext2 to ext4, XFS or F2FS.
 */
int mount_table_open_inode(struct io_context *io, struct mount_table *table, int root_fd,
			   const struct file_identity *file);

#define MAX_ROOTS 64

struct root {
	int fd;
	struct mount_table *mounts;
	uint64_t mount;
	uint64_t inode;
	uint64_t seen;
};

/* It starts as zeros but for @io. The first root that is noted must be our own, and stays for good. */
struct root_table {
	struct io_context *io;
	struct root roots[MAX_ROOTS];
	size_t count;
};

void root_table_deinit(struct root_table *table);

/* The root of @tid, which replaces the least recent if the table is full. NULL if the task is gone. */
struct root *root_table_note(struct root_table *table, uint32_t tid);

/* Lets go of the roots that no task was seen in lately, so that their file systems can be unmounted. */
void root_table_expire(struct root_table *table, uint64_t now);
