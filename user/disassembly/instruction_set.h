/* Decodes machine code of any supported architecture, whatever the host's. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum control_flow {
	FLOW_ON,
	FLOW_CALL,
	FLOW_JUMP, /* conditional or not */
	FLOW_END,  /* a return, a trap, or bytes that are no instruction */
};

struct instruction_shape {
	uint8_t size; /* at least 1, also for bytes that are no instruction */
	enum control_flow flow;
	bool is_direct;   /* a call or jump that names its target */
	int64_t distance; /* to that target, from the instruction's first byte */
	/* An indirect call or jump through a slot at a fixed address, which @distance then leads to. */
	bool uses_slot;
};

struct spelling {
	char mnemonic[48];  /* with prefixes such as lock; "(bad)" for what is no instruction */
	char operands[200]; /* without a direct target, which would come last */
	char opcode[24];    /* in hex: the part of the encoding that chooses the operation */
	uint8_t operand_count;
};

/* @size is how many bytes are left, and at least 1. */
struct instruction_set {
	const char *name;
	struct instruction_shape (*measure)(const uint8_t *bytes, size_t size);
	/* If it is not NULL, it must succeed before spell() is called. */
	bool (*load)(GError **error);
	void (*spell)(const uint8_t *bytes, size_t size, uint64_t address, struct spelling *spelling);
};

#define BAD_MNEMONIC "(bad)"

extern const struct instruction_set instructions_x86_64, instructions_i386, instructions_arm64;

/* By ELF's e_machine. NULL for any other than these. */
static inline const struct instruction_set *instruction_set_for(uint32_t machine)
{
	if (machine == EM_AARCH64)
		return &instructions_arm64;
	return machine == EM_X86_64 ? &instructions_x86_64 : machine == EM_386 ? &instructions_i386 : NULL;
}
