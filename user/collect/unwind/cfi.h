/* Runs the call frame instructions of an FDE, one row at a time. */
#pragma once

#include "binary/fde.h"
#include "unwind_rule.h"

/* The registers, and one more for a return address that is in none. */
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

struct cfi_reader {
	/* The current row, which holds for [start, end). */
	uint64_t start;
	uint64_t end;
	struct cfi_state row;
	struct fde fde;
	struct cfi_state initial;
	struct cfi_state remembered[CFI_MAX_REMEMBERED];
	size_t remembered_count;
};

/* Goes to the row that holds at @address. False if the instructions are damaged before it. */
bool cfi_seek(struct cfi_reader *reader, const struct fde *fde, uint64_t address);

/* False after the last row, or at damage. */
bool cfi_next(struct cfi_reader *reader);
