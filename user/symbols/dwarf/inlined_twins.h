/*
 * Finds the inlined calls that may be calls of another function. For helpers alone.
 *
 * gcc folds identical functions before it inlines. The callers of the one that it removes then get the code
 * of its twin, and DWARF says that they inlined the twin. All that is left of the removed function is a DIE
 * that has no code and was never inlined. Nothing says which function its twin is, but a twin has the same
 * shape: the same types of result, parameters and variables, in the same blocks.
 */
#pragma once

#include "symbols/dwarf/dwarf_unit.h"

/* Whether the function that @call inlines has the shape of one that gcc removed from a loaded @unit. */
bool may_stand_for_twin(struct dwarf_unit *unit, Dwarf_Die *call);
