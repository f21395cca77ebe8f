/* Says what range of time a result is of, and what was left out of it. Both do nothing unless a reader made
 * it. */
#pragma once

#include <jansson.h>

#include "profile/profile.h"

/* Appends to a heading ", from TIME to TIME" and ", 2 files left out", where those apply. */
void input_append_heading(GString *out, const struct profile *profile);

/* Adds "left_out" and "cut_off" to @object and, if a range was chosen, "since_ns" and "until_ns". */
void input_add_json(json_t *object, const struct profile *profile);
