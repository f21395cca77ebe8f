/* Recognises fixed sequences of x86-64 code. */
#include <elf.h>
#include <string.h>

#include "arch/x86_64_decode.h"

#define MAX_CALL_BYTES 7
#define MAX_ENTRY_STUB_BYTES 256
#define MAX_STUB_PREAMBLE_BYTES 12

const char arch_name[] = "x86_64";
const uint16_t arch_elf_machine = EM_X86_64;
/* rbx, rbp, r12 to r15 */
const uint32_t arch_callee_saved = 0xf048;
/* rax and rdx */
const uint32_t arch_exception_registers = 0x3;

const struct unwind_rule arch_frame_record_rule = {
	.kind = RULE_OFFSET,
	.cfa_register = REGISTER_FP,
	.cfa_offset = 16,
	.return_register = RETURN_IN_FRAME,
	.return_offset = -8,
	.fp_place = SAVED_IN_FRAME,
	.fp_offset = -8,
	.base_place = SAVED_NOWHERE,
};

struct unwind_rule arch_go_rule(uint32_t frame_size)
{
	struct unwind_rule rule = arch_frame_record_rule;

	rule.cfa_register = REGISTER_SP;
	rule.cfa_offset = (int32_t)frame_size + 8;
	rule.fp_place = frame_size ? SAVED_IN_FRAME : SAVED_UNCHANGED;
	return rule;
}

bool x86_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
	size_t size = code->read(code, address, instruction->bytes, sizeof(instruction->bytes));
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, instruction->bytes, size, &instruction->is,
						 instruction->operands)))
		return false;

	const ZydisDecodedOperand *first = &instruction->operands[0];
	bool relative = instruction->is.operand_count && first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			first->imm.is_relative;

	instruction->next = address + instruction->is.length;
	instruction->target = relative ? instruction->next + first->imm.value.s : 0;
	return true;
}

bool arch_is_signal_return(const struct code *code, uint64_t address)
{
	/* mov $__NR_rt_sigreturn, %rax; syscall */
	static const uint8_t trampoline[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
	uint8_t bytes[sizeof(trampoline)];

	return code->read(code, address, bytes, sizeof(bytes)) == sizeof(bytes) &&
	       memcmp(bytes, trampoline, sizeof(bytes)) == 0;
}

bool arch_follows_call(const struct code *code, uint64_t address, uint64_t *target)
{
	uint8_t opcode;
	struct instruction call;

	if (code->read(code, address - 5, &opcode, 1) && opcode == 0xe8 &&
	    x86_decode(code, address - 5, &call)) {
		*target = call.target;
		return true;
	}
	*target = 0;
	for (uint64_t start = address - 2; start >= address - MAX_CALL_BYTES && start < address; start--)
		if (code->read(code, start, &opcode, 1) && opcode == 0xff && x86_decode(code, start, &call) &&
		    call.is.mnemonic == ZYDIS_MNEMONIC_CALL && call.next == address)
			return true;
	return false;
}

uint64_t arch_read_branch(const struct code *code, uint64_t *address)
{
	struct instruction instruction;
	bool is_valid = x86_decode(code, *address, &instruction);

	*address = is_valid ? instruction.next : *address + 1;
	return is_valid ? instruction.target : 0;
}

static bool copies_stack_pointer(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;

	return instruction->is.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       !is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
	       is_register(&operands[1], ZYDIS_REGISTER_RSP);
}

/* xor %rdi, %rdi; call _exit; hlt. An endbr64 may come first. */
static bool ends_boost_context(const struct code *code, uint64_t address)
{
	uint8_t bytes[13] = { 0 };

	code->read(code, address, bytes, sizeof(bytes));

	const uint8_t *first = memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) == 0 ? bytes + 4 : bytes;

	return memcmp(first, "\x48\x31\xff\xe8", 4) == 0 && first[8] == 0xf4;
}

bool arch_is_context_start(const struct code *code, uint64_t address)
{
	/* mov %rbx, %rsp; mov (%rsp), %rdi. With shadow stacks there is more between them. */
	static const uint8_t start[] = { 0x48, 0x89, 0xdc };
	uint8_t bytes[sizeof(start)];
	uint64_t callee;
	bool is_glibc = code->read(code, address, bytes, sizeof(bytes)) == sizeof(bytes) &&
			memcmp(bytes, start, sizeof(bytes)) == 0;

	return (is_glibc || ends_boost_context(code, address)) && !arch_follows_call(code, address, &callee);
}

bool arch_misstates_frame(const struct code *code __attribute__((unused)),
			  uint64_t end __attribute__((unused)))
{
	return false;
}

/* A stub runs straight through a call or more, and never returns. musl's runs into the next function. */
uint64_t arch_entry_stub_size(const struct code *code, uint64_t entry, bool is_program)
{
	struct instruction instruction;
	uint64_t past_call = entry;
	bool believed = is_program;

	for (uint64_t at = entry; at < entry + MAX_ENTRY_STUB_BYTES && x86_decode(code, at, &instruction);
	     at = instruction.next) {
		ZydisInstructionCategory category = instruction.is.meta.category;

		believed |= copies_stack_pointer(&instruction) && at - entry < MAX_STUB_PREAMBLE_BYTES;
		if (category == ZYDIS_CATEGORY_CALL && believed)
			past_call = instruction.next;
		else if (category == ZYDIS_CATEGORY_UNCOND_BR ||
			 instruction.is.mnemonic == ZYDIS_MNEMONIC_HLT)
			return past_call > entry ? instruction.next - entry : 0;
		else if (category == ZYDIS_CATEGORY_RET)
			return 0;
		else if (category == ZYDIS_CATEGORY_COND_BR)
			break;
	}
	return past_call - entry;
}
