/* Recognises fixed sequences of arm64 code. */
#include <elf.h>

#include "arch/arm64_decode.h"

#define MAX_STUB_INSTRUCTIONS 64

const char arch_name[] = "arm64";
const uint16_t arch_elf_machine = EM_AARCH64;
/* x19 to x29 */
const uint32_t arch_callee_saved = 0x3ff80000;
/* x0 to x3 */
const uint32_t arch_exception_registers = 0xf;

const struct unwind_rule arch_frame_record_rule = { .kind = RULE_FRAME_POINTER };

/* Go saves the link register at the bottom of its frame, and the frame pointer just below that. */
struct unwind_rule arch_go_rule(uint32_t frame_size)
{
	return (struct unwind_rule){
		.kind = RULE_OFFSET,
		.cfa_register = REGISTER_SP,
		.cfa_offset = (int32_t)frame_size,
		.return_register = frame_size ? RETURN_IN_FRAME : LINK_REGISTER,
		.return_offset = -(int32_t)frame_size,
		.fp_place = frame_size ? SAVED_IN_FRAME : SAVED_UNCHANGED,
		.fp_offset = -8,
		.base_place = SAVED_NOWHERE,
	};
}

bool arch_is_signal_return(const struct code *code, uint64_t address)
{
	if (fetch(code, address) == SVC)
		address -= 4;
	/* mov x8, #__NR_rt_sigreturn */
	return fetch(code, address) == 0xd2801168 && fetch(code, address + 4) == SVC;
}

bool arch_follows_call(const struct code *code, uint64_t address, uint64_t *target)
{
	uint32_t word = fetch(code, address - 4);

	*target = is_direct_call(word) ? address - 4 + 4 * signed_field(word, 0, 26) : 0;
	return is_direct_call(word) || is_indirect_call(word);
}

uint64_t arch_read_branch(const struct code *code, uint64_t *address)
{
	uint64_t at = *address;
	uint32_t word = fetch(code, at);

	*address += 4;
	/* bl and b */
	if (field(word, 26, 5) == 0x05)
		return at + 4 * signed_field(word, 0, 26);
	/* b.cond, cbz and cbnz; and then tbz and tbnz */
	if (word >> 24 == 0x54 || field(word, 25, 6) == 0x1a)
		return at + 4 * signed_field(word, 5, 19);
	return field(word, 25, 6) == 0x1b ? at + 4 * signed_field(word, 5, 14) : 0;
}

bool arch_is_context_start(const struct code *code, uint64_t address)
{
	uint64_t first = address + (is_hint(fetch(code, address)) ? 4 : 0), callee;
	uint32_t word = fetch(code, first), next = fetch(code, first + 4);
	/* mov x0, x19; cbnz x0 */
	bool is_glibc = word == 0xaa1303e0 && (next & 0xff00001f) == 0xb5000000;
	/* After a ret: mov x0, #0; bl _exit */
	bool is_boost = word == 0xd2800000 && is_direct_call(next) && is_return(fetch(code, address - 4));

	return (is_glibc || is_boost) && !arch_follows_call(code, address, &callee);
}

/* glibc's CFI for lazy binding leaves out the two words that the PLT has pushed. */
bool arch_misstates_frame(const struct code *code, uint64_t end)
{
	return ends_lazy_binding(code, end - 4);
}

uint64_t arch_entry_stub_size(const struct code *code, uint64_t entry, bool is_program)
{
	uint64_t size = 0;
	bool believed = is_program;

	for (uint64_t end = 4; end <= 4 * MAX_STUB_INSTRUCTIONS; end += 4) {
		uint32_t word = fetch(code, entry + end - 4);

		if (!word || is_return(word))
			break;
		/* mov x0, sp */
		believed |= word == 0x910003e0 && end <= 16;
		if (is_direct_call(word) && believed)
			size = end;
		else if (is_indirect_jump(word))
			return size ? end : 0;
	}
	return size;
}

/* No runtime that asks for these two is read on arm64. */
struct stack_moves arch_look_ahead(const struct code *code __attribute__((unused)),
				   uint64_t ip __attribute__((unused)), uint64_t end __attribute__((unused)))
{
	return (struct stack_moves){ 0 };
}

struct loop_polls arch_loop_polls(const struct code *code __attribute__((unused)),
				  uint64_t ip __attribute__((unused)))
{
	return (struct loop_polls){ 0 };
}
