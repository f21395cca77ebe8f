/* What recordings hold and what they lost: the output of `info`. */
#pragma once

#include "profile/format/reader.h"
#include "profile/tally.h"

/* @file_ticks are all those in the files, of every event and before any filter. */
void info_text(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct recording_facts *facts, uint64_t file_ticks);
void info_json(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct recording_facts *facts, uint64_t file_ticks);
