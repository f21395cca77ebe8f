/*
 * Where the functions of a 64-bit file start and end, by its symbols. This is for the capture thread, which
 * needs no names, and must not wait for the lock on the indexes of symbols/symtab.h. A table is for one
 * thread.
 */
#pragma once

#include "binary/binary.h"

struct bounds_table;

struct function_bounds {
	uint64_t start;
	uint64_t size; /* 0 if no symbol gives them */
	/* The compiler split this rarely run code off a function, whose frame it runs in. */
	bool is_cold_part;
};

/* Never NULL: it is empty if the symbol table is missing or too large. @binary must outlive it. */
struct bounds_table *bounds_table_create(const struct binary *binary);
void bounds_table_destroy(struct bounds_table *table);

/* The bounds of the last function that starts at or below an ELF virtual address, if it covers that. */
struct function_bounds bounds_table_find(const struct bounds_table *table, uint64_t address);
