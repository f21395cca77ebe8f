/* Keeps the kernel's table of each process's mappings in step with ours. */
#pragma once

#include "collect/unwind/block_store.h"
#include "collect/unwind/process_code.h"

struct map_updater;

/* Without @kernel_walks the kernel needs to know only which processes we have met. */
struct map_updater *map_updater_create(struct arena arena, bool kernel_walks);
void map_updater_destroy(struct map_updater *updater);

/* Notes that a stack of the process at hand went through @mapping. */
void map_updater_on_mapping(const struct map_updater *updater, const struct process_code *code,
			    const struct mapping *mapping);

/* Teaches the process at hand again, if what the kernel has is missing or out of date. */
void map_updater_update(struct map_updater *updater, const struct process_code *code);

/* Has the kernel forget every process that @processes lacks. */
void map_updater_sweep(struct map_updater *updater, const struct process_table *processes);

/* Whether a walk in the kernel, with this generation of the mappings, had @mapping at its addresses. */
bool was_uploaded(const struct mapping *mapping, uint32_t generation);
