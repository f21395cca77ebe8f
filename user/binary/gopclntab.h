/*
 * The tables that Go 1.16 and later keep for their own tracebacks, and that stripping leaves in place.
 * They give each function's bounds, name, frame sizes, lines and inlined calls, and are found without the
 * help of symbols. Addresses are ELF virtual addresses. A table is for one thread.
 */
#pragma once

#include "binary/binary.h"

#define GO_MAX_INLINING 128

/* Each is the first four bytes of the header, from that release on. */
#define GO_1_16 0xfffffffa
#define GO_1_18 0xfffffff0
#define GO_1_20 0xfffffff1

typedef struct go_table GoTable;

/* Go 1.17 and later set these. */
enum go_flag {
	/* A stack ends here. */
	GO_TOPFRAME = 1,
	/* It sets the stack pointer to anything, so its frame size may be wrong. */
	GO_SPWRITE = 2,
	GO_ASSEMBLY = 4,
};

struct go_function {
	uint64_t start;
	uint64_t end; /* without the padding that follows */
	/* Not 0 in the runtime's special functions. The numbers change between releases; the names do not. */
	uint8_t id;
	uint8_t flags;   /* enum go_flag */
	uint64_t record; /* where the rest of its description is */
};

/* From @start to @end the stack pointer is @size bytes below where it was at the function's entry. */
struct go_frame {
	uint64_t start;
	uint64_t end;
	uint32_t size;
};

/* The strings are the caller's to free. */
struct go_line {
	char *name; /* of the inlined function; NULL in the function as compiled */
	char *file;
	uint32_t number;
};

/* NULL, and quickly, if @binary holds no Go code. It must outlive the table. */
struct go_table *go_table_create(const struct binary *binary);
void go_table_destroy(struct go_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoTable, go_table_destroy)

/* False for padding, and for the C code of a program that uses cgo. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* The lowest address above @address at which a function starts, or UINT64_MAX. */
uint64_t go_table_next(const struct go_table *table, uint64_t address);

/* To be freed; NULL if the table is damaged. */
char *go_table_name(const struct go_table *table, const struct go_function *function);

bool go_table_frame(const struct go_table *table, const struct go_function *function, uint64_t address,
		    struct go_frame *frame);

/* Fills @lines from the innermost inlined call to the function as compiled. Returns how many. */
size_t go_table_lines(const struct go_table *table, const struct go_function *function, uint64_t address,
		      struct go_line lines[GO_MAX_INLINING]);
