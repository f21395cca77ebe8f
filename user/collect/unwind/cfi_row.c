#include "collect/unwind/cfi_row.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "collect/unwind/expression.h"

#define PLT_STUB_BYTES 16

static struct cursor expression_of(const struct cfi_value *value)
{
	return cursor_over(value->expression, value->expression_size);
}

static int evaluate_cfa(const struct cfi_value *rule, const struct registers *registers,
			struct stack_memory *stack, uint64_t *cfa)
{
	if (rule->kind == CFI_IS_EXPRESSION)
		return expression_evaluate(expression_of(rule), registers, stack, NULL, cfa);
	if (rule->kind != CFI_IN_REGISTER || !register_read(registers, rule->reg, cfa))
		return STOP_NO_RULE;
	*cfa += rule->offset;
	return STEP_TAKEN;
}

static int evaluate_column(const struct cfi_value *rule, uint32_t column, uint64_t cfa,
			   const struct registers *registers, struct stack_memory *stack, uint64_t *value)
{
	int status = STEP_TAKEN;

	switch (rule->kind) {
	case CFI_UNDEFINED:
		return STOP_NO_RULE;
	case CFI_UNSPECIFIED:
	case CFI_SAME:
		return register_read(registers, column, value) ? STEP_TAKEN : STOP_NO_RULE;
	case CFI_IN_REGISTER:
		return register_read(registers, rule->reg, value) ? STEP_TAKEN : STOP_NO_RULE;
	case CFI_AT_OFFSET:
	case CFI_IS_OFFSET:
		*value = cfa + rule->offset;
		break;
	case CFI_AT_EXPRESSION:
	case CFI_IS_EXPRESSION:
		status = expression_evaluate(expression_of(rule), registers, stack, &cfa, value);
		break;
	}
	if (status == STEP_TAKEN && (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_AT_EXPRESSION) &&
	    !stack_read(stack, *value, value))
		return STOP_UNREADABLE;
	return status;
}

int cfi_row_step(const struct cfi_table *table, struct registers *registers, struct stack_memory *stack)
{
	const struct cfi_value *columns = table->row.columns;
	uint32_t return_column = table->fde.return_column;
	struct registers caller = { 0 };
	uint64_t cfa = 0, ip = 0;

	if (columns[return_column].kind == CFI_UNDEFINED)
		return STOP_ROOT;

	int status = evaluate_cfa(&table->row.cfa, registers, stack, &cfa);

	if (status == STEP_TAKEN)
		status = evaluate_column(&columns[return_column], return_column, cfa, registers, stack, &ip);
	if (status != STEP_TAKEN)
		return status;
	if (cfa == registers->value[REGISTER_SP] && !registers->interrupted)
		return STOP_NO_RULE;

	for (uint32_t reg = 0; reg < REGISTER_COUNT; reg++) {
		bool survives = columns[reg].kind != CFI_UNSPECIFIED ||
				!((REGISTER_BIT(REGISTER_SP) | OVERWRITTEN_BY_CALL) & REGISTER_BIT(reg));

		if (survives && evaluate_column(&columns[reg], reg, cfa, registers, stack,
						&caller.value[reg]) == STEP_TAKEN)
			caller.valid |= REGISTER_BIT(reg);
	}
	/* longjmp and setcontext say outright where the stack pointer goes. */
	enter_caller(&caller, ip, caller.valid & REGISTER_BIT(REGISTER_SP) ? caller.value[REGISTER_SP] : cfa,
		     caller.valid | REGISTER_BIT(REGISTER_SP));
	caller.interrupted = table->fde.signal_frame;
	*registers = caller;
	return STEP_TAKEN;
}

