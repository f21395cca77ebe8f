/* Unwind rules from the frame sizes in Go's own tables, which are exact even in prologues and frameless
 * leaves. */
#pragma once

#include "arch/arch.h"
#include "binary/gopclntab.h"

/* The rule at @address in @function. It holds up to @end. */
struct unwind_rule go_rule(const struct go_table *table, const struct go_function *function,
			   const struct code *code, uint64_t address, uint64_t *end);
