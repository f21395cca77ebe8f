/*
 * Makes targets of the descendants that a target process has already. The BPF program follows later forks,
 * but only those of processes that are targets at that moment.
 */
#pragma once

#include "collect/capture/program.h"
#include "collect/capture/target.h"

/* Call it once @target's own processes are in the target map. Returns the ids that it added, as uint32_t. */
GArray *descendants_add(struct program *program, const struct target *target);
