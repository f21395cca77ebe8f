/* Decodes one x86-64 instruction with Zydis, for the files that read them. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

struct instruction {
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZydisDecodedInstruction is;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next;
	uint64_t target; /* of a direct call or jump, or 0 */
};

bool x86_decode(const struct code *code, uint64_t address, struct instruction *instruction);

static inline bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}
