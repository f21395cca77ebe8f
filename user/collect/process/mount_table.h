/*
 * The mounts below a root folder, for finding a file when its mapping's path does not lead to it. Some
 * kernels report a path inside a layer of overlayfs (see file_match.h), or none for a file that was copied
 * up.
 */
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
