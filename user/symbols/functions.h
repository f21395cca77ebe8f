/*
 * Finds the function that holds an address in one ELF file. It asks these sources in turn, and reads each
 * when it is first needed: the PLT, Go's table, .dynsym, .symtab, a separate debug file and MiniDebugInfo. If
 * none has the address, an FDE of the unwind tables still gives the function's bounds, without a name.
 */
#pragma once

#include "binary/gopclntab.h"
#include "symbols/dwarf/debug_search.h"
#include "symbols/plt.h"
#include "symbols/symtab.h"

struct functions;

/* Finding bounds is cheap and reading a name is not, so the name is a second step. */
struct function_match {
	uint64_t start;
	uint64_t size;
	/* For functions_name(). */
	int source;
	struct symtab_match symbol;
	struct plt_stub stub;
	struct go_function go;
};

/* Keeps a reference to @binary. @search must outlive the result. */
struct functions *functions_create(struct binary *binary, struct debug_search *search);
void functions_destroy(struct functions *functions);

/* Suspending closes every file but keeps the indexes. Resuming takes a binary that is the same file. */
void functions_suspend(struct functions *functions);
void functions_resume(struct functions *functions, struct binary *binary);
size_t functions_symbol_count(const struct functions *functions);

/* False if neither a symbol nor an FDE gives the bounds of the code at this ELF virtual address. */
bool functions_find(struct functions *functions, uint64_t address, struct function_match *match);

/* Its readable name and its symbol, both to be freed. Either is NULL if it has none. */
char *functions_name(struct functions *functions, const struct function_match *match, char **linkage_name);

/* "NAME@got" for the function that a slot of the GOT leads to, to be freed; or NULL. */
char *functions_slot_name(struct functions *functions, uint64_t slot);

/* As go_table_lines(). There are none for code that is not Go. */
size_t functions_go_lines(const struct functions *functions, const struct function_match *match,
			  uint64_t address, struct go_line lines[GO_MAX_INLINING]);

/* Keeps a reference to a debug file that no search would find, and takes names from it from now on. */
void functions_offer_debug_file(struct functions *functions, struct binary *debug);

/* The next sentence about a source of names that was passed over, to be freed; or NULL. */
char *functions_take_remark(struct functions *functions);