static bool fits(int64_t value, int bits)
{
	return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

/* Reads DW_OP_bregN OFFSET. */
static bool read_based(struct cursor *expression, uint32_t *reg, int64_t *offset)
{
	*reg = cursor_uint(expression, 1) - DW_OP_breg0;
	*offset = cursor_sleb(expression);
	return *reg < REGISTER_COUNT && !expression->failed;
}

/* Linkers describe all of a PLT at once: 8 bytes more are on the stack from some point in each stub. */
static bool read_plt_threshold(struct cursor rest, uint64_t *threshold)
{
	static const uint8_t before[] = { DW_OP_breg0 + 16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t after[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };

	if (cursor_left(&rest) != sizeof(before) + 1 + sizeof(after) ||
	    memcmp(rest.at, before, sizeof(before)) != 0 ||
	    memcmp(rest.at + sizeof(before) + 1, after, sizeof(after)) != 0)
		return false;
	*threshold = rest.at[sizeof(before)] - DW_OP_lit0;
	return *threshold < PLT_STUB_BYTES;
}

static bool compile_cfa(const struct cfi_value *cfa, uint64_t address, struct unwind_rule *rule,
			uint64_t *end)
{
	struct cursor expression = expression_of(cfa);
	uint32_t reg = cfa->reg;
	int64_t offset = cfa->offset;
	uint64_t addend = 0, threshold;

	rule->kind = RULE_OFFSET;
	if (cfa->kind == CFI_IS_EXPRESSION) {
		if (!read_based(&expression, &reg, &offset) || !fits(offset, 31))
			return false;
		if (read_plt_threshold(expression, &threshold)) {
			uint64_t position = address % PLT_STUB_BYTES;

			offset += position >= threshold ? 8 : 0;
			*end = MIN(*end,
				   address - position + (position >= threshold ? PLT_STUB_BYTES : threshold));
		} else if (cursor_left(&expression)) {
			rule->kind = RULE_INDIRECT;
			if (cursor_uint(&expression, 1) != DW_OP_deref)
				return false;
			if (cursor_left(&expression))
				addend = cursor_uint(&expression, 1) == DW_OP_plus_uconst
						 ? cursor_uleb(&expression)
						 : UINT64_MAX;
			if (cursor_left(&expression) || expression.failed)
				return false;
		}
	} else if (cfa->kind != CFI_IN_REGISTER) {
		return false;
	}
	rule->cfa_register = reg;
	rule->cfa_offset = offset;
	rule->cfa_addend = addend;
	return reg < REGISTER_COUNT && fits(offset, 32) && addend <= INT16_MAX;
}

static bool compile_return(const struct cfi_value *value, uint32_t column, struct unwind_rule *rule)
{
	uint32_t reg = value->kind == CFI_IN_REGISTER ? value->reg : column;

	if (value->kind == CFI_AT_OFFSET) {
		rule->return_register = RETURN_IN_FRAME;
		rule->return_offset = value->offset;
		return fits(value->offset, 32);
	}
	rule->return_register = reg;
	return reg < REGISTER_COUNT &&
	       (value->kind == CFI_IN_REGISTER || value->kind == CFI_SAME || value->kind == CFI_UNSPECIFIED);
}

static bool compile_saved(const struct cfi_value *value, int64_t anchor, uint8_t *place, int16_t *offset)
{
	struct cursor expression = expression_of(value);
	int64_t distance = 0;
	uint32_t reg;

	if (value->kind == CFI_UNSPECIFIED || value->kind == CFI_SAME) {
		*place = SAVED_UNCHANGED;
	} else if (value->kind == CFI_UNDEFINED) {
		*place = SAVED_NOWHERE;
	} else if (value->kind == CFI_AT_OFFSET && fits(value->offset, 32)) {
		*place = SAVED_IN_FRAME;
		distance = value->offset - anchor;
	} else if (value->kind == CFI_AT_EXPRESSION && read_based(&expression, &reg, &distance) &&
		   reg == REGISTER_FP && !cursor_left(&expression)) {
		*place = SAVED_AT_FP;
	} else {
		return false;
	}
	*offset = distance;
	return fits(distance, 16);
}

static bool keeps_others(const struct cfi_value *columns)
{
	for (uint32_t reg = 0; reg < REGISTER_COUNT; reg++)
		if ((OTHER_REGISTERS & REGISTER_BIT(reg)) && columns[reg].kind != CFI_UNSPECIFIED &&
		    columns[reg].kind != CFI_SAME)
			return false;
	return true;
}

bool cfi_row_has_eh_return(const struct cfi_table *table)
{
	/* An epilogue may have restored these two already. */
	uint32_t ignored = REGISTER_BIT(REGISTER_FP) | OVERWRITTEN_BY_CALL;
	uint32_t saved = ignored;

	for (uint32_t reg = 0; reg < REGISTER_COUNT; reg++)
		if (table->row.columns[reg].kind == CFI_AT_OFFSET)
			saved |= REGISTER_BIT(reg);
	return saved == (arch_callee_saved | arch_exception_registers | ignored);
}

struct unwind_rule cfi_row_compile(const struct cfi_table *table, uint64_t address, uint64_t *end)
{
	const struct cfi_value *columns = table->row.columns;
	uint32_t return_column = table->fde.return_column;
	struct unwind_rule rule = { .flags = keeps_others(columns) ? RULE_KEEPS_OTHERS : 0 };

	*end = table->end;
	if (columns[return_column].kind == CFI_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if (!table->fde.signal_frame && columns[REGISTER_SP].kind == CFI_UNSPECIFIED &&
	    compile_cfa(&table->row.cfa, address, &rule, end) &&
	    compile_return(&columns[return_column], return_column, &rule) &&
	    compile_saved(&columns[REGISTER_FP], rule.return_offset, &rule.fp_place, &rule.fp_offset) &&
	    compile_saved(&columns[REGISTER_BASE], rule.return_offset, &rule.base_place, &rule.base_offset))
		return rule;
	return (struct unwind_rule){ .kind = RULE_NONE };
}
