/*
 * A session is one start of an agent, with all its windows, or one run of `record`. Recordings of format 1.0
 * do not say which boot they are of, so this works out which sessions may have seen the same processes.
 */
#pragma once

#include "profile/profile.h"

/* A hash that the runs of one session share. */
uint64_t session_of(const struct profile *survey, profile_id id);

/* Whether there are several sessions, and a run among them that does not give its boot. */
bool sessions_need_linking(const struct profile *survey);

/*
 * Returns a uint32_t for each run. Two runs have the same if they may be of one boot of one machine: they
 * have the host's name and the kernel in common, and are not of two agents that ran at the same time.
 */
GArray *sessions_number_machines(const struct profile *survey);
