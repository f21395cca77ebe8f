/* Uses the current row of a CFI reader: directly, or by compiling it into a rule that the kernel can follow
 * too. */
#pragma once

#include "collect/unwind/cfi.h"
#include "collect/unwind/stack_memory.h"

/* Like unwind_step(), but for any row, and restoring every register that the row has. */
int cfi_row_step(const struct cfi_reader *reader, struct registers *registers, struct stack_memory *stack);

/* Whether the row is of a function that calls __builtin_eh_return. No other saves just these registers. */
bool cfi_row_has_eh_return(const struct cfi_reader *reader);

/* The rule at @address, RULE_NONE if the row says more than a rule can. It holds up to @end. */
struct unwind_rule cfi_row_compile(const struct cfi_reader *reader, uint64_t address, uint64_t *end);
