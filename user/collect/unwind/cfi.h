/*
 * Interprets DWARF's call frame information (CFI), which says how to find a function's caller.
 *
 * CFI is a table with a row for each range of addresses. A row gives the canonical frame address (CFA), which
 * is the caller's stack pointer, and a column for each register that says where the caller's value of it is.
 * A file does not store the table, but a small program that builds it, in one frame description entry (FDE)
 * for each function. This module runs that program, one row at a time.
 */
#pragma once

#include "binary/fde.h"
#include "unwind_rule.h"

/* A column for each register, and one for a return address that is not held in a register. */
#define CFI_COLUMNS (REGISTER_COUNT + 1)
#define CFI_MAX_REMEMBERED 8

enum cfi_kind {
	CFI_UNSPECIFIED,
	CFI_UNDEFINED,
	CFI_SAME,
	CFI_AT_OFFSET,
	CFI_IS_OFFSET,
	CFI_IN_REGISTER, /* for the CFA, plus the offset */
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
};

struct cfi_value {
	enum cfi_kind kind;
	uint32_t reg;
	int64_t offset;
	/* Lasts as long as the FDE's cursors. */
	const uint8_t *expression;
	size_t expression_size;
};

struct cfi_state {
	struct cfi_value cfa;
	struct cfi_value columns[CFI_COLUMNS];
};

/* The table of one function, of which only one row exists at a time. */
struct cfi_table {
	/* The current row, which holds for [start, end). */
	uint64_t start;
	uint64_t end;
	struct cfi_state row;
	struct fde fde;
	struct cfi_state initial;
	struct cfi_state remembered[CFI_MAX_REMEMBERED];
	size_t remembered_count;
};

/* Goes to the row for @address. Fails if the program is damaged before that row. */
bool cfi_seek(struct cfi_table *table, const struct fde *fde, uint64_t address);

/* Goes to the next row. Fails after the last one, or if the program is damaged. */
bool cfi_next(struct cfi_table *table);
