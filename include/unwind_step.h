/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The step from one frame to its caller, for BPF and the host alike. First define struct stack_memory and
 *
 *	bool stack_read(struct stack_memory *stack, uint64_t address, uint64_t *word);
 *	bool stack_read_block(struct stack_memory *stack, uint64_t address, void *buffer, uint32_t size);
 */
#pragma once

#include "stop_reason.h"
#include "unwind_rule.h"

/* A step returns this, with the caller's registers; or else a stop reason, with the registers untouched. */
#define STEP_TAKEN (-1)

#define STEP_FUNCTION static inline __attribute__((always_inline))

STEP_FUNCTION bool register_read(const struct registers *registers, uint32_t reg, uint64_t *value)
{
	if (reg >= REGISTER_COUNT || !(registers->valid & REGISTER_BIT(reg)))
		return false;
	/* The verifier must see this bound on the very value that indexes. */
	__asm__ volatile("" : "+r"(reg));
	*value = registers->value[reg & (REGISTER_COUNT - 1)];
	return true;
}

/* Returns the bit of @reg if its value in the caller is known. */
STEP_FUNCTION uint32_t restore_register(const struct registers *registers, struct stack_memory *stack,
					uint32_t reg, uint8_t place, int16_t offset, uint64_t anchor,
					uint64_t *value)
{
	*value = registers->value[reg];
	if (place == SAVED_UNCHANGED)
		return registers->valid & REGISTER_BIT(reg);
	if (place == SAVED_NOWHERE ||
	    (place == SAVED_AT_FP && !register_read(registers, REGISTER_FP, &anchor)))
		return 0;
	return stack_read(stack, anchor + offset, value) ? REGISTER_BIT(reg) : 0;
}

STEP_FUNCTION void enter_caller(struct registers *registers, uint64_t ip, uint64_t sp, uint32_t valid)
{
	registers->ip = ip & RETURN_ADDRESS_MASK;
	registers->value[REGISTER_SP] = sp;
	registers->valid = valid;
	registers->interrupted = false;
}

/* Whether the rule's function saves the frame pointer and the return address side by side. */
STEP_FUNCTION bool saves_frame_record(const struct unwind_rule *rule)
{
	return rule->return_register == RETURN_IN_FRAME && rule->fp_place == SAVED_IN_FRAME &&
	       rule->fp_offset == -8;
}

/*
 * On arm64 a step by the frame pointer leaves only a lower bound of the stack pointer, from which compilers
 * describe most frames. The frame's own record is at a known place in it, and gives that pointer back.
 */
STEP_FUNCTION bool recover_stack_pointer(const struct unwind_rule *rule, const struct registers *registers,
					 uint64_t *sp)
{
	if (FRAME_RECORD_ENDS_FRAME || rule->kind != RULE_OFFSET || rule->cfa_register != REGISTER_SP ||
	    !saves_frame_record(rule) || !register_read(registers, REGISTER_FP, sp))
		return false;
	*sp += (int64_t)8 - rule->return_offset - rule->cfa_offset;
	return *sp >= registers->value[REGISTER_SP] && *sp % 16 == 0;
}

/*
 * A coroutine's first function has its frame at the top of a stack of whole pages, or under two words that
 * are kept there, and nothing called it. Its return address is 0. On arm64 it was entered by a return, so
 * that address is its own start, and its caller's frame pointer is 0.
 */
STEP_FUNCTION bool begins_coroutine(const struct registers *registers, uint64_t cfa, uint64_t ip, uint64_t fp)
{
	ip &= RETURN_ADDRESS_MASK;
	return -cfa % 4096 <= 16 && (!ip || (!FRAME_RECORD_ENDS_FRAME && !fp && registers->ip - ip < 4096));
}

STEP_FUNCTION int step_by_cfa(const struct unwind_rule *rule, struct registers *registers,
			      struct stack_memory *stack)
{
	uint64_t cfa, ip, fp, base;

	if (!register_read(registers, rule->cfa_register, &cfa) &&
	    !recover_stack_pointer(rule, registers, &cfa))
		return STOP_NO_RULE;
	cfa += rule->cfa_offset;
	if (rule->kind == RULE_INDIRECT) {
		if (!stack_read(stack, cfa, &cfa))
			return STOP_UNREADABLE;
		cfa += rule->cfa_addend;
	}
	/* A function that has made a call owns some stack. A bad rule could otherwise spin on one frame. */
	if (cfa == registers->value[REGISTER_SP] && !registers->interrupted)
		return STOP_NO_RULE;

	uint64_t anchor = cfa + rule->return_offset;
	uint32_t valid = REGISTER_BIT(REGISTER_SP);

	if (rule->flags & RULE_KEEPS_OTHERS)
		valid |= registers->valid & OTHER_REGISTERS;
	valid |= restore_register(registers, stack, REGISTER_BASE, rule->base_place, rule->base_offset,
				  anchor, &base);
	valid |=
		restore_register(registers, stack, REGISTER_FP, rule->fp_place, rule->fp_offset, anchor, &fp);
	if (rule->return_register != RETURN_IN_FRAME) {
		if (!register_read(registers, rule->return_register, &ip))
			return STOP_NO_RULE;
	} else if (!stack_read(stack, anchor, &ip)) {
		return STOP_UNREADABLE;
	}
	if (begins_coroutine(registers, cfa, ip, fp))
		return STOP_ROOT;
	registers->value[REGISTER_BASE] = base;
	registers->value[REGISTER_FP] = fp;
	enter_caller(registers, ip, cfa, valid);
	return STEP_TAKEN;
}

STEP_FUNCTION int step_by_frame_pointer(struct registers *registers, struct stack_memory *stack)
{
	uint64_t record, fp, ip;

	if (!register_read(registers, REGISTER_FP, &record) || record % 8 ||
	    record < registers->value[REGISTER_SP])
		return STOP_NO_RULE;
	if (!stack_read(stack, record, &fp) || !stack_read(stack, record + 8, &ip))
		return STOP_UNREADABLE;
	registers->value[REGISTER_FP] = fp;
	/* Where it is not valid, the stack pointer is still a lower bound. */
	enter_caller(registers, ip, record + 16,
		     REGISTER_BIT(REGISTER_FP) | (FRAME_RECORD_ENDS_FRAME ? REGISTER_BIT(REGISTER_SP) : 0));
	return STEP_TAKEN;
}

STEP_FUNCTION int step_over_signal(struct registers *registers, struct stack_memory *stack)
{
	uint64_t sp, context[REGISTER_COUNT + 1];

	if (!register_read(registers, REGISTER_SP, &sp))
		return STOP_NO_RULE;
	if (!stack_read_block(stack, sp + SIGNAL_CONTEXT_OFFSET, context, sizeof(context)))
		return STOP_UNREADABLE;
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		registers->value[reg] = context[SIGNAL_CONTEXT_SLOT(reg)];
	registers->ip = context[REGISTER_COUNT];
	registers->valid = ALL_REGISTERS;
	registers->interrupted = true;
	return STEP_TAKEN;
}

STEP_FUNCTION int unwind_step(const struct unwind_rule *rule, struct registers *registers,
			      struct stack_memory *stack)
{
	switch (rule->kind) {
	case RULE_OFFSET:
	case RULE_INDIRECT:
		return step_by_cfa(rule, registers, stack);
	case RULE_FRAME_POINTER:
		return step_by_frame_pointer(registers, stack);
	case RULE_SIGNAL:
		return step_over_signal(registers, stack);
	case RULE_ROOT:
		return STOP_ROOT;
	default:
		return STOP_NO_RULE;
	}
}
