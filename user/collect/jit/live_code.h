/*
 * Reads generated code from a running process, which it neither stops nor changes, and notices when that code
 * changes. To notice, it reads each page that has a tick once a batch, and compares it with a digest of the
 * read before. A change is dated by the read that found it, on the monotonic clock.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "io/context.h"

/* It starts as zeros but for @io and @pid. */
struct live_code {
	struct io_context *io;
	uint32_t pid; /* 0 once the process has ended or run another program */
	/* Its executable ranges, and when they were looked at. */
	GArray *executable;
	uint64_t looked_at;
	/* The pages that are watched, by address. */
	GHashTable *pages;
};

void live_code_deinit(struct live_code *live);

/*
 * Returns NULL unless all of the range is executable, by a look at the mappings that is at most 20 ms old. A
 * false map must not be able to get a process's data into a recording.
 */
GBytes *live_code_read(struct live_code *live, uint64_t start, uint64_t size);

/*
 * Reads the pages of the range that have not been read since @time. Returns the date of the last change to
 * the range's aligned 8-byte words, or 0 if none is known. A page that cannot be read shows no change.
 */
uint64_t live_code_last_change(struct live_code *live, uint64_t start, uint64_t end, uint64_t time);

/* Whether two copies of one function differ in no more than the targets of jumps, which runtimes patch. */
bool is_same_code(GBytes *a, GBytes *b);
