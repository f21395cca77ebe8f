#include "collect/runtime/python/bytecode.h"

#include "walker.h"

#define UNIT_BYTES 2
#define STARTS_INSTRUCTION 1
#define STARTS_BLOCK 2

/* The forms of an entry in the table of lines, whose first byte alone has the top bit set. */
#define ENTRY_START 0x80
#define FORM_ONE_LINE 10
#define FORM_NO_COLUMNS 13
#define FORM_NO_LINE 15

/* Six bits a byte, the lowest first, and the sign in the lowest of all. */
static int32_t read_line_change(struct cursor *table)
{
	uint32_t value = 0;

	for (unsigned int shift = 0, byte = 64; shift < 32 && (byte & 64); shift += 6) {
		byte = cursor_uint(table, 1);
		value |= (byte & 63) << shift;
	}
	return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

uint32_t python_line_at(struct cursor table, uint32_t first_line, uint32_t offset)
{
	uint32_t line = first_line;

	for (uint64_t end = 0; cursor_left(&table);) {
		unsigned int first = cursor_uint(&table, 1), form = first >> 3 & 15;

		if (!(first & ENTRY_START))
			continue;
		if (form >= FORM_NO_COLUMNS && form != FORM_NO_LINE)
			line += read_line_change(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
			line += form - FORM_ONE_LINE;
		end += (uint64_t)((first & 7) + 1) * UNIT_BYTES;
		if (offset < end)
			return form == FORM_NO_LINE || table.failed || line > INT32_MAX ? 0 : line;
	}
	return 0;
}

static void mark_block(GByteArray *blocks, uint64_t unit)
{
	if (unit < blocks->len)
		blocks->data[unit] |= STARTS_BLOCK;
}

GByteArray *python_map_blocks(const struct python_opcode *opcodes, struct cursor bytecode)
{
	size_t count = cursor_left(&bytecode) / UNIT_BYTES;
	GByteArray *blocks = g_byte_array_new_take(g_malloc0(count), count);
	uint32_t argument = 0;

	mark_block(blocks, 0);
	for (size_t unit = 0; unit < count;) {
		const struct python_opcode *opcode = &opcodes[bytecode.at[unit * UNIT_BYTES]];

		if (!opcode->name)
			return g_byte_array_set_size(blocks, 0);
		argument = argument << 8 | bytecode.at[unit * UNIT_BYTES + 1];
		blocks->data[unit] |= STARTS_INSTRUCTION;
		unit += 1 + opcode->caches;
		if (opcode->flow != OPCODE_GOES_ON)
			mark_block(blocks, unit);
		if (opcode->flow == OPCODE_JUMPS_FORWARD || opcode->flow == OPCODE_JUMPS_BACK)
			mark_block(blocks,
				   opcode->flow == OPCODE_JUMPS_BACK ? unit - argument : unit + argument);
		if (!g_str_equal(opcode->name, "EXTENDED_ARG") &&
		    !g_str_equal(opcode->name, "EXTENDED_ARG_QUICK"))
			argument = 0;
	}
	return blocks;
}

/* Steps *@unit back to the start of its instruction. @last is the unit that @leaf_code ends with. */
static struct bytecode instruction_at(const struct python_opcode *opcodes, const GByteArray *blocks,
				      const uint8_t *leaf_code, size_t last, size_t *unit)
{
	while (!(blocks->data[*unit] & STARTS_INSTRUCTION))
		--*unit;

	uint8_t number = leaf_code[LEAF_CODE_BYTES - (last - *unit + 1) * UNIT_BYTES];

	return opcodes[number].name ? (struct bytecode){ number, opcodes[number].name }
				    : (struct bytecode){ 0 };
}

void python_name_instructions(const struct python_opcode *opcodes, const GByteArray *blocks, uint32_t offset,
			      const uint8_t *leaf_code, struct bytecode *running, struct bytecode *previous)
{
	size_t last = offset / UNIT_BYTES, unit = last;

	if (last >= blocks->len)
		return;
	*running = instruction_at(opcodes, blocks, leaf_code, last, &unit);
	if (!running->name || (blocks->data[unit--] & STARTS_BLOCK))
		return;
	*previous = instruction_at(opcodes, blocks, leaf_code, last, &unit);
	/* With no name it would pass for the start of a block. */
	if (!previous->name)
		*running = *previous;
}
