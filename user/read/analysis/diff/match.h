/*
 * Decides which functions of two profiles are the same one, though the builds differ. Neither profile may
 * change while a matching lives.
 */
#pragma once

#include "read/query/symbol_index.h"

enum diff_side {
	DIFF_OLD,
	DIFF_NEW,
	DIFF_SIDES
};

struct diff_samples {
	const struct profile *profile;
	const struct tally *tally; /* of one event */
	/* Every wait ends in the scheduler, so this ends a stack that enters the kernel in the program's own
	 * code. */
	bool ends_at_places;
};

/* Strings are not yet escaped. */
struct matched {
	const char *name;
	/* As NEW calls it, if NEW has it. It is "" if a side is folded stacks, which have no libraries. */
	const char *library;
	enum code_kind kind;
	/* For people, as in struct symbol; or NULL if that is @library. */
	const char *place;
	/* Of a script's function, unless it stands for several. They are NEW's, if NEW has it. */
	const char *path;
	uint32_t line;
	struct frame_class class; /* of generated or interpreted code, once it was in a stack. Else zeros */
};

/* Adds lines to @caveats on what cannot be matched function by function. */
struct matching *matching_create(const struct diff_samples sides[DIFF_SIDES], struct naming naming,
				 GPtrArray *caveats);
void matching_destroy(struct matching *matching);

/*
 * The functions in the stack of one of a side's tally entries, innermost first. There is at least one. They
 * are numbered densely from 0, and alike on both sides. The array lasts until the next call.
 */
const uint32_t *matching_stack(struct matching *matching, enum diff_side side, profile_id stack,
			       size_t *count);

struct matched matching_function(const struct matching *matching, uint32_t number);
