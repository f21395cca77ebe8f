/* An event as -e takes it: one of perf's names, with perf's modifiers after a colon. */
#pragma once

#include <argp.h>

#include "collect/source/event.h"

/* What perf would take, and sysprof cannot sample, ends in a usage error that says what to use instead. */
struct event event_name_parse(const struct argp_state *state, const char *text);
