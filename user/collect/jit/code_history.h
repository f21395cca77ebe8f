/*
 * Notices when a process's generated code changes. A map says what a runtime has announced, which may be late
 * or incomplete, so the code itself is the check on it. Each page with a tick is read once a batch, and
 * compared with a digest of the read before. A change is dated by the read that found it. Times are
 * monotonic.
 */
#pragma once

#include <stdbool.h>

#include "collect/jit/live_code.h"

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
