/*
 * The code that one DWARF compilation unit describes, by address: its functions, the calls that were inlined
 * into them, and its line sequences. What the linker dropped is left out. For DWARF workers only.
 */
#pragma once

#include "symbols/dwarf/dwarf_file.h"
#include "symbols/dwarf/line_table.h"

#define NO_SCOPE UINT32_MAX

/* A function as compiled, or a call inlined into one. It is numbered after the scopes around it. */
struct dwarf_scope {
	Dwarf_Die die;
	uint32_t caller;   /* NO_SCOPE in a function */
	uint32_t function; /* the outermost scope around it, or itself */
};

struct dwarf_unit {
	Dwarf_Die die;
	/* The rest are NULL until dwarf_unit_load(). Both kinds of ranges are range indexes. */
	GArray *scopes;
	GArray *scope_ranges;
	struct line_table *lines;
	GArray *sequence_ranges;
	GArray *codeless; /* the DIEs of functions that have no code here, but for declarations */
	/* NULL until may_stand_for_twin() first needs it. */
	GHashTable *removed_shapes;
};

/* Adds the live ranges of @die to a range index. Returns whether it has any. */
bool add_live_ranges(const struct dwarf_file *file, Dwarf_Die *die, GArray *index, uint32_t owner);
/* The same for the sequences of @table, each owned by its number. */
void add_live_sequences(const struct dwarf_file *file, const struct line_table *table, GArray *index);

/* Reads the unit, unless it has been read. It lasts until the worker exits. */
void dwarf_unit_load(struct dwarf_unit *unit, const struct dwarf_file *file);

/* NULL for NO_SCOPE. */
struct dwarf_scope *dwarf_unit_scope(const struct dwarf_unit *unit, uint32_t number);

/* The innermost scope at @address that is part of @function. */
struct dwarf_scope *dwarf_unit_innermost(const struct dwarf_unit *unit, const struct dwarf_scope *function,
					 uint64_t address);
