#pragma once

#include "profile/tally.h"

/* The command that best follows the recording at @path, ready for a shell. To be freed. */
char *next_step(const struct profile *profile, const struct tally *tally, const char *path);

/*
 * The same after `report --by time`: a report of one range of time. @arguments are those that followed
 * `report`, up to a NULL. Their inputs and filters are kept.
 */
char *next_step_in_range(char *const *arguments, const char *since, const char *until);
