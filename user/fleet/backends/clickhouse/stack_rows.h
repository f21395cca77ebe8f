/*
 * The rows of the tables `stacks` and `frames`, from a profile and back. A row's id is that of its content,
 * so all hosts agree on it. Offsets within a function are left out, or few stacks would ever repeat.
 */
#pragma once

#include "fleet/backends/clickhouse/rows.h"

/* After the day and the host. */
#define STACK_COLUMNS "id, process, stop, flags, frames"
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
};

/* These append the content, which follows the id. */
void put_frame(GString *row, const struct profile *profile, profile_id location);
/* @frame_ids is by location, and 0 where this has yet to work one out. */
void put_stack(GString *row, const struct profile *profile, const struct stored_stack *stack,
	       uint64_t *frame_ids);

/* Returns a location. */
profile_id take_frame(struct cursor *rows, struct profile *profile);

/* Leaves the stack's own id unset, and gives the ids of its frames, outermost first. */
struct stored_stack take_stack(struct cursor *rows, struct profile *profile, struct cursor *frames);
