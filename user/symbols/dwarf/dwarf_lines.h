/*
 * Finds lines and inlined calls in DWARF, reading only the units that are asked about. For DWARF workers.
 *
 * An address alone does not say which DWARF is about it. Every unit that compiled a function from a header
 * claims the one copy that was kept, folded functions claim each other's code, and gold leaves dropped
 * functions at addresses that may lie in live ones. So a query also says which function the symbols put
 * there, and one unit, one function in it and one line sequence are chosen to fit that.
 */
#pragma once

#include "symbols/dwarf/dwarf_file.h"
#include "symbols/source.h"

struct dwarf_lines;

/* NULL if not even the first unit can be read. It lasts until the worker exits. */
struct dwarf_lines *dwarf_lines_create(const struct dwarf_file *file);

/* The strings last until the next call. The chain is empty if DWARF says nothing of the address. */
void dwarf_lines_find(struct dwarf_lines *lines, const struct source_query *query,
		      struct source_chain *chain);
