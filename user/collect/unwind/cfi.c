#include "collect/unwind/cfi.h"

#include <dwarf.h>

#define PRIMARY_MASK 0xc0

static void set_column(struct cfi_table *table, uint64_t column, struct cfi_value value)
{
	if (column < CFI_COLUMNS)
		table->row.columns[column] = value;
}

static void restore_column(struct cfi_table *table, uint64_t column)
{
	if (column < CFI_COLUMNS)
		table->row.columns[column] = table->initial.columns[column];
}

static int64_t factored(const struct cfi_table *table, uint64_t value)
{
	return (int64_t)(value * (uint64_t)table->fde.data_alignment);
}

static struct cfi_value read_expression(struct cursor *program, enum cfi_kind kind)
{
	struct cursor expression = cursor_take(program, cursor_uleb(program));

	return (struct cfi_value){ .kind = kind,
				   .expression = expression.at,
				   .expression_size = cursor_left(&expression) };
}

static uint32_t read_register(struct cursor *program)
{
	uint64_t reg = cursor_uleb(program);

	return MIN(reg, UINT32_MAX);
}

/* The instructions that name a column and say where it is. */
static bool run_column_instruction(struct cfi_table *table, struct cursor *program, uint8_t opcode)
{
	uint64_t column = cursor_uleb(program);
	struct cfi_value value = { .kind = CFI_AT_OFFSET };

	switch (opcode) {
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		value.kind = CFI_IS_OFFSET;
		value.offset = factored(table, cursor_leb128(program, opcode == DW_CFA_val_offset_sf));
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		value.offset = factored(table, cursor_leb128(program, opcode == DW_CFA_offset_extended_sf));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		value.offset = factored(table, -cursor_uleb(program));
		break;
	case DW_CFA_undefined:
		value.kind = CFI_UNDEFINED;
		break;
	case DW_CFA_same_value:
		value.kind = CFI_SAME;
		break;
	case DW_CFA_register:
		value = (struct cfi_value){ .kind = CFI_IN_REGISTER, .reg = read_register(program) };
		break;
	case DW_CFA_expression:
		value = read_expression(program, CFI_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		value = read_expression(program, CFI_IS_EXPRESSION);
		break;
	case DW_CFA_restore_extended:
		restore_column(table, column);
		return true;
	default:
		return false;
	}
	set_column(table, column, value);
	return true;
}

static bool run_instruction(struct cfi_table *table, struct cursor *program, uint8_t opcode)
{
	struct cfi_value *cfa = &table->row.cfa;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		*cfa = (struct cfi_value){ .kind = CFI_IN_REGISTER, .reg = read_register(program) };
		cfa->offset = opcode == DW_CFA_def_cfa ? (int64_t)cursor_uleb(program)
						       : factored(table, cursor_sleb(program));
		return true;
	case DW_CFA_def_cfa_register:
		cfa->kind = CFI_IN_REGISTER;
		cfa->reg = read_register(program);
		return true;
	case DW_CFA_def_cfa_offset:
		cfa->offset = (int64_t)cursor_uleb(program);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = factored(table, cursor_sleb(program));
		return true;
	case DW_CFA_def_cfa_expression: {
		/* Hand-written code goes back to a register afterwards, and expects its offset to be kept. */
		int64_t offset = cfa->offset;

		*cfa = read_expression(program, CFI_IS_EXPRESSION);
		cfa->offset = offset;
		return true;
	}
	case DW_CFA_remember_state:
		if (table->remembered_count == CFI_MAX_REMEMBERED)
			return false;
		table->remembered[table->remembered_count++] = table->row;
		return true;
	case DW_CFA_restore_state:
		if (!table->remembered_count)
			return false;
		table->row = table->remembered[--table->remembered_count];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(program);
		return true;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* signatures are stripped from every return address */
		return true;
	default:
		return run_column_instruction(table, program, opcode);
	}
}

/* Runs up to the next advance, and stores its distance; at the program's end that is UINT64_MAX. */
static bool run_to_advance(struct cfi_table *table, struct cursor *program, uint64_t *distance)
{
	*distance = UINT64_MAX;
	while (cursor_left(program)) {
		uint8_t opcode = cursor_uint(program, 1);
		uint8_t operand = opcode & ~PRIMARY_MASK;

		if ((opcode & PRIMARY_MASK) == DW_CFA_advance_loc) {
			*distance = operand * table->fde.code_alignment;
			break;
		}
		if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4) {
			*distance = cursor_uint(program, 1 << (opcode - DW_CFA_advance_loc1)) *
				    table->fde.code_alignment;
			break;
		}
		if ((opcode & PRIMARY_MASK) == DW_CFA_offset)
			set_column(table, operand,
				   (struct cfi_value){ CFI_AT_OFFSET,
						       .offset = factored(table, cursor_uleb(program)) });
		else if ((opcode & PRIMARY_MASK) == DW_CFA_restore)
			restore_column(table, operand);
		else if (!run_instruction(table, program, opcode))
			return false;
	}
	return !program->failed;
}

bool cfi_next(struct cfi_table *table)
{
	uint64_t distance = 0;

	table->start = table->end;
	if (table->start >= table->fde.end)
		return false;
	while (!distance)
		if (!run_to_advance(table, &table->fde.instructions, &distance))
			return false;
	table->end = table->start + MIN(distance, table->fde.end - table->start);
	return true;
}

bool cfi_seek(struct cfi_table *table, const struct fde *fde, uint64_t address)
{
	uint64_t distance;

	table->fde = *fde;
	table->end = fde->start;
	table->remembered_count = 0;
	table->initial = table->row = (struct cfi_state){ 0 };
	if (fde->return_column >= CFI_COLUMNS ||
	    !run_to_advance(table, &table->fde.initial_instructions, &distance))
		return false;
	table->initial = table->row;
	do {
		if (!cfi_next(table))
			return false;
	} while (table->end <= address);
	return true;
}
