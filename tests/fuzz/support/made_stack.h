/* A stack copy whose words are spelled in two bytes each, so that most of them point somewhere. */
#pragma once

#include "collect/unwind/unwinder.h"
#include "fuzz/support/made_process.h"

/* The top two bits say what the others are an offset from. The image's code is its first section. */
enum made_word {
	WORD_IN_STACK = 0x0000,
	WORD_IN_TEXT = 0x4000,
	WORD_IN_GENERATED = 0x8000,
	WORD_IN_HEAP = 0xc000,
};

uint64_t made_word_take(struct cursor *input);

/* @input is the registers, and then the stack. The sample is to be freed, and has no IP yet. */
struct sample *made_stack_take(struct cursor input);

/* The stack pointer is at the first of @words, and every other register is @registers. */
void made_stack_put(GByteArray *seed, uint16_t registers, const uint16_t *words, size_t count);

/* Unwinds it from each of the IPs in @leaves. Returns how many frames the deepest stack has. */
size_t made_stack_unwind(struct made_process *made, struct sample *sample, struct cursor leaves,
			 bool reads_runtimes);
