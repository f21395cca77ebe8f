/*
 * What a reader knows of its input besides the profile's rows: the range of time that was chosen, and the
 * parts that are missing. Views repeat these, so that a result says what it is of. They are never stored.
 */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

/* A file in a folder that could not be read. */
struct skipped_file {
	char *path;
	char *reason; /* the whole message, with the path and the fix */
};

struct input_facts {
	bool has_range;     /* --since or --until was given */
	struct span range;  /* an edge that was not given is that of the recordings */
	GArray *skipped;    /* of struct skipped_file */
	GPtrArray *cut_off; /* the paths of files that were read, but lack their ends */
	/* Windows of a store that were left out, because only some of their rows have arrived. */
	uint32_t unfinished_windows;
};

struct input_facts *input_facts_create(void);
void input_facts_destroy(struct input_facts *facts);

void input_facts_skip(struct input_facts *facts, const char *path, const char *reason);

/* How many files or windows were left out of @profile. */
unsigned int profile_windows_left_out(const struct profile *profile);
