/* Reads generated code from a running process, which it neither stops nor changes. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "io/context.h"

/* It starts as zeros but for @io and @pid. */
struct live_code {
	struct io_context *io;
	uint32_t pid;       /* 0 once the process has ended or run another program */
	GArray *executable; /* its executable ranges when last looked at */
	uint64_t looked_at;
};

void live_code_deinit(struct live_code *live);

/*
 * NULL unless all of the range is executable, by a look at the mappings that is at most 20 ms old: a code map
 * must not get a process's data into a recording.
 */
GBytes *live_code_read(struct live_code *live, uint64_t start, uint64_t size);
