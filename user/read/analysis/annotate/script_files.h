/*
 * Opens a script's source as the process that ran it would. Its path may lead into a container, or start from
 * a working directory, and a recording holds neither. Both can be had from /proc while the process lives, and
 * a container's files while any of its processes does.
 */
#pragma once

#include "io/context.h"
#include "profile/profile.h"

/*
 * Returns an O_PATH descriptor, or -1. *@is_out_of_reach is set if the file is a container's that cannot be
 * entered. A file of that path outside it is then not opened, since it would be another.
 */
int script_file_open(struct io_context *io, const struct profile *profile, profile_id thread,
		     const char *path, bool *is_out_of_reach);
