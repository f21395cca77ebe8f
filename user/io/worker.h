/* The process that makes calls which may never return, and the requests that it takes: see io/context.h. */
#pragma once

#include <limits.h>
#include <linux/openat2.h>

#include "io/fork_server.h"

#define IO_REQUEST_MAX_BYTES (64 << 10)

/* A request that is about a file, or starts from a folder, comes with an O_PATH descriptor. */
struct io_request {
	enum {
		/* Gives a struct statfs. */
		IO_REQUEST_FILE_SYSTEM,
		/* Gives a struct stat. */
		IO_REQUEST_STATUS,
		/* These give up to @size bytes at @offset, of the file or of the memory of @task. */
		IO_REQUEST_READ,
		IO_REQUEST_READ_MEMORY,
		/* Gives a descriptor for @path, which @how must open with O_PATH. */
		IO_REQUEST_OPEN,
		/* Gives a memfd with the contents of @path. */
		IO_REQUEST_COPY,
	} kind;
	uint32_t task;
	uint64_t offset;
	uint64_t size;
	struct open_how how;
	char path[PATH_MAX];
};

struct io_answer {
	/* How many bytes follow, or a negated errno. */
	int64_t result;
	uint8_t bytes[IO_REQUEST_MAX_BYTES];
};

/* A worker first sends an answer whose result is its PID, and then one for each request. */
worker_main io_worker_main;
