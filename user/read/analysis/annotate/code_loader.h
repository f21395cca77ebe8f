/* Adds to a profile that has been read the code that its recording lacks, from files of the same build. */
#pragma once

#include "profile/profile.h"
#include "symbols/symbolizer.h"

struct recovery {
	struct io_context *io;
	struct profile *profile;
	const GPtrArray *debug_directories; /* may be NULL */
	/* One that has no locator, to find every instruction's line and the callees' names; or NULL. */
	struct symbolizer *symbolizer;
};

/* @functions holds profile_id. What cannot be found stays missing. Kernel code that it adds may hold absolute
 * addresses, so the profile must not be saved afterwards. */
void load_code(struct recovery recovery, const GArray *functions);

/* When the file at a library's recorded path was last written, if it is that build; else UINT64_MAX. */
uint64_t library_built_ns(struct io_context *io, const struct profile *profile, profile_id library);
