/*
 * Reads a DWARF line table, versions 2 to 5, and keeps its sequences apart. A sequence is the rows of one
 * stretch of code, such as a function in a section of its own.
 *
 * libdw sorts the rows of all sequences into one list. That is wrong wherever sequences overlap, and two
 * kinds do: a linker leaves those of dropped code counting up from address 0, across live code, and it gives
 * those of folded functions one address. libdw still reads the table's file names.
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"

struct line_row {
	uint64_t address;
	uint32_t file; /* as dwarf_filesrc() counts them */
	uint32_t number;
};

/* It has at least one row, and covers [start, end). Its rows are in the order of their addresses. */
struct line_sequence {
	uint64_t start;
	uint64_t end;
	size_t first_row;
	size_t row_count;
};

typedef struct line_table {
	GArray *sequences;
	GArray *rows;
} LineTable;

/*
 * Reads the table at the start of @section, and moves past it. Never NULL: a damaged table has the sequences
 * that come before the damage.
 */
struct line_table *line_table_read(struct cursor *section);
void line_table_destroy(struct line_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineTable, line_table_destroy)

/* The row that holds at @address, which the sequence must cover. Of several at one address it is the last. */
const struct line_row *line_table_row_at(const struct line_table *table, const struct line_sequence *sequence,
					 uint64_t address);

/* The first row that begins exactly at @address, or NULL. At a function's entry it is the function's own. */
const struct line_row *line_table_first_row_at(const struct line_table *table,
					       const struct line_sequence *sequence, uint64_t address);
