/* Says why ticks have no line. The remedy for native code is none for a script, and the other way round. */
#pragma once

#include "profile/tally.h"

/*
 * A sentence for each of the chief reasons, each after a space; to be freed. @for_generated is a phrase that
 * says how to make runtimes give lines for their generated code.
 */
char *missing_lines_explain(const struct profile *profile, const struct tally *tally,
			    const char *for_generated);
