#include "symbols/dwarf/line_table.h"

#include <dwarf.h>

#include "base/search.h"

/* The state machine of DWARF 5, section 6.2, with only the registers that a row keeps. */
struct line_program {
	struct line_table *table;
	struct cursor code;
	uint8_t instruction_bytes;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
	struct line_row row;
	/* Of the sequence that is being read. */
	size_t first_row;
	bool went_backwards;
};

static const struct line_row initial_row = { .file = 1, .number = 1 };

static bool read_header(struct line_program *program, struct cursor *section)
{
	uint64_t length = cursor_uint(section, 4);
	bool wide = length == UINT32_MAX;
	struct cursor body = cursor_take(section, wide ? cursor_uint(section, 8) : length);
	uint64_t version = cursor_uint(&body, 2);

	if (version >= 5)
		cursor_bytes(&body, 2); /* the sizes of an address and of a segment selector */
	struct cursor header = cursor_take(&body, cursor_uint(&body, wide ? 8 : 4));

	program->instruction_bytes = cursor_uint(&header, 1);
	/* The operations in an instruction, of which only VLIW machines have several, and default_is_stmt. */
	cursor_bytes(&header, version >= 4 ? 2 : 1);
	program->line_base = cursor_int(&header, 1);
	program->line_range = cursor_uint(&header, 1);
	program->opcode_base = cursor_uint(&header, 1);
	program->operand_counts = cursor_bytes(&header, (uint64_t)program->opcode_base - 1);
	program->code = body;
	return !header.failed && version >= 2 && version <= 5 && program->line_range;
}

static void add_row(struct line_program *program)
{
	GArray *rows = program->table->rows;

	if (rows->len > program->first_row &&
	    program->row.address < g_array_index(rows, struct line_row, rows->len - 1).address)
		program->went_backwards = true;
	g_array_append_val(rows, program->row);
}

/* Addresses go backwards only by wrapping round from a tombstone such as -1, or through damage. */
static void end_sequence(struct line_program *program)
{
	GArray *rows = program->table->rows;

	add_row(program);

	struct line_sequence sequence = {
		.start = g_array_index(rows, struct line_row, program->first_row).address,
		.end = program->row.address,
		.first_row = program->first_row,
		.row_count = rows->len - 1 - program->first_row,
	};

	if (!program->went_backwards && sequence.start < sequence.end)
		g_array_append_val(program->table->sequences, sequence);
	program->first_row = rows->len;
	program->went_backwards = false;
	program->row = initial_row;
}

static void advance_address(struct line_program *program, uint64_t instructions)
{
	program->row.address += instructions * program->instruction_bytes;
}

static void run_extended_opcode(struct line_program *program)
{
	struct cursor operands = cursor_take(&program->code, cursor_uleb(&program->code));
	uint8_t opcode = cursor_uint(&operands, 1);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(program);
	else if (opcode == DW_LNE_set_address)
		program->row.address = cursor_uint(&operands, MIN(cursor_left(&operands), sizeof(uint64_t)));
}

static void run_standard_opcode(struct line_program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(program);
		break;
	case DW_LNS_advance_pc:
		advance_address(program, cursor_uleb(code));
		break;
	case DW_LNS_advance_line:
		program->row.number += (uint32_t)cursor_sleb(code);
		break;
	case DW_LNS_set_file:
		program->row.file = cursor_uleb(code);
		break;
	case DW_LNS_const_add_pc:
		advance_address(program, (UINT8_MAX - program->opcode_base) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		program->row.address += cursor_uint(code, 2);
		break;
	default:
		for (uint8_t i = 0; i < program->operand_counts[opcode - 1]; i++)
			cursor_uleb(code);
	}
}

static void run_special_opcode(struct line_program *program, uint8_t opcode)
{
	int step = opcode - program->opcode_base;

	advance_address(program, step / program->line_range);
	program->row.number += program->line_base + step % program->line_range;
	add_row(program);
}

struct line_table *line_table_read(struct cursor *section)
{
	struct line_program program = { .table = g_new(struct line_table, 1), .row = initial_row };

	program.table->sequences = g_array_new(FALSE, FALSE, sizeof(struct line_sequence));
	program.table->rows = g_array_new(FALSE, FALSE, sizeof(struct line_row));
	if (!read_header(&program, section))
		return program.table;
	while (cursor_left(&program.code)) {
		uint8_t opcode = cursor_uint(&program.code, 1);

		if (!opcode)
			run_extended_opcode(&program);
		else if (opcode < program.opcode_base)
			run_standard_opcode(&program, opcode);
		else
			run_special_opcode(&program, opcode);
	}
	return program.table;
}

void line_table_destroy(struct line_table *table)
{
	g_array_unref(table->sequences);
	g_array_unref(table->rows);
	g_free(table);
}

/* The first row of the sequence above @address. The row that ended the sequence follows its last. */
static const struct line_row *row_above(const struct line_table *table, const struct line_sequence *sequence,
					uint64_t address)
{
	const struct line_row *rows = &g_array_index(table->rows, struct line_row, sequence->first_row);

	return &rows[COUNT_UP_TO(rows, sequence->row_count, address, address)];
}

const struct line_row *line_table_row_at(const struct line_table *table, const struct line_sequence *sequence,
					 uint64_t address)
{
	return row_above(table, sequence, address) - 1;
}

const struct line_row *line_table_first_row_at(const struct line_table *table,
					       const struct line_sequence *sequence, uint64_t address)
{
	const struct line_row *row =
		address ? row_above(table, sequence, address - 1)
			: &g_array_index(table->rows, struct line_row, sequence->first_row);

	return row->address == address && address < sequence->end ? row : NULL;
}
