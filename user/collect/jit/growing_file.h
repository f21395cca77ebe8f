/*
 * A file that another process is writing, and when its bytes were written. A look is a check of its size and
 * date. It is never mapped, since its writer may cut it short.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "io/context.h"

#define GROWING_MAX_PEEK (64 << 10)
#define GROWING_MAX_BYTES (UINT64_C(4) << 30)
#define GROWING_TOO_LARGE "is over the limit of 4 GiB"
#define GROWING_STALLED "is on a file system that did not answer in time"

enum file_state {
	FILE_DONE,
	/* The deadline came before its end. */
	FILE_BEHIND,
	/* The rest will never be read, so what was read cannot say which code is where. */
	FILE_FAILED,
};

struct growing_file {
	struct io_context *io;
	int fd;
	/* How far it has been read. */
	uint64_t offset;
	enum file_state state;
	/* Why it is not read, or is read no further, as a static phrase; or NULL. */
	const char *refusal;
	/* As of the last look. Times are monotonic, but for the first. */
	uint64_t modified_wall;
	uint64_t size;
	uint64_t looked_at;
	/* What the last look found new was written between these. */
	uint64_t earliest;
	uint64_t latest;
	GByteArray *buffer;
	uint64_t buffer_at;
	/* Its server was too slow, so something may have been missed. */
	bool has_stalled;
};

/* How far a file's date may lag behind the write. */
uint64_t file_clock_slack(void);

/*
 * Opens the O_PATH descriptor @handle for reading, if it is a regular file of @uid or root with no other
 * hard links. Otherwise returns -1, and sets *@refusal to a static phrase.
 */
int open_trusted(struct io_context *io, int handle, uint32_t uid, const char **refusal);

/* Whether it has changed. A change after @until, on the wall clock, is taken for another process's. */
bool growing_file_look(struct growing_file *file, uint64_t until);

size_t growing_file_read(struct growing_file *file, uint64_t offset, void *buffer, size_t size);

/* At least @size bytes at @offset, if the last look found as many. They last until the next call. */
const uint8_t *growing_file_peek(struct growing_file *file, uint64_t offset, size_t size, size_t *available);

/* Frees the buffer, which a file that is not being read has no use for. */
void growing_file_rest(struct growing_file *file);

static inline enum file_state growing_file_refuse(struct growing_file *file, const char *refusal)
{
	file->refusal = refusal;
	return file->state = FILE_FAILED;
}
