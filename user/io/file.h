/*
 * Files whose server may hang: those on FUSE and network file systems. Even closing one asks its server, so
 * sysprof holds only an O_PATH descriptor, and porters do the rest. The file_ calls take such a descriptor or
 * an ordinary one, and fail with ETIMEDOUT if the server is too slow. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* The device of the file or folder @fd if it is remote, or may be; else 0. */
uint64_t remote_device(int fd);

/* Whether reopen_regular() has left @fd to the porters. */
bool is_remote_handle(int fd);

/* Whether the server of @fd has caught up with this thread's errands. */
bool file_is_answering(int fd);

/* Whether a remote file has been met, or a network file system is mounted. Processes can then hang too. */
bool remote_is_in_use(void);

/* As pread(). */
ssize_t file_read(int fd, void *buffer, size_t size, uint64_t offset);

/* As fstat(), but with what the kernel last heard, so it never waits. */
int file_status(int fd, struct stat *status);

/* As fstat(). */
int file_fresh_status(int fd, struct stat *status);
