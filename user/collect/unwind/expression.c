#include "collect/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_OPERATIONS 1000

struct evaluator {
	const uint8_t *start;
	struct cursor program;
	const struct registers *registers;
	struct stack_memory *memory;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	int status;
};

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth < MAX_DEPTH)
		evaluator->stack[evaluator->depth++] = value;
	else
		evaluator->status = STOP_NO_RULE;
}

static uint64_t peek(struct evaluator *evaluator, size_t below_top)
{
	if (below_top < evaluator->depth)
		return evaluator->stack[evaluator->depth - 1 - below_top];
	evaluator->status = STOP_NO_RULE;
	return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
	uint64_t top = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return top;
}

static void push_register(struct evaluator *evaluator, uint64_t reg)
{
	uint64_t value = evaluator->registers->ip;

	/* The column after the last register is the IP. */
	if (reg > REGISTER_COUNT ||
	    (reg < REGISTER_COUNT && !register_read(evaluator->registers, reg, &value)))
		evaluator->status = STOP_NO_RULE;
	push(evaluator, value + cursor_sleb(&evaluator->program));
}

static void dereference(struct evaluator *evaluator, uint64_t size)
{
	uint64_t value = 0;

	if (!size || size > sizeof(value))
		evaluator->status = STOP_NO_RULE;
	else if (!stack_read_block(evaluator->memory, pop(evaluator), &value, size))
		evaluator->status = STOP_UNREADABLE;
	push(evaluator, value);
}

static void jump(struct evaluator *evaluator, bool taken)
{
	int64_t distance = cursor_int(&evaluator->program, 2);

	if (!taken)
		return;
	if (distance < evaluator->start - evaluator->program.at ||
	    distance > evaluator->program.end - evaluator->program.at)
		evaluator->status = STOP_NO_RULE;
	else
		evaluator->program.at += distance;
}

static bool calculate(uint8_t opcode, uint64_t left, uint64_t right, uint64_t *result)
{
	int64_t a = (int64_t)left, b = (int64_t)right;

	/* clang-format off */
	switch (opcode) {
	case DW_OP_and:   *result = left & right; return true;
	case DW_OP_or:    *result = left | right; return true;
	case DW_OP_xor:   *result = left ^ right; return true;
	case DW_OP_plus:  *result = left + right; return true;
	case DW_OP_minus: *result = left - right; return true;
	case DW_OP_mul:   *result = left * right; return true;
	case DW_OP_div:   *result = b == -1 ? -left : b ? (uint64_t)(a / b) : 0; return b;
	case DW_OP_mod:   *result = right ? left % right : 0; return right;
	case DW_OP_shl:   *result = right < 64 ? left << right : 0; return true;
	case DW_OP_shr:   *result = right < 64 ? left >> right : 0; return true;
	case DW_OP_shra:  *result = a >> (right < 64 ? right : 63); return true;
	case DW_OP_eq:    *result = a == b; return true;
	case DW_OP_ne:    *result = a != b; return true;
	case DW_OP_lt:    *result = a < b; return true;
	case DW_OP_le:    *result = a <= b; return true;
	case DW_OP_gt:    *result = a > b; return true;
	case DW_OP_ge:    *result = a >= b; return true;
	default:          return false;
	}
	/* clang-format on */
}

/* Moves the top entry down under the next @count. */
static void sink(struct evaluator *evaluator, size_t count)
{
	uint64_t top = peek(evaluator, 0);

	if (count >= evaluator->depth) {
		evaluator->status = STOP_NO_RULE;
		return;
	}
	uint64_t *lowest = &evaluator->stack[evaluator->depth - 1 - count];

	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static void operate(struct evaluator *evaluator, uint8_t opcode)
{
	struct cursor *program = &evaluator->program;
	uint64_t top, result = 0;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(evaluator, opcode - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s: {
		size_t size = 1 << (opcode - DW_OP_const1u) / 2;
		bool is_signed = (opcode - DW_OP_const1u) % 2;

		return push(evaluator,
			    is_signed ? (uint64_t)cursor_int(program, size) : cursor_uint(program, size));
	}
	case DW_OP_constu:
	case DW_OP_consts:
		return push(evaluator, cursor_leb128(program, opcode == DW_OP_consts));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(evaluator, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return push_register(evaluator, cursor_uleb(program));
	case DW_OP_deref:
		return dereference(evaluator, 8);
	case DW_OP_deref_size:
		return dereference(evaluator, cursor_uint(program, 1));
	case DW_OP_dup:
		return push(evaluator, peek(evaluator, 0));
	case DW_OP_over:
		return push(evaluator, peek(evaluator, 1));
	case DW_OP_pick:
		return push(evaluator, peek(evaluator, cursor_uint(program, 1)));
	case DW_OP_drop:
		pop(evaluator);
		return;
	case DW_OP_swap:
		return sink(evaluator, 1);
	case DW_OP_rot:
		return sink(evaluator, 2);
	case DW_OP_plus_uconst:
		return push(evaluator, pop(evaluator) + cursor_uleb(program));
	case DW_OP_neg:
		return push(evaluator, -pop(evaluator));
	case DW_OP_not:
		return push(evaluator, ~pop(evaluator));
	case DW_OP_abs:
		top = pop(evaluator);
		return push(evaluator, (int64_t)top < 0 ? -top : top);
	case DW_OP_skip:
		return jump(evaluator, true);
	case DW_OP_bra:
		return jump(evaluator, pop(evaluator));
	case DW_OP_nop:
		return;
	default:
		top = pop(evaluator);
		if (!calculate(opcode, pop(evaluator), top, &result))
			evaluator->status = STOP_NO_RULE;
		return push(evaluator, result);
	}
}

int expression_evaluate(struct cursor program, const struct registers *registers, struct stack_memory *memory,
			const uint64_t *cfa, uint64_t *result)
{
	struct evaluator evaluator = {
		.start = program.at,
		.program = program,
		.registers = registers,
		.memory = memory,
		.status = STEP_TAKEN,
	};

	if (cfa)
		push(&evaluator, *cfa);
	for (int count = 0; evaluator.status == STEP_TAKEN && cursor_left(&evaluator.program); count++) {
		if (count == MAX_OPERATIONS)
			return STOP_NO_RULE;
		operate(&evaluator, cursor_uint(&evaluator.program, 1));
	}
	if (evaluator.status != STEP_TAKEN)
		return evaluator.status;
	*result = pop(&evaluator);
	return evaluator.program.failed ? STOP_NO_RULE : evaluator.status;
}
