/* What the tests of generated code share. */
#pragma once

#include "names.h"

#define JIT(name) name "_\\[j\\]"
#define UNNAMED_JIT JIT("\\[unknown\\]")

/* The path of a process's perf map, which is removed when the test ends. */
const char *claim_perf_map(pid_t pid);

/*
 * Records a shell that runs @preparation and then becomes @command. $map is the path of its perf map. Returns
 * its PID.
 */
pid_t record_runtime(const char *unwind, const char *preparation, const char *command);

/* All that `sysprof report` prints: the tables and the brief hints, and then the whole hints. */
const char *full_report(void);

void wait_for_file(const char *path, struct child *maker);
