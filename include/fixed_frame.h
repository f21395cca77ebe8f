/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One unwind rule for all of a runtime's generated code.
 *
 * Some JIT compilers give their code no unwind information and no frame pointer, but run all of it on one
 * kind of native frame: one that an entry stub makes, or the interpreter's own. The rule for that frame is
 * wrong for a few instructions, while the frame is being made or freed or registers are pushed round a call.
 * So each step is checked. The frame's possible sizes are tried from the smallest up, and the first one that
 * leads to a return address is taken. User space decides what a return address is, by reading the code before
 * it, and uploads those that it has met.
 */
#pragma once

#include "unwind_rule.h"

#define MAX_FIXED_FRAME_SIZES 16
#define MAX_FIXED_FRAME_CALLERS 31

struct fixed_frame {
	/* RULE_OFFSET, with RETURN_IN_FRAME. Or RULE_FRAME_POINTER, which needs none of the rest. */
	struct unwind_rule rule;
	/* How many words smaller an interrupted frame may be, and how many larger any frame may be. */
	uint16_t words_short, words_over;
	/* If not 0, a rare stub that saves every register adds so many words. Only user space tries that. */
	uint16_t words_spilled;
};

/* It follows the mappings in a process's block, if any of them has METHOD_FIXED_FRAME. */
struct checked_frame {
	struct fixed_frame frame;
	/* The return addresses that are known, and then zeros. */
	uint64_t callers[MAX_FIXED_FRAME_CALLERS];
};

/* The smallest size to try. A size is a number of words more than the rule says. */
static inline int fixed_frame_least(const struct fixed_frame *frame, const struct registers *registers)
{
	return registers->interrupted ? -frame->words_short : 0;
}

/* The rule for a frame of @size. A register that is saved outside a short frame has its caller's value. */
static inline __attribute__((always_inline)) void fixed_frame_resize(const struct fixed_frame *frame,
								     int size, struct unwind_rule *rule)
{
	*rule = frame->rule;
	rule->cfa_offset += 8 * size;
	if (size >= 0 || rule->cfa_register != REGISTER_SP)
		return;

	int32_t anchor = rule->cfa_offset + rule->return_offset;

	if (rule->fp_place == SAVED_IN_FRAME && anchor + rule->fp_offset < 0)
		rule->fp_place = SAVED_UNCHANGED;
	if (rule->base_place == SAVED_IN_FRAME && anchor + rule->base_offset < 0)
		rule->base_place = SAVED_UNCHANGED;
}

/* Where the return address is in a frame of @size, if the rule's CFA register holds @base. */
static inline uint64_t fixed_frame_return_slot(const struct fixed_frame *frame, int size, uint64_t base)
{
	return base + frame->rule.cfa_offset + frame->rule.return_offset + (int64_t)8 * size;
}
