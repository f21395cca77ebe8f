/* Runs x86-64 instructions along a path (see flow.h). */
#include "arch/flow.h"
#include "arch/x86_64_decode.h"

#define NOT_A_REGISTER (-1)

static int dwarf_number(ZydisRegister reg)
{
	static const int numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

	return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? numbers[reg - ZYDIS_REGISTER_RAX]
								      : NOT_A_REGISTER;
}

static struct value address_of(const struct code_path *path, const ZydisDecodedOperand *operand)
{
	int base = dwarf_number(operand->mem.base);

	if (base == NOT_A_REGISTER || operand->mem.index != ZYDIS_REGISTER_NONE)
		return UNKNOWN_VALUE;
	return value_plus(path->registers[base], operand->mem.disp.value);
}

static struct value read_operand(const struct code_path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64)
		return path_load(path, address_of(path, operand));
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    dwarf_number(operand->reg.value) != NOT_A_REGISTER)
		return path->registers[dwarf_number(operand->reg.value)];
	return UNKNOWN_VALUE;
}

static void write_operand(struct code_path *path, const ZydisDecodedOperand *operand, struct value value)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		int reg = dwarf_number(
			ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));

		if (reg != NOT_A_REGISTER)
			path->registers[reg] = operand->size == 64 ? value : UNKNOWN_VALUE;
	} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64 &&
		   value.kind != VALUE_UNKNOWN) {
		path_store(path, address_of(path, operand), value);
	}
}

static struct value pop(struct code_path *path)
{
	struct value top = path_load(path, path->registers[REGISTER_SP]);

	path->registers[REGISTER_SP] = value_plus(path->registers[REGISTER_SP], 8);
	return top;
}

static void push(struct code_path *path, struct value value)
{
	path->registers[REGISTER_SP] = value_plus(path->registers[REGISTER_SP], -8);
	path_store(path, path->registers[REGISTER_SP], value);
}

static void execute(struct code_path *path, const struct instruction *instruction)
{
	const ZydisDecodedOperand *target = &instruction->operands[0], *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->is.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		push(path, read_operand(path, target));
	} else if (mnemonic == ZYDIS_MNEMONIC_POP) {
		write_operand(path, target, pop(path));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		path->registers[REGISTER_SP] = path->registers[REGISTER_FP];
		path->registers[REGISTER_FP] = pop(path);
	} else if (mnemonic == ZYDIS_MNEMONIC_MOV) {
		write_operand(path, target, read_operand(path, source));
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
		write_operand(path, target, address_of(path, source));
	} else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
		   source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		int64_t amount = mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;

		write_operand(path, target, value_plus(read_operand(path, target), amount));
	} else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
		path_call(path);
	} else {
		for (size_t i = 0; i < instruction->is.operand_count; i++)
			if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				write_operand(path, &instruction->operands[i], UNKNOWN_VALUE);
	}
}

static bool is_trap(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->is.mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_INT3 ||
	       mnemonic == ZYDIS_MNEMONIC_UD2;
}

/* The return address is on top of the stack. */
struct unwind_rule flow_rule_at_exit(const struct code_path *path)
{
	struct value sp = path->registers[REGISTER_SP];
	struct value cfa = value_plus(sp, 8);
	struct value top = path_load(path, sp);
	struct unwind_rule rule = { 0 };

	/*
	 * A function that calls keeps the stack aligned, so it has a frame. If there is none, that call never
	 * returns and the path has fallen into the next function.
	 */
	if (cfa.kind == VALUE_UNKNOWN || path_has_called_at(path, sp))
		return rule;
	if (sp.kind == VALUE_REGISTER &&
	    (top.kind != VALUE_LOADED || top.reg != sp.reg || top.offset != sp.offset ||
	     (sp.reg == REGISTER_SP && sp.offset < 0)))
		return rule;
	rule.kind = cfa.kind == VALUE_LOADED ? RULE_INDIRECT : RULE_OFFSET;
	rule.cfa_register = cfa.reg;
	rule.cfa_offset = cfa.offset;
	rule.cfa_addend = cfa.addend;
	rule.return_register = RETURN_IN_FRAME;
	rule.return_offset = -8;
	path_place_register(path, REGISTER_FP, sp, &rule.fp_place, &rule.fp_offset);
	path_place_register(path, REGISTER_BASE, sp, &rule.base_place, &rule.base_offset);
	return rule;
}

/* A jump through the GOT leaves the function for sure. */
static bool leaves_function(const struct instruction *exit)
{
	return exit->is.meta.category == ZYDIS_CATEGORY_RET ||
	       (exit->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
		exit->operands[0].mem.base == ZYDIS_REGISTER_RIP);
}

struct successor flow_run(const struct code *code, struct code_path *path)
{
	struct instruction instruction;

	if (!x86_decode(code, path->ip, &instruction) || is_trap(&instruction))
		return (struct successor){ .kind = SUCCESSOR_DEAD_END };

	ZydisInstructionCategory category = instruction.is.meta.category;
	bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;

	if (category == ZYDIS_CATEGORY_RET || (jumps && !instruction.target))
		return leaves_function(&instruction)
			       ? (struct successor){ .kind = SUCCESSOR_LEAVES }
			       : (struct successor){ .kind = SUCCESSOR_MAY_LEAVE,
						     .target = read_operand(path, &instruction.operands[0]) };
	execute(path, &instruction);
	return (struct successor){ .kind = SUCCESSOR_GOES_ON,
				   .next = jumps ? instruction.target : instruction.next,
				   .other = category == ZYDIS_CATEGORY_COND_BR ? instruction.target : 0 };
}

bool flow_has_frame(const struct code_path *path)
{
	return value_equal(path->registers[REGISTER_FP], value_plus(value_at_start(REGISTER_SP), -8));
}

bool flow_is_system_call(const struct code *code, uint64_t ip)
{
	struct instruction instruction;

	return x86_decode(code, ip, &instruction) && instruction.is.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
}
