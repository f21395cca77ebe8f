/*
 * Finds the function that holds an address in one ELF file. It asks these sources in turn, and reads each
 * when it is first needed: the PLT, Go's table, .dynsym, .symtab, a separate debug file and MiniDebugInfo. If
 * none has the address, an FDE of the unwind tables still gives the function's bounds, without a name.
 * Code with no FDE either may be listed by a runtime: see listed.h.
 */
#pragma once

#include "binary/fde.h"
#include "binary/gopclntab.h"
#include "symbols/dwarf/debug_search.h"
#include "symbols/listed.h"
#include "symbols/plt.h"
#include "symbols/symtab.h"

/* Those before SYMBOL_TABLE_COUNT are symbol tables, in the order in which they are asked. */
enum name_source {
	/* First, so that stripping a file does not change which alias it is known by. */
	NAMES_DYNSYM,
	NAMES_SYMTAB,
	NAMES_DEBUG_FILE,
	NAMES_MINIDEBUG,
	SYMBOL_TABLE_COUNT,
	NAMES_GO,
	NAMES_PLT,
	NAMES_FDE,
	NAMES_LISTED,
};

struct sought_table {
	bool sought;
	struct symtab *symbols;
	struct binary *file; /* NULL if it is in the binary itself */
	struct claim claim;  /* for a file that is in memory */
};

struct functions {
	struct binary *binary; /* NULL while it is suspended */
	struct debug_search *search;
	struct sought_table tables[SYMBOL_TABLE_COUNT];
	struct plt *plt;
	struct fde_table *fdes;
	struct go_table *go;
	bool go_sought;
	/* Its owner may set this. It is called at most once. */
	function_lister *lister;
	GArray *listed;
	struct binary *offered;
	GQueue remarks; /* sentences about sources that were passed over, for the caller to take and free */
};

/* Finding bounds is cheap and reading a name is not, so the name is a second step. */
struct function_match {
	uint64_t start;
	uint64_t size;
	/* For functions_name(). */
	enum name_source source;
	struct symtab_match symbol;
	struct plt_stub stub;
	struct go_function go;
	const struct listed_function *listed;
};

/* Keeps a reference to @binary. @search must outlive the result. */
struct functions *functions_create(struct binary *binary, struct debug_search *search);
void functions_destroy(struct functions *functions);

/* Suspending closes every file but keeps the indexes. To resume, put the same file in @binary. */
void functions_suspend(struct functions *functions);
size_t functions_symbol_count(const struct functions *functions);

/* False if neither a symbol nor an FDE gives the bounds of the code at this ELF virtual address. */
bool functions_find(struct functions *functions, uint64_t address, struct function_match *match);

/* Its readable name and its symbol, both to be freed. Either is NULL if it has none. */
char *functions_name(struct functions *functions, const struct function_match *match, char **linkage_name);

/* "NAME@got" for the function that a slot of the GOT leads to, to be freed; or NULL. */
char *functions_slot_name(struct functions *functions, uint64_t slot);

/* Keeps a reference to a debug file that no search would find, and takes names from it from now on. */
void functions_offer_debug_file(struct functions *functions, struct binary *debug);
