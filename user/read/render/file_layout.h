/* The part of `info` that accounts for every byte of the files. */
#pragma once

#include "base/text.h"
#include "profile/format/reader.h"

/* @ticks are all those in the files, of every event and before any filter. */
void file_layout_text(GString *out, const struct recording_facts *facts, uint64_t ticks);
json_t *file_layout_json(const struct recording_facts *facts, uint64_t ticks);
