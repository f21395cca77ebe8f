/* The symbol table that the loader uses, which a file keeps even if its section headers are removed. */
#pragma once

#include "binary/binary.h"

/* Each has only an offset and a size, which is 0 if the table is missing or damaged. */
struct dynamic_tables {
	struct binary_section symbols;
	struct binary_section strings;
	struct binary_section versions;
};

struct dynamic_tables dynamic_tables_find(const struct binary *binary);

/* Whether the file needs a library whose name has @prefix. Only for 64-bit files. */
bool dynamic_needs(const struct binary *binary, const char *prefix);

/* A relocation whose symbol, if it has one, is defined in the file itself. */
struct own_relocation {
	uint64_t address;
	/* The symbol's value, plus the addend. */
	uint64_t value;
};

/* Finds the first that has @type. It reads all but the relative ones. Only for 64-bit files. */
bool dynamic_relocation_find(const struct binary *binary, uint32_t type, struct own_relocation *found);

struct exported_symbol {
	uint64_t address;
	uint64_t size;
};

/* Looks in the loader's hash table, so it takes a few small reads. Only for 64-bit files. */
bool dynamic_symbol_find(const struct binary *binary, const char *name, struct exported_symbol *found);
