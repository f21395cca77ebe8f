#include "collect/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_OPERATIONS 1000

struct machine {
	const uint8_t *start;
	struct cursor program;
	const struct registers *registers;
	struct stack_memory *memory;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	int status;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth < MAX_DEPTH)
		machine->stack[machine->depth++] = value;
	else
		machine->status = STOP_NO_RULE;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	machine->status = STOP_NO_RULE;
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t top = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return top;
}

static void push_register(struct machine *machine, uint64_t reg)
{
	uint64_t value = machine->registers->ip;

	/* The column after the last register is the IP. */
	if (reg > REGISTER_COUNT || (reg < REGISTER_COUNT && !register_read(machine->registers, reg, &value)))
		machine->status = STOP_NO_RULE;
	push(machine, value + cursor_sleb(&machine->program));
}

static void dereference(struct machine *machine, uint64_t size)
{
	uint64_t value = 0;

	if (!size || size > sizeof(value))
		machine->status = STOP_NO_RULE;
	else if (!stack_read_block(machine->memory, pop(machine), &value, size))
		machine->status = STOP_UNREADABLE;
	push(machine, value);
}

static void jump(struct machine *machine, bool taken)
{
	int64_t distance = cursor_int(&machine->program, 2);

	if (!taken)
		return;
	if (distance < machine->start - machine->program.at ||
	    distance > machine->program.end - machine->program.at)
		machine->status = STOP_NO_RULE;
	else
		machine->program.at += distance;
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
static void sink(struct machine *machine, size_t count)
{
	uint64_t top = peek(machine, 0);

	if (count >= machine->depth) {
		machine->status = STOP_NO_RULE;
		return;
	}
	uint64_t *lowest = &machine->stack[machine->depth - 1 - count];

	memmove(lowest + 1, lowest, count * sizeof(*lowest));
	*lowest = top;
}

static void operate(struct machine *machine, uint8_t opcode)
{
	struct cursor *program = &machine->program;
	uint64_t top, result = 0;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, opcode - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s: {
		size_t size = 1 << (opcode - DW_OP_const1u) / 2;
		bool is_signed = (opcode - DW_OP_const1u) % 2;

		return push(machine,
			    is_signed ? (uint64_t)cursor_int(program, size) : cursor_uint(program, size));
	}
	case DW_OP_constu:
	case DW_OP_consts:
		return push(machine, cursor_leb128(program, opcode == DW_OP_consts));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return push_register(machine, cursor_uleb(program));
	case DW_OP_deref:
		return dereference(machine, 8);
	case DW_OP_deref_size:
		return dereference(machine, cursor_uint(program, 1));
	case DW_OP_dup:
		return push(machine, peek(machine, 0));
	case DW_OP_over:
		return push(machine, peek(machine, 1));
	case DW_OP_pick:
		return push(machine, peek(machine, cursor_uint(program, 1)));
	case DW_OP_drop:
		pop(machine);
		return;
	case DW_OP_swap:
		return sink(machine, 1);
	case DW_OP_rot:
		return sink(machine, 2);
	case DW_OP_plus_uconst:
		return push(machine, pop(machine) + cursor_uleb(program));
	case DW_OP_neg:
		return push(machine, -pop(machine));
	case DW_OP_not:
		return push(machine, ~pop(machine));
	case DW_OP_abs:
		top = pop(machine);
		return push(machine, (int64_t)top < 0 ? -top : top);
	case DW_OP_skip:
		return jump(machine, true);
	case DW_OP_bra:
		return jump(machine, pop(machine));
	case DW_OP_nop:
		return;
	default:
		top = pop(machine);
		if (!calculate(opcode, pop(machine), top, &result))
			machine->status = STOP_NO_RULE;
		return push(machine, result);
	}
}

int expression_evaluate(struct cursor program, const struct registers *registers, struct stack_memory *memory,
			const uint64_t *cfa, uint64_t *result)
{
	struct machine machine = {
		.start = program.at,
		.program = program,
		.registers = registers,
		.memory = memory,
		.status = STEP_TAKEN,
	};

	if (cfa)
		push(&machine, *cfa);
	for (int count = 0; machine.status == STEP_TAKEN && cursor_left(&machine.program); count++) {
		if (count == MAX_OPERATIONS)
			return STOP_NO_RULE;
		operate(&machine, cursor_uint(&machine.program, 1));
	}
	if (machine.status != STEP_TAKEN)
		return machine.status;
	*result = pop(&machine);
	return machine.program.failed ? STOP_NO_RULE : machine.status;
}
