/*
 * Decides whether a map's name can be trusted for a tick. A runtime may hold its announcements in a buffer,
 * so the map may still have the old name for code that has been replaced. A name is trusted if the code's
 * bytes have not changed since they were announced, or if the map is known to be complete up to the tick or
 * the change.
 */
#pragma once

#include "collect/jit/code_map.h"
#include "collect/jit/dialect.h"
#include "collect/jit/live_code.h"

/* How far one process's files have been read. */
struct map_progress {
	/* All that the runtime did up to this time has been announced. */
	uint64_t complete_until[SOURCE_COUNT];
	bool has_perf_map;
	bool has_timed_dump;
	bool dump_is_torn;
};

struct code_check {
	const struct jit_dialect *dialect;
	struct live_code live;
	struct map_progress progress;
	/* The perf map lists the code of one moment, so what is first sampled later may be other code. */
	bool doubts_earlier_lists;
};

/* A tick, or the last of several, and what the maps have at its address. */
struct checked_tick {
	uint64_t address;
	uint64_t time;
	struct jit_code *const *codes;
	/* The codes were announced after the tick. */
	bool is_hindsight;
};

/*
 * When the code at the tick was last found to differ from what was announced, or 0. For code with no name, it
 * is when the instruction there last changed.
 */
uint64_t code_check_find_change(struct code_check *check, struct checked_tick tick);

/* @changed_at is from code_check_find_change(). */
bool code_check_trusts(const struct code_check *check, struct checked_tick tick, uint64_t changed_at);

/* Whether the code that @news announces was already at @address at @time, as far as its bytes show. */
bool code_check_was_there(struct code_check *check, const struct definition *news, uint64_t address,
			  uint64_t time);
