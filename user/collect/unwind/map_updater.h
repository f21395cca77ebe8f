/* Keeps the kernel's table of each process's mappings in step with ours. */
#pragma once

#include "collect/unwind/block_store.h"
#include "collect/unwind/process_code.h"

struct teacher;

/* Without @kernel_walks the kernel needs to know only which processes we have met. */
struct teacher *teacher_create(struct arena arena, bool kernel_walks);
void teacher_destroy(struct teacher *teacher);

/* Notes that a stack of the process at hand went through @mapping. */
void teacher_meet(const struct teacher *teacher, const struct process_code *code,
		  const struct mapping *mapping);

/* Teaches the process at hand again, if what the kernel has is missing or out of date. */
void teacher_update(struct teacher *teacher, const struct process_code *code);

/* Has the kernel forget every process that @processes lacks. */
void teacher_sweep(struct teacher *teacher, const struct process_table *processes);

/* Whether a walk in the kernel, with this generation of the mappings, had @mapping at its addresses. */
bool was_taught(const struct mapping *mapping, uint32_t generation);
