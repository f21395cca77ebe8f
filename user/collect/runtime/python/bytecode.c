#include "collect/runtime/python/bytecode.h"

#include "walker.h"

#define UNIT_BYTES 2
#define STARTS_INSTRUCTION 1
#define STARTS_BLOCK 2

/* In 3.10's table of lines, the change that stands for no line. */
#define CHANGE_TO_NO_LINE (-128)

/* The forms of an entry in the table of lines from 3.11, whose first byte alone has the top bit set. */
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

static uint32_t line_in_locations(struct cursor table, uint32_t line, uint32_t offset)
{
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
			return form == FORM_NO_LINE || table.failed ? 0 : line;
	}
	return 0;
}

/* In 3.10 each pair of bytes has the size of a range of instructions, and the change to its line. */
static uint32_t line_in_ranges(struct cursor table, uint32_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_uint(&table, 1);

		int64_t change = cursor_int(&table, 1);

		line += change == CHANGE_TO_NO_LINE ? 0 : change;
		if (offset < end)
			return change == CHANGE_TO_NO_LINE ? 0 : line;
	}
	return 0;
}

/* Before 3.10 each pair has the distance to a line's start, and the change to it. The last line has no end.
 */
static uint32_t line_in_starts(struct cursor table, uint32_t line, uint32_t offset)
{
	for (uint64_t start = 0; cursor_left(&table) >= 2; line += cursor_int(&table, 1)) {
		start += cursor_uint(&table, 1);
		if (offset < start)
			break;
	}
	return line;
}

uint32_t python_line_at(unsigned int minor, struct cursor table, uint32_t first_line, uint32_t offset)
{
	if (!table.at || offset == NO_OFFSET)
		return 0;

	uint32_t line = minor < 10    ? line_in_starts(table, first_line, offset)
			: minor == 10 ? line_in_ranges(table, first_line, offset)
				      : line_in_locations(table, first_line, offset);

	return line <= INT32_MAX ? line : 0;
}

static void mark_block(GByteArray *blocks, uint64_t unit)
{
	if (unit < blocks->len)
		blocks->data[unit] |= STARTS_BLOCK;
}

/* @next is the unit that follows the instruction. */
static void mark_target(GByteArray *blocks, const struct python_opcode *opcode, uint64_t next,
			uint32_t argument)
{
	uint64_t units = opcode->counts_bytes ? argument / UNIT_BYTES : argument;

	if (opcode->flow == OPCODE_JUMPS_FORWARD)
		mark_block(blocks, next + units);
	else if (opcode->flow == OPCODE_JUMPS_BACK)
		mark_block(blocks, next - units);
	else if (opcode->flow == OPCODE_JUMPS_FROM_START)
		mark_block(blocks, units);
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
		mark_target(blocks, opcode, unit, argument);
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
