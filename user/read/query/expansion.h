/*
 * Rows share strings, and stacks share callers, so a small file can stand for a vast profile. These refuse
 * one that would cost a view far more than any real file of its size does. They take time in proportion to
 * its rows.
 */
#pragma once

#include "profile/tally.h"

/* @file_bytes is the size of all that @profile was read from. */
bool expansion_check_names(const struct profile *profile, uint64_t file_bytes, GError **error);

/* Of the stacks in @tallies, and of the inlined calls of every location. */
bool expansion_check_frames(const struct profile *profile, const struct tally *const *tallies, size_t count,
			    uint64_t file_bytes, GError **error);
