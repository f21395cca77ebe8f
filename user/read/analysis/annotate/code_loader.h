/* Adds to a profile that has been read the code that its recording lacks, from files of the same build. */
#pragma once

#include "io/context.h"
#include "profile/profile.h"

struct code_loader {
	struct io_context *io;
	struct profile *profile;
	const GPtrArray *debug_directories; /* may be NULL */
	bool wants_lines;                   /* of every instruction, and the names of the callees */
};

/* @functions holds profile_id. What cannot be found stays missing. Kernel code that it adds may hold absolute
 * addresses, so the profile must not be saved afterwards. */
void load_code(struct code_loader loader, const GArray *functions);

/* When the file at a library's recorded path was last written, if it is that build; else UINT64_MAX. */
uint64_t library_built_ns(struct io_context *io, const struct profile *profile, profile_id library);
