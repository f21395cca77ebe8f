/*
 * Reads a command line ahead of argp, for the options that the command lacks. One of perf's is replaced with
 * what it means here (see perf_habits.h). Any other ends in a usage error that guesses what was meant.
 * It also joins the ids that follow -p or -t as separate words.
 */
#pragma once

#include <argp.h>
#include <glib.h>

/* Each option of @argp and of its children, as a pointer to its struct argp_option. */
GPtrArray *options_of(const struct argp *argp);

/* The long name in @options that @typed is most like, or NULL. */
const char *option_closest(const GPtrArray *options, const char *typed);

/* Returns the words for argp_parse(), which last until the process ends. @flags are argp's. */
GPtrArray *translate_command_line(const struct argp *argp, int argc, char **argv, unsigned int flags);
