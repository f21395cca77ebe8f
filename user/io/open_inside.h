/* Opens paths that someone else controls, without waiting long for any server: see remote.h. */
#pragma once

#include <linux/openat2.h>
#include <stdbool.h>
#include <sys/stat.h>

/*
 * Opens @path as if @root_fd were /, so that no symbolic link leads out of it; or as usual, with AT_FDCWD.
 * @flags must have O_PATH.
 */
int open_inside(int root_fd, const char *path, int flags);

/* As openat2() with the @how of open_inside(), also where a seccomp filter refuses that call. It may hang. */
int open_directly(int root_fd, const char *path, const struct open_how *how);

/* Whether @handle is a regular file. The kernel's own pass for such, but reading some blocks or has effects.
 */
bool is_ordinary_file(int handle, struct stat *status);

/* Opens for file_read() what the O_PATH descriptor @handle refers to, if that is a regular file; else -1. */
int reopen_regular(int handle);

/* Opens it for any call, which may then never return. For helper processes. */
int reopen_directly(int handle);
