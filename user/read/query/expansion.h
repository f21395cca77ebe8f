/*
 * Rows share strings, and stacks share callers, so a small file can stand for a vast profile. This refuses a
 * profile that would cost a view far more than any real file of its size does. The check itself takes time
 * only in proportion to the rows.
 */
#pragma once

#include "read/query/events.h"

/*
 * Checks the names of @profile, the inlined calls of its locations, and the stacks of @events, which may be
 * NULL. @file_bytes is the size of all that @profile was read from.
 */
bool expansion_check(const struct profile *profile, const struct events *events, uint64_t file_bytes,
		     GError **error);
