#pragma once

#include "profile/tally.h"

/* The command that best follows the recording at @path, ready for a shell. To be freed. */
char *next_step(const struct profile *profile, const struct tally *tally, const char *path);
