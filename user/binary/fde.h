/*
 * Finds the call frame information for an address, in a file's .eh_frame or .debug_frame. A frame description
 * entry (FDE) covers one range of code, and holds the instructions that say how to unwind it. A common
 * information entry (CIE) holds what several FDEs share. The instructions are not run here.
 *
 * A table is for one thread.
 */
#pragma once

#include "base/cursor.h"
#include "binary/binary.h"

typedef struct fde_table FdeTable;

/* One entry, with what its CIE says. Its cursors last until the next call on the table. */
struct fde {
	uint64_t start;
	uint64_t end;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	bool signal_frame;
	struct cursor initial_instructions;
	struct cursor instructions;
};

/* Never NULL: the table of a file with no such section is empty. @binary must outlive it. */
struct fde_table *fde_table_create(const struct binary *binary);
void fde_table_destroy(struct fde_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FdeTable, fde_table_destroy)

/* The entry that covers an ELF virtual address. */
bool fde_table_find(struct fde_table *table, uint64_t address, struct fde *fde);

/* The lowest address above @address at which an entry starts, or UINT64_MAX. */
uint64_t fde_table_next(struct fde_table *table, uint64_t address);
