#include "collect/unwind/inference.h"

#include "collect/unwind/file_rules.h"
#include "collect/unwind/runtime_hooks.h"

/* One frame, and what is known around it. */
struct step_attempt {
	const struct process_code *code;
	struct registers *registers;
	struct stack_memory *stack;
	struct inferred_rule *used;
	int status;
};

static const struct unwind_rule frame_pointer_rule = { .kind = RULE_FRAME_POINTER };

static struct cached_evidence *read_frame(struct inference *inference, const struct process_code *code,
					  const struct mapping *mapping, const struct registers *registers)
{
	struct code_key key = process_code_key(code, mapping, frame_address(registers));
	struct cached_evidence *slot = &inference->cache[code_key_slot(key, CACHED_EVIDENCE_BITS)];

	if (!code_key_equal(slot->key, key) ||
	    (!mapping->file && code->time > slot->read_at + GENERATED_CODE_FRESH_NS))
		*slot = (struct cached_evidence){ .key = key,
						  .read_at = code->time,
						  .evidence = arch_read_frame(&code->code, registers->ip,
									      registers->interrupted) };
	return slot;
}

/* @callee becomes the function that was called, where the call says. */
static bool is_return_address(const struct process_code *code, uint64_t address, uint64_t *callee)
{
	*callee = 0;
	return address_space_find(&code->process->space, address - 1) &&
	       (arch_follows_call(&code->code, address, callee) ||
		arch_is_signal_return(&code->code, address));
}

static bool look_at_caller(struct step_attempt *attempt, const struct unwind_rule *rule,
			   struct registers *caller)
{
	*caller = *attempt->registers;

	int status = unwind_step(rule, caller, attempt->stack);

	if (status == STOP_UNREADABLE && rule->kind != RULE_FRAME_POINTER)
		attempt->status = status;
	return status == STEP_TAKEN;
}

static bool accept(struct step_attempt *attempt, const struct unwind_rule *rule,
		   const struct registers *caller)
{
	*attempt->registers = *caller;
	attempt->used->rule = *rule;
	attempt->status = STEP_TAKEN;
	return true;
}

static bool try_rule(struct step_attempt *attempt, const struct unwind_rule *rule)
{
	struct registers caller;
	uint64_t callee;

	return look_at_caller(attempt, rule, &caller) &&
	       (rule->kind == RULE_SIGNAL || is_return_address(attempt->code, caller.ip, &callee)) &&
	       accept(attempt, rule, &caller);
}

static bool try_kept_frame_pointer(struct step_attempt *attempt)
{
	struct registers caller;

	return look_at_caller(attempt, &frame_pointer_rule, &caller) &&
	       address_space_find(&attempt->code->process->space, frame_address(&caller)) &&
	       accept(attempt, &frame_pointer_rule, &caller);
}

/* If no return address lies below the frame record, then that record is this frame's own. */
static bool nothing_returns_below_record(const struct step_attempt *attempt)
{
	const struct registers *registers = attempt->registers;
	uint64_t word, callee;

	/* Where a call leaves its return address in a register, a leaf may have none on the stack. */
	if (!FRAME_RECORD_ENDS_FRAME && registers->interrupted)
		return false;
	for (uint64_t at = registers->value[REGISTER_SP]; at < registers->value[REGISTER_FP];
	     at += sizeof(word))
		if (!stack_read(attempt->stack, at, &word) || is_return_address(attempt->code, word, &callee))
			return false;
	return true;
}

/* In code that does not keep it, the frame pointer is often that of an ancestor, and would skip callers. */
static bool try_doubtful_frame_pointer(struct step_attempt *attempt)
{
	struct registers caller;
	uint64_t callee;

	return look_at_caller(attempt, &frame_pointer_rule, &caller) &&
	       is_return_address(attempt->code, caller.ip, &callee) &&
	       (nothing_returns_below_record(attempt) ||
		(callee && arch_reaches_with_frame(&attempt->code->code, callee, attempt->registers->ip))) &&
	       accept(attempt, &frame_pointer_rule, &caller);
}

static bool is_inside(const struct mapping *mapping, uint64_t address)
{
	return address >= mapping->start && address < mapping->end;
}

/* Whether the function at @address, which may be anywhere or 0, holds the code of @mapping at @other. */
static enum function_relation compare_functions(const struct mapping *mapping, uint64_t address,
						uint64_t other)
{
	if (!mapping_has_rules(mapping) || !mapping->file->rules || !is_inside(mapping, address))
		return FUNCTION_UNKNOWN;
	return file_rules_compare_functions(mapping->file->rules, mapping_file_offset(mapping, address),
					    mapping_file_offset(mapping, other));
}

/* A function that lends its frame to other code has no way of its own to a return. */
static bool may_lend_frame(struct inference *inference, const struct process_code *code,
			   const struct mapping *mapping, uint64_t function)
{
	const struct registers entry = { .ip = function, .interrupted = true };

	return is_inside(mapping, function) &&
	       read_frame(inference, code, mapping, &entry)->evidence.proven.kind == RULE_NONE;
}

/*
 * Whether the step that @attempt took from @frame went through a borrowed frame. Indirect jumps raise the
 * doubt, and symbols settle it: a frame belongs to the function that was called to make it, and that frees
 * it. Without symbols, a jump to a continuation is reason enough to stop, and a jump that may be a switch is
 * not.
 */
