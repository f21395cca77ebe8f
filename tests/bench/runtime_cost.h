/*
 * What it costs to read a runtime's frames. A runtime is "python", "node", "php", "ruby" or "perl", and has a
 * script targets/deep.*. That builds, sorts and parses rows under 35 frames of its language, which is as deep
 * as a web server's stack. It stops itself, runs 40 laps, writes the median lap's seconds to the file "lap",
 * and starts over. The median leaves out the machine's other work, but not the ticks.
 */
#pragma once

#include "live/support/child.h"

#define COST_ROUNDS 61

/* Returns once the script has warmed up on @cpu, and has stopped. */
struct child *start_deep_script(const char *runtime, int cpu);

/* The chain of its ticks. PHP frees the arrays of work() when that has left its stack. */
#define DEEP_CHAIN                                                                                           \
	".*layer_30_\\[j\\](;[^;]*layer_[0-9]+_\\[j\\]){29};([^;]*work_\\[j\\]|[^;]+;zend_array_destroy).*"

/* By how many percent the script slows at 999 Hz, under sysprof and under `perf record -g`, by turns. */
void measure_slowdown(const char *runtime, double ours[COST_ROUNDS], double theirs[COST_ROUNDS]);
