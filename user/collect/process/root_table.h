/*
 * The root folders that tasks were seen in lately, where a process's files can be found after it has exited.
 *
 * Each root also has the mounts below it, for when a mapping's path does not lead to its file. Some kernels
 * report a path inside a layer of overlayfs (see file_match.h), or none for a file that was copied up.
 */
#pragma once

#include "collect/process/task_event.h"
#include "io/context.h"

#define MAX_ROOTS 64

struct root {
	int fd;
	/* This keeps the mount namespace alive, which would lose its mounts when its last process exits. */
	int mountinfo_fd;
	uint64_t mount_id;
	uint64_t inode;
	uint64_t seen_at;
	/* The mounts that can help to find a file; NULL until they are needed. */
	GArray *mounts;
};

/* It starts as zeros but for @io. The first root that is noted must be our own, and stays for good. */
struct root_table {
	struct io_context *io;
	struct root entries[MAX_ROOTS];
	size_t count;
};

void root_table_deinit(struct root_table *table);

/* The root of @tid, which replaces the least recent if the table is full. NULL if the task is gone. */
struct root *root_table_note(struct root_table *table, uint32_t tid);

/* Lets go of the roots that no task was seen in lately, so that their file systems can be unmounted. */
void root_table_expire(struct root_table *table, uint64_t now);

/* The other paths at which overlays would show @layer_path, newest mount first. For g_ptr_array_unref(). */
GPtrArray *root_overlay_paths(struct root *root, const char *layer_path);

/*
 * An O_PATH descriptor of @file, which is opened by its numbers alone; or -1. Its file system must be mounted
 * below @root, and be one whose file handles we can make: ext2 to ext4, XFS or F2FS.
 */
int root_open_inode(struct io_context *io, struct root *root, const struct file_identity *file);
