#pragma once

#include "profile/tally.h"

/* Whether every run was told to sample certain tasks, and not a whole machine. */
bool targets_are_tasks(const struct profile *profile);

/* Whether every run sampled a whole machine, and no filter has narrowed @tally. */
bool is_whole_machine(const struct profile *profile, const struct tally *tally);

/*
 * What the samples of @tally are of, in a few words: "python3 (811)", "make (90) and 57 more processes" or
 * "The whole machine". It is NULL if that is not known, is not yet escaped, and is to be freed.
 */
char *target_name(const struct profile *profile, const struct tally *tally);
