/* Reads pieces of a section, so that a large table costs only the parts that are looked at. */
#pragma once

#include "base/cursor.h"
#include "binary/budget.h"

/* The memory for unpacked symbol tables and MiniDebugInfo, of all files together. */
extern struct budget unpacked_budget;

/* Where a section is. It holds no descriptor, so it serves every binary that is the same file. */
struct section {
	uint64_t offset;
	uint64_t size;
	GBytes *inflated; /* all of it, if the file has it compressed */
	struct claim claim;
	bool is_skipped; /* it is compressed, and damaged or too large to unpack */
};

/* Leaves @section empty if @header is NULL, or describes nothing that the file holds. */
void section_init(struct section *section, const struct binary *binary, const struct binary_section *header);
void section_deinit(struct section *section);

/* Fills @buffer with up to @size bytes from @offset, and returns a cursor over them. */
struct cursor section_read(const struct section *section, const struct binary *binary, uint64_t offset,
			   void *buffer, size_t size);

/* The string at @offset, to be freed. NULL if it is empty, unterminated or absurdly long. */
char *section_string(const struct section *section, const struct binary *binary, uint64_t offset);

/*
 * Unpacks MiniDebugInfo: the small ELF file in the section .gnu_debugdata, which has the symbols that .dynsym
 * lacks. Returns NULL if that fails. *@claim is to be released with the file.
 */
struct binary *minidebug_open(const struct binary *binary, struct claim *claim);
