/*
 * An index of the code symbols in one ELF symbol table, at 16 bytes a symbol. Names stay in the file until
 * they are asked for, so those calls take a binary: any that is the file the index was made from.
 */
#pragma once

#include "symbols/section.h"

enum symtab_kind {
	SYMTAB_FULL,    /* .symtab */
	SYMTAB_DYNAMIC, /* .dynsym */
};

typedef struct symtab {
	char *identity;
	unsigned int users;
	struct section symbols;
	struct section strings;
	struct section versions;
	struct symtab_entry *entries; /* by start, then by falling size */
	size_t count;
	struct claim claim;
	const char *problem; /* NULL, or why it was not read, as a phrase that follows "a symbol table" */
} Symtab;

struct symtab_match {
	uint64_t start;
	uint64_t size; /* 0 if the table does not say */
};

/* Never NULL: a missing, damaged or oversized table is empty. A file's hard links share an index. */
struct symtab *symtab_create(const struct binary *binary, enum symtab_kind kind);
void symtab_destroy(struct symtab *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symtab, symtab_destroy)

/* The innermost symbol whose size covers @address; failing that, a sizeless one just below it. */
bool symtab_find(const struct symtab *table, uint64_t address, struct symtab_match *match);

/* The lowest address above @address at which a symbol starts, or UINT64_MAX. */
uint64_t symtab_next(const struct symtab *table, uint64_t address);

/* These return a name without its version, to be freed, or NULL. */
char *symtab_name(const struct symtab *table, const struct binary *binary, const struct symtab_match *match);
/* The function that the IFUNC resolver at @address chooses code for. */
char *symtab_resolved_name(const struct symtab *table, const struct binary *binary, uint64_t address);
/* The symbol that a relocation refers to, defined here or not. */
char *symtab_name_by_index(const struct symtab *table, const struct binary *binary, uint32_t index);

/* The names of all functions that start at @address, without their versions. The array owns them. */
GPtrArray *symtab_names_at(const struct symtab *table, const struct binary *binary, uint64_t address);

/* One of several names for the same code. */
struct alias {
	const char *name;
	bool local;
	bool weak;
	/* Kept only for programs that were linked against an older version. */
	bool obsolete;
};

/* Whether @candidate is the more public name: the one that a programmer would have called. */
bool alias_is_better(const struct alias *candidate, const struct alias *best);
