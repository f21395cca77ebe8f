/*
 * Makes unwind rules from the frame sizes in Go's own tables. Unlike Go's frame pointers, these are exact in
 * prologues and in leaves that have no frame.
 */
#pragma once

#include "arch/arch.h"
#include "binary/gopclntab.h"

/* The rule at @address in @function. It holds up to @end. */
struct unwind_rule go_rule(const struct go_table *table, const struct go_function *function,
			   const struct code *code, uint64_t address, uint64_t *end);
