/*
 * Turns folded stacks into a profile's rows: one imported run, whose event is "samples". Ticks are whole, so
 * counts with fractions are multiplied by a power of ten, their scale. The event's hz holds the scale, or 0
 * if the counts were whole.
 */
#pragma once

#include "profile/profile.h"
#include "read/import/folded_text.h"

/* The row, not yet added, of the run that @text stands for. Equal texts give equal rows. */
struct profile_run folded_run(const struct folded_text *text, struct profile *profile);

/* Appends a struct profile_sample to @samples for each line. It cuts up @text. */
bool folded_import(struct folded_text *text, struct profile *profile, profile_id run, GArray *samples,
		   GError **error);
