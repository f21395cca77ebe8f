/* What recordings hold and what they lost: the output of `info`. */
#pragma once

#include "read/query/query.h"

void info_text(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input);
void info_json(GString *out, const struct profile *profile, const struct tally *tally,
	       const struct input_facts *input);