static bool is_borrowed(struct inference *inference, const struct step_attempt *attempt,
			const struct mapping *mapping, const struct registers *frame,
			struct cached_evidence *slot)
{
	const struct unwind_rule *rule = &attempt->used->rule;
	bool by_frame_pointer = rule->kind == RULE_FRAME_POINTER;
	uint64_t freed_at =
		!by_frame_pointer && slot->evidence.frees_frame ? frame->ip + slot->evidence.freed_at : 0;
	uint64_t here = frame_address(frame), called;

	if (!slot->has_jumps)
		slot->jumps =
			arch_find_indirect_jumps(&attempt->code->code, frame->ip, frame->interrupted, rule);
	slot->has_jumps = true;
	if (slot->jumps == JUMPS_TO_CALLER)
		return true;
	is_return_address(attempt->code, attempt->registers->ip, &called);
	if (slot->jumps == JUMPS_TO_CONTINUATION) {
		enum function_relation freed_by = compare_functions(mapping, freed_at, here);
		enum function_relation made_by = compare_functions(mapping, called, here);

		return freed_by == FUNCTION_OTHER || made_by == FUNCTION_OTHER ||
		       (freed_by == FUNCTION_UNKNOWN && made_by == FUNCTION_UNKNOWN);
	}
	if (slot->jumps == JUMPS_NONE &&
	    !(freed_at && may_lend_frame(inference, attempt->code, mapping, called)))
		return false;
	/*
	 * The function that was called may have made a tail call, so the one that frees the frame says more.
	 * Code that is in no function of its own may be a part of that one.
	 */
	return compare_functions(mapping, by_frame_pointer ? called : freed_at, here) == FUNCTION_OTHER &&
	       compare_functions(mapping, here, here) == FUNCTION_SAME;
}

/* A frame in a file is no reason to look for a generator: doing that in every process would be slow. */
static enum generated_frames frames_in(const struct process_code *code, const struct mapping *mapping)
{
	const struct code_generator *known = &code->process->generator;
	struct fixed_frame fixed;

	if (code->runtimes->fixed_frame(code, mapping, &fixed) && fixed.rule.kind == RULE_FRAME_POINTER)
		return FRAMES_KEEP_POINTER;
	if (!mapping->file)
		return process_code_generator(code)->frames;
	return mapping->file->id == known->builtins_file ? known->frames : FRAMES_UNKNOWN;
}

/* An interpreter's handlers may leave by a path that loses the frame pointer, which their callers need. */
static void require_frame_pointer(struct unwind_rule *rule)
{
	if (rule->fp_place == SAVED_NOWHERE)
		rule->kind = RULE_NONE;
}

int inference_step(struct inference *inference, const struct process_code *code,
		   const struct mapping *mapping, struct registers *registers, struct stack_memory *stack,
		   struct inferred_rule *used)
{
	struct step_attempt attempt = { code, registers, stack, used, STOP_NO_RULE };
	enum generated_frames frames = frames_in(code, mapping);
	const struct registers frame = *registers;
	struct cached_evidence *slot = NULL;
	struct frame_evidence evidence = { 0 };

	if (frames == FRAMES_OPAQUE)
		return STOP_NO_RULE;
	if (mapping->file && !registers->interrupted && arch_is_context_start(&code->code, registers->ip)) {
		*used = (struct inferred_rule){ { .kind = RULE_ROOT, .flags = RULE_PLANTED }, true };
		return STOP_ROOT;
	}
	if (frames == FRAMES_UNKNOWN || mapping->file || registers->interrupted) {
		if (arch_is_signal_return(&code->code, registers->ip))
			evidence.proven.kind = RULE_SIGNAL;
		else
			slot = read_frame(inference, code, mapping, registers);
	}
	if (slot)
		evidence = slot->evidence;

	if (frames == FRAMES_KEEP_POINTER) {
		require_frame_pointer(&evidence.proven);
		require_frame_pointer(&evidence.possible);
	}
	if (!try_rule(&attempt, &evidence.proven)) {
		/* A system call that has returned 0, to a stack with no caller on it, has begun a thread. */
		if (evidence.at_system_call && evidence.proven.kind != RULE_NONE && !registers->value[0])
			return STOP_ROOT;
		if (frames == FRAMES_UNKNOWN)
			try_doubtful_frame_pointer(&attempt);
		else if (!try_rule(&attempt, &evidence.possible) && !try_kept_frame_pointer(&attempt) &&
			 stack->ran_out)
			return STOP_UNREADABLE;
	}
	used->lasting = attempt.status == STEP_TAKEN && mapping->file && !evidence.at_system_call;
	if (attempt.status == STEP_TAKEN && frames == FRAMES_UNKNOWN && slot &&
	    is_borrowed(inference, &attempt, mapping, &frame, slot)) {
		*registers = frame;
		/* A generator's builtins jump like that too, and may run before it is known. */
		if (mapping->file && process_code_generator(code)->builtins_file == mapping->file->id)
			return inference_step(inference, code, mapping, registers, stack, used);
		used->rule = dead_end_rule;
		return STOP_NO_RULE;
	}
	return attempt.status;
}
