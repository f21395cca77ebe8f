/* The file that -o names, for the commands that write text or an export. */
#pragma once

#include <glib.h>

#include "io/audience.h"

/*
 * Writes a command's result to @path, or to standard output if that is NULL or "-". A regular file is
 * replaced whole or not at all, and never if it is a recording. The new file can be read by no more than
 * @audience, and by no more than the file that it replaces.
 */
bool output_file_write(const char *path, const GString *text, const struct audience *audience,
		       GError **error);

/* Fails with the message for an output that cannot be written. */
bool cannot_write(const char *path, const char *cause, GError **error);
