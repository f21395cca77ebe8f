/* Puts into words what was wrong with a process's code maps. */
#pragma once

#include "collect/jit/jitdump.h"
#include "collect/jit/perf_map.h"

struct jit_files {
	struct jit_origin origin;
	struct perf_map perf_map;
	struct jitdump jitdump;
};

/* Why some of its generated code has no name, and what to do. To be freed. */
char *advice_for_unnamed(const struct jit_files *files);

/* Adds a note to @run for each fault that may have cost names without leaving a tick unnamed. */
void advice_add_notes(const struct jit_files *files, struct profile *profile, profile_id run);
