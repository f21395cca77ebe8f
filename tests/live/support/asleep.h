/* Workloads whose threads sleep for good: tests/workloads/sleepers.c, and the scripts called scenes_asleep.
 */
#pragma once

#include "generated.h"

/* Where the main thread of `sleepers` is. */
#define RESTING(scenario) MAIN ";" scenario ";rest" ANY_CALLEES

/* Returns once @child has made the file "ready", and its main thread and @others more are asleep. */
struct child *await_sleep(struct child *child, unsigned int others);
