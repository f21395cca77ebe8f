/* Evaluates the DWARF expressions that CFI (see cfi.h) may hold in place of a register and an offset. */
#pragma once

#include "base/cursor.h"
#include "collect/unwind/stack_memory.h"

/*
 * Evaluates a DWARF expression of call frame information, starting with @cfa on its stack unless that is
 * NULL. Returns STEP_TAKEN, or the reason why the stack must end here.
 */
int expression_evaluate(struct cursor program, const struct registers *registers, struct stack_memory *memory,
			const uint64_t *cfa, uint64_t *result);
