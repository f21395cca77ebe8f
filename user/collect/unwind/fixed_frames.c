#include "collect/unwind/fixed_frames.h"

static bool is_caller(const struct process_code *code, uint64_t address)
{
	struct process *process = code->process;
	const struct mapping *mapping = address_space_find(&process->space, address - 1);
	uint64_t *callers = process->fixed_frame_callers;
	size_t count = 0;
	uint64_t callee;

	if (!mapping || mapping->kind != MAPPING_FILE)
		return false;
	for (; count < MAX_FIXED_FRAME_CALLERS && callers[count]; count++)
		if (callers[count] == address)
			return true;
	if (!arch_follows_call(&code->code, address, &callee))
		return false;
	if (count < MAX_FIXED_FRAME_CALLERS) {
		callers[count] = address;
		process->space.stale_in_kernel = true;
	}
	return true;
}

static int try_sizes(const struct process_code *code, const struct fixed_frame *frame,
		     struct registers *registers, struct stack_memory *stack)
{
	int least = fixed_frame_least(frame, registers);
	uint64_t base, address;
	struct unwind_rule rule;

	if (!register_read(registers, frame->rule.cfa_register, &base))
		return STEP_DECLINED;
	for (int size = least; size <= frame->words_over && size < least + MAX_FIXED_FRAME_SIZES; size++) {
		if (!stack_read(stack, fixed_frame_return_slot(frame, size, base), &address))
			return STOP_UNREADABLE;
		if (is_caller(code, address & RETURN_ADDRESS_MASK)) {
			fixed_frame_resize(frame, size, &rule);
			return unwind_step(&rule, registers, stack);
		}
	}
	return STEP_DECLINED;
}

int fixed_frame_step(const struct process_code *code, const struct fixed_frame *frame,
		     struct registers *registers, struct stack_memory *stack)
{
	int status = try_sizes(code, frame, registers, stack);
	struct fixed_frame spilled = *frame;

	if (status != STEP_DECLINED || !frame->words_spilled)
		return status;
	spilled.rule.cfa_offset += 8 * frame->words_spilled;
	return try_sizes(code, &spilled, registers, stack);
}
