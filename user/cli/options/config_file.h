/* Settings from a file, in which each `KEY = VALUE` line stands for the option --KEY=VALUE. */
#pragma once

#include <argp.h>
#include <glib.h>

/*
 * Appends the file's options to @arguments, which owns them. A faulty line ends in a usage error that gives
 * its number.
 */
void config_file_read(const char *path, const struct argp *argp, const char *command, GPtrArray *arguments);
