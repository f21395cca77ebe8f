/*
 * Uploads each process's mappings and runtime settings to the kernel (see rule_cache.h). The kernel's copy
 * can be out of date, so each upload has a number, its generation, which samples carry. A stack is trusted
 * only as far as its mappings were in that generation.
 */
#pragma once

#include "collect/unwind/block_store.h"
#include "collect/unwind/process_code.h"

struct map_updater;

/* Without @kernel_walks the kernel needs to know only which processes user space has seen. */
struct map_updater *map_updater_create(struct arena arena, bool kernel_walks);
void map_updater_destroy(struct map_updater *updater);

/* Notes that a stack of the process at hand went through @mapping. */
void map_updater_on_mapping(const struct map_updater *updater, const struct process_code *code,
			    const struct mapping *mapping);

/* Uploads the process at hand again, if what the kernel has is missing or out of date. */
void map_updater_update(struct map_updater *updater, const struct process_code *code);

/* Has the kernel forget every process that @processes lacks. */
void map_updater_sweep(struct map_updater *updater, const struct process_table *processes);

/* Whether a walk in the kernel, with this generation of the mappings, had @mapping at its addresses. */
bool was_uploaded(const struct mapping *mapping, uint32_t generation);
