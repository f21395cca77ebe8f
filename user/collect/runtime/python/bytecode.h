/* Reads a Python function's bytecode and its table of lines. Offsets are in bytes. */
#pragma once

#include "base/cursor.h"
#include "collect/runtime/python/opcodes.h"
#include "profile/frame_info.h"

/* The line of the instruction at @offset, or 0. A table that could not be read is a cursor over NULL. */
uint32_t python_line_at(unsigned int minor, struct cursor table, uint32_t first_line, uint32_t offset);

/*
 * Where instructions and blocks start, which specialising does not change. It is empty if an instruction is
 * unknown, since nothing then says where the next one is.
 */
GByteArray *python_map_blocks(const struct python_opcode *opcodes, struct cursor bytecode);

/*
 * Names the instruction that holds @offset, and the one before it in its block, as @leaf_code has them. Its
 * LEAF_CODE_BYTES end with the unit at @offset.
 */
void python_name_instructions(const struct python_opcode *opcodes, const GByteArray *blocks, uint32_t offset,
			      const uint8_t *leaf_code, struct bytecode *running, struct bytecode *previous);
