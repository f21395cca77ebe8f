/*
 * Places a walker's frames among a sample's native ones. One native frame may run several of the runtime's
 * functions, which are a run, and they replace it. The walker ends each run with an anchor, which tells the
 * native frame by an address on the stack, by its return address, or by count (see enum entry_kind).
 */
#pragma once

#include "collect/runtime/common/walked.h"

/* A function's frame, or else an anchor. */
struct placed_entry {
	struct walked_frame frame;
	enum entry_kind kind;
	uint64_t anchor;
};

struct placed_list {
	/* From the innermost outwards. */
	struct placed_entry *entries;
	size_t count;
	/* The walker stopped short, so the last run has no anchor. */
	bool is_cut;
	/* The outer runs are missing, so their native frames stay as they are. */
	bool is_partial;
	/* Placing gives up once the process has asked for more work than this. */
	uint64_t most_reads;
};

enum placement placement_place(struct walked_process *process, const struct placed_list *list,
			       struct user_stack *stack);

/* How many frames of @stack stand for the runtime's functions, and are not named after them otherwise. */
size_t placement_count_runs(const struct walked_process *process, const struct user_stack *stack);
