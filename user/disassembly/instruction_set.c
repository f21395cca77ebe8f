#include "disassembly/instruction_set.h"

#include <elf.h>

const struct instruction_set *instruction_set_for(uint32_t machine)
{
	switch (machine) {
	case EM_X86_64:
		return &instructions_x86_64;
	case EM_386:
		return &instructions_i386;
	case EM_AARCH64:
		return &instructions_arm64;
	default:
		return NULL;
	}
}
