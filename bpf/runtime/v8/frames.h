/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How V8 lays out a frame, and the instructions that build and free one.
 *
 * The frame pointer points to the frame's record. Just below it is the function's context, and below that its
 * closure. A frame that is no function's has a marker in the place of the context: a small even number.
 */
#pragma once

#include "unwind_rule.h"

/* Words from the record. */
enum v8_slot {
	SLOT_LOWEST = -8,
	/* In an interpreted frame. */
	SLOT_BYTECODE_OFFSET = -5,
	SLOT_BYTECODE = -4,
	SLOT_CLOSURE = -2,
	/* An exit frame, from which V8 calls C++, saves its stack pointer here. */
	SLOT_EXIT_SP = -2,
	SLOT_MARKER = -1,
	SLOT_CALLER_FP = 0,
	SLOT_RETURN = 1,
	/* In the exit frame of a builtin. */
	SLOT_BUILTIN_CLOSURE = 3,
	SLOT_END = 4,
};

/* An entry frame is where C++ calls JavaScript, as a function or as a constructor. */
#define ENTRY_MARKER 2
#define CONSTRUCT_ENTRY_MARKER 4
#define MAX_MARKER 128

/*
 * A sequence of instructions, as little-endian bytes. The frame is incomplete from @before bytes ahead of it,
 * or for @after bytes from its start.
 */
struct v8_sequence {
	uint64_t bytes, mask;
	int64_t before, after;
};

#if REGISTER_COUNT == 16

/* An entry frame saves the exit frame that is next outwards, or 0. */
#define SLOT_OUTER_EXIT (-8)
#define CLOSURE_REGISTER 5
#define BYTECODE_REGISTER 12
#define BYTECODE_OFFSET_REGISTER 9
#define INSTRUCTION_ALIGNMENT 1
/* Whether a prologue makes room for the closure before it stores it. */
#define LOWERS_SP_FIRST false
/* push %rbp; mov %rsp,%rbp; push %rsi; push %rdi. Checks for deoptimisation may come first. */
#define PROLOGUE ((struct v8_sequence){ 0x5756e5894855, 0xffffffffffff, 40, 5 })
/* mov $SIZE,%ebx; movabs $BYTECODE,%r12. A call to the builtin that makes the frame follows. */
#define BASELINE_PROLOGUE ((struct v8_sequence){ 0xbc4900000000bb, 0xffffff000000ff, 0, 25 })
/* mov %rbp,%rsp; pop %rbp. The arguments are dropped next. */
#define EPILOGUE ((struct v8_sequence){ 0x5de58b48, 0xffffffff, -3, 16 })

/* Where the record will be, @into bytes after the start of PROLOGUE; and where it was, after EPILOGUE. */
static inline uint64_t record_in_prologue(const struct registers *registers, int64_t into)
{
	return into <= 0   ? registers->value[REGISTER_SP] - 8
	       : into == 1 ? registers->value[REGISTER_SP]
			   : registers->value[REGISTER_FP];
}

static inline uint64_t record_in_epilogue(const struct registers *registers, int64_t into)
{
	return registers->value[REGISTER_SP] - (into > 3 ? 8 : 0);
}

#else

#define SLOT_OUTER_EXIT (-3)
#define CLOSURE_REGISTER 1
#define BYTECODE_REGISTER 20
#define BYTECODE_OFFSET_REGISTER 19
#define LINK_REGISTER 30
#define INSTRUCTION_ALIGNMENT 4
/* mov x29, sp; stp xzr, x0, [sp, #-32]!. The record is pushed before these, and the closure is stored after.
 */
#define PROLOGUE ((struct v8_sequence){ 0xa9be03ff910003fd, UINT64_MAX, 40, 8 })
#define LOWERS_SP_FIRST true
/* Baseline code has no sequence that only a function starts with. */
#define BASELINE_PROLOGUE PROLOGUE
/* mov sp, x29; ldp x29, x30, [sp], #16 */
#define EPILOGUE ((struct v8_sequence){ 0xa8c17bfd910003bf, UINT64_MAX, -4, 24 })

static inline uint64_t record_in_prologue(const struct registers *registers, int64_t into)
{
	return into > 0 ? registers->value[REGISTER_FP] : registers->value[REGISTER_SP] - (into < 0 ? 16 : 0);
}

static inline uint64_t record_in_epilogue(const struct registers *registers, int64_t into)
{
	return registers->value[REGISTER_SP] - (into > 4 ? 16 : 0);
}

#endif
