/*
 * Says which function the DWARF at an address describes, where several symbols share that address.
 *
 * They may be aliases: names for one function in the source, as malloc and __libc_malloc are. Any of them
 * then goes with its lines. Or they may be different functions that compiled to the same instructions, of
 * which the linker (--icf) or the compiler (gcc's -fipa-icf, rustc) kept one copy. That is identical code
 * folding. The lines and inlined calls are then those of one function, and are false under another's name.
 *
 * For DWARF workers only.
 */
#pragma once

#include "symbols/dwarf/dwarf_unit.h"
#include "symbols/source.h"

/* It starts as zeros but for @file, and lasts until the worker exits. */
struct folding {
	const struct dwarf_file *file;
	/* Each is NULL until it is first needed. */
	struct symtab *symbols;
	GArray *sequences; /* a range index, of all line tables */
	/* Queries come in the order of their addresses, so most are about the function of the one before. */
	struct {
		uint64_t start;
		Dwarf_Off die;
		char *shown;
		char *chosen;
	} last;
};

/* How surely a symbol is that of a subprogram DIE. */
enum symbol_match {
	MATCH_NONE,
	/* The DIE has no linkage name, and its name is the last part of the symbol's. Others may share it. */
	MATCH_UNQUALIFIED,
	MATCH_EXACT,
};

enum symbol_match match_symbol(Dwarf_Die *function, const char *symbol);

/*
 * The symbol under which the DWARF of @function, a DIE in @unit, may be shown. That is the query's own,
 * unless it names another function that was folded with this one. NULL if the DWARF's owner is unknown.
 * @function is NULL if @unit has lines but no DIE for the address. The result lasts until the next call.
 */
const char *folding_choose_symbol(struct folding *folding, const struct source_query *query, Dwarf_Die *unit,
				  Dwarf_Die *function);

/*
 * Whether the function that @call inlines has the shape of one that gcc removed from a loaded @unit.
 *
 * gcc folds identical functions before it inlines. The callers of the one that it removes then get the code
 * of its twin, and DWARF says that they inlined the twin. All that is left of the removed function is a DIE
 * that has no code and was never inlined. Nothing says which function its twin is, but a twin has the same
 * shape: the same types of result, parameters and variables, in the same blocks.
 */
bool may_stand_for_twin(struct dwarf_unit *unit, Dwarf_Die *call);
