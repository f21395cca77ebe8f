/* Reads generated code from a running process, which it neither stops nor changes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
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

struct code_history {
	struct live_code *live;
	GHashTable *pages;
};

/* @live must outlive it. */
void code_history_init(struct code_history *history, struct live_code *live);
void code_history_deinit(struct code_history *history);

/*
 * Reads the pages of the range that have not been read since @time. Returns the date of the last change to
 * the range's aligned 8-byte words, or 0 if none is known. A page that cannot be read shows no change.
 */
uint64_t code_history_last_change(struct code_history *history, uint64_t start, uint64_t end, uint64_t time);

/* Whether two copies of one function differ in no more than the targets of jumps, which runtimes patch. */
bool is_same_code(GBytes *a, GBytes *b);
