/*
 * A system call that may never return, as a porter makes it. A porter is a process: a thread that waits for a
 * FUSE server cannot be killed, and would keep all of its process from exiting.
 */
#pragma once

#include <limits.h>
#include <linux/openat2.h>

#include "io/fork_server.h"

#define ERRAND_MAX_BYTES (64 << 10)

/* Where one is about a file or starts from a folder, an O_PATH descriptor comes with it. */
struct errand {
	enum {
		/* Gives a struct statfs. */
		ERRAND_FILE_SYSTEM,
		/* Gives a struct stat. */
		ERRAND_STATUS,
		/* These give up to @size bytes at @offset, of the file or of the memory of @task. */
		ERRAND_READ,
		ERRAND_READ_MEMORY,
		/* Gives a descriptor for @path, which @how must open with O_PATH. */
		ERRAND_OPEN,
		/* Gives a memfd with the contents of @path. */
		ERRAND_COPY,
	} kind;
	uint32_t task;
	uint64_t offset;
	uint64_t size;
	struct open_how how;
	char path[PATH_MAX];
};

struct errand_answer {
	/* How many bytes follow, or a negated errno. */
	int64_t result;
	uint8_t bytes[ERRAND_MAX_BYTES];
};

/* A porter. It first sends an answer whose result is its PID, and then one for each errand. */
helper_main errands_serve;
