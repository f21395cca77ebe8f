/*
 * The rows of the tables `stacks` and `frames`, from a profile and back. A row's id is that of its content,
 * so all hosts agree on it. Offsets within a function are left out, or few stacks would ever repeat.
 */
#pragma once

#include "fleet/backends/clickhouse/rows.h"

/* After the day and the host. */
#define STACK_COLUMNS "id, process, stop, flags, frames"
/* These follow, where the wall clock is involved. A store that an older release made lacks them. */
#define WAIT_COLUMNS "state, waker_kind, waker_process, waker_thread, waker_frames"
#define FRAME_COLUMNS                                                                                        \
	"id, library, path, build_id, kind, machine, problem, name, linkage_name, tier, start, size, "       \
	"lines.name, lines.file, lines.number, lines.bytecode, lines.bytecode_name, "                        \
	"lines.previous_bytecode, lines.previous_bytecode_name"

#define STACK_HAS_USER_PART 1
#define STACK_LACKS_RUNTIME_FRAMES 2

struct stored_stack {
	profile_id process_name;
	profile_id stack;
	uint32_t stop;
	uint32_t flags;
	uint32_t state;
	profile_id waker;
};

/* These append the content, which follows the id. */
void put_frame(GString *row, const struct profile *profile, profile_id location);
/* @frame_ids is by location, and 0 where this has yet to work one out. */
void put_stack(GString *row, const struct profile *profile, const struct stored_stack *stack,
	       uint64_t *frame_ids);

void put_wait(GString *row, const struct profile *profile, const struct stored_stack *stack,
	      uint64_t *frame_ids);

/* Returns a location. */
profile_id take_frame(struct cursor *rows, struct profile *profile);

/* Leaves the stack's own id unset, and gives the ids of its frames, outermost first. */
struct stored_stack take_stack(struct cursor *rows, struct profile *profile, struct cursor *frames);

struct stored_waker {
	uint32_t kind;
	profile_id process_name;
	profile_id thread_name;
	struct cursor frames; /* their ids, outermost first */
};

/* Reads what put_wait() wrote. It sets the state of @stack, and leaves its waker unset. */
struct stored_waker take_wait(struct cursor *rows, struct profile *profile, struct stored_stack *stack);

/* Whether a stack of @profile may have a state or a waker. */
bool profile_has_waits(const struct profile *profile);
