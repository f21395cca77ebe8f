/*
 * Uses one row of CFI (see cfi.h), in either of two ways. Most rows can be compiled into a small unwind rule,
 * which the BPF program follows too. The rest are evaluated in full, in user space only.
 */
#pragma once

#include "collect/unwind/cfi.h"
#include "collect/unwind/stack_memory.h"

/* Like unwind_step(), but it takes any row, and restores every register that the row describes. */
int cfi_row_step(const struct cfi_table *table, struct registers *registers, struct stack_memory *stack);

/* Whether the row's function calls __builtin_eh_return. Only those save the exception registers. */
bool cfi_row_has_eh_return(const struct cfi_table *table);

/* The rule at @address, or RULE_NONE if no rule can express the row. It holds up to @end. */
struct unwind_rule cfi_row_compile(const struct cfi_table *table, uint64_t address, uint64_t *end);
