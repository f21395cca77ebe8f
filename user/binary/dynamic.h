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

/* The strings of the entries that have @tag, such as DT_NEEDED, for g_strfreev(). Only for 64-bit files. */
char **dynamic_strings(const struct binary *binary, int64_t tag);

/* The ELF address of the value of the first entry that has @tag, or 0. Only for 64-bit files. */
uint64_t dynamic_value_address(const struct binary *binary, int64_t tag);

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
