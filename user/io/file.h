/*
 * Opens and reads files that someone else controls, and that may be on a remote mount (see io/context.h).
 *
 * A handle is an O_PATH descriptor, which can be held and closed without asking any server. sysprof holds
 * nothing else of a remote file, and I/O workers open and read it. The file_ calls take such a handle or an
 * ordinary descriptor. All that take a context fail with ETIMEDOUT if a server is too slow.
 */
#pragma once

#include <sys/stat.h>

#include "io/context.h"

/* As many symbolic links as the kernel follows in one path. */
#define MAX_LINKS 40

/* Removes the first name from the path @rest, and returns it to be freed. It is empty if there is none. */
char *path_take_name(GString *rest);

/*
 * Opens @path as if @root_fd were /, so that no symbolic link leads out of it; or as usual, with AT_FDCWD.
 * @flags must have O_PATH.
 */
int open_inside(struct io_context *io, int root_fd, const char *path, int flags);

/* As openat2() with the @how of open_inside(), also where a seccomp filter refuses that call. It may hang. */
int open_directly(int root_fd, const char *path, const struct open_how *how);

/* Whether @handle is a regular file, and none of the kernel's, some of which block or act when read. */
bool is_ordinary_file(struct io_context *io, int handle, struct stat *status);

/* A descriptor for file_read() if @handle is a regular file; else -1. For a remote file it is a handle. */
int reopen_regular(struct io_context *io, int handle);

/*
 * As reopen_regular(), for the first @name in @folders, which are separated by colons and may be NULL. A name
 * with a slash is not sought there. Unlike g_find_program_in_path(), it cannot hang.
 */
int open_in_folders(struct io_context *io, const char *folders, const char *name);

/* A descriptor for any call, which may then never return. */
int reopen_directly(int handle);

/* Whether @fd, which came from reopen_regular(), is of a remote file. */
bool is_remote_handle(int fd);

/* The path that the kernel has for @fd now, to be freed; or NULL. */
char *file_path(int fd);

/* As pread(). */
ssize_t file_read(struct io_context *io, int fd, void *buffer, size_t size, uint64_t offset);

/* As fstat(), but from the kernel's cache, so it never waits. */
int file_status(int fd, struct stat *status);

/* As fstat(). */
int file_fresh_status(struct io_context *io, int fd, struct stat *status);

/* Whether the server of @fd has caught up with the requests of @io. */
bool file_is_answering(struct io_context *io, int fd);
