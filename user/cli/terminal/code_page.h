#pragma once

#include "cli/terminal/pages.h"

/*
 * Appends the annotation of @symbol or, if that is inlined, of the function in which it has most ticks.
 * Returns false if it has no self ticks. Missing code is added to @profile, the one of @events, which must
 * then never be saved: see load_code().
 */
bool code_page_append(struct io_context *io, GString *out, struct profile *profile,
		      const struct events *events, const struct subject *symbol,
		      const GPtrArray *debug_directories);
