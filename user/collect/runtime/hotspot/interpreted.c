/* Steps over interpreted frames, which hold their method and their position in its bytecode. */
#include "collect/runtime/hotspot/methods.h"
#include "collect/runtime/hotspot/walk.h"

/* Offsets into `push rax; push rbp; mov rbp, rsp`. */
#define PUSHED_LINK 2
#define LINKED 5

static bool holds(const struct method *method, uint64_t pointer)
{
	return pointer - method->code_address < method->code_size;
}

static void name_method(struct jvm_walk *walk, struct method *method, uint64_t pointer, uint32_t running)
{
	if (!method)
		walk_name_as(walk, NULL, TIER_INTERPRETED);
	else if (holds(method, pointer))
		walk_name(walk,
			  method_frame_info(walk->jvm, method, pointer - method->code_address, running));
	else
		walk_name(walk, method_frame_info(walk->jvm, method, 0, NO_BYTECODE));
}

/* Until a method has its frame, rbx holds it. */
static void name_entering(struct jvm_walk *walk)
{
	struct method *method = interpreted_method_at(walk->jvm, walk_register(walk, RBX));

	if (method)
		name_method(walk, method, 0, NO_BYTECODE);
	else
		walk_name_as(walk, INTERPRETER_NAME, TIER_INTERPRETED);
}

/* r13 has the caller's stack pointer. The return address waits in rax while the locals are pushed. */
static bool step_unlinked(struct jvm_walk *walk, const struct codelet *codelet)
{
	uint64_t top = walk->sp + (walk->ip == codelet->pushes + PUSHED_LINK ? WORD : 0);
	struct caller caller = { walk_word(walk, top), walk_register(walk, R13), walk->fp };

	name_entering(walk);
	if (try_guess(walk, caller))
		return true;
	caller.ip = walk_register(walk, RAX);
	return try_guess(walk, caller);
}

/* The frame is pushed a word at a time, and r13 is saved first. */
static bool step_half_built(struct jvm_walk *walk)
{
	struct caller caller = caller_above(walk, walk->fp + 2 * WORD);

	caller.sp =
		walk->sp == walk->fp ? walk_register(walk, R13) : walk_slot(walk, walk->fp, SLOT_CALLER_SP);
	name_entering(walk);
	return try_caller(walk, caller);
}

/* Names the frame at @fp, and returns whether it belongs to a method. */
static bool name_frame(struct jvm_walk *walk, const struct codelet *codelet, uint64_t fp)
{
	struct method *method = interpreted_method_at(walk->jvm, walk_slot(walk, fp, SLOT_METHOD));
	uint64_t pointer = walk_slot(walk, fp, SLOT_BYTECODE_POINTER);
	uint32_t running = codelet->kind == CODELET_METHOD_ENTRY ? NO_BYTECODE : BYTECODE_AT_INDEX;

	/* The frame's bytecode pointer is updated only for a call, during which r13 has other uses. */
	if (method && codelet->kind == CODELET_BYTECODE) {
		running = codelet->bytecode;
		if (walk->registers->interrupted && holds(method, walk_register(walk, R13)))
			pointer = walk_register(walk, R13);
	}
	if (method && method->code_size && !holds(method, pointer))
		method = NULL;
	name_method(walk, method, pointer, running);
	return method;
}

static bool step_epilogue(struct jvm_walk *walk, const struct codelet *codelet,
			  const struct epilogue *epilogue)
{
	bool has_popped = walk->ip > epilogue->pops;

	if (!walk->registers->interrupted) {
		/*
		 * It is asking for the caller's exception handler, and has pushed the exception and the
		 * return address.
		 */
		walk_name_as(walk, INTERPRETER_NAME, TIER_INTERPRETED);
		return try_guess(walk, (struct caller){ walk_word(walk, walk->sp), walk->sp + 2 * WORD,
							walk->fp }) ||
		       try_guess(walk, (struct caller){ walk_word(walk, walk->sp + WORD), walk->sp + 3 * WORD,
							walk->fp });
	}

	struct caller caller = {
		has_popped ? walk_register(walk, epilogue->return_register) : walk_word(walk, walk->sp),
		walk_register(walk, epilogue->sp_register),
		walk->fp,
	};

	/* What is left of the frame lies in the red zone until the stack pointer is restored. */
	if (walk->ip >= epilogue->restored || !name_frame(walk, codelet, walk->sp - (1 + has_popped) * WORD))
		walk_name_as(walk, INTERPRETER_NAME, TIER_INTERPRETED);
	return try_guess(walk, caller);
}

/* An intrinsic has no frame, but may have made room on the stack to call a stub. */
static bool step_intrinsic(struct jvm_walk *walk, const struct codelet *codelet)
{
	if (walk->registers->interrupted && step_unlinked(walk, codelet))
		return true;
	walk_name_as(walk, INTERPRETER_NAME, TIER_INTERPRETED);
	for (uint64_t sp = walk->sp + WORD; sp <= walk->sp + 4 * WORD; sp += WORD) {
		struct caller caller = frameless_caller(walk, sp);
		const struct codelet *returns_to = codelet_at(walk->jvm, caller.ip);

		if (returns_to && returns_to->kind == CODELET_RETURN)
			return try_caller(walk, caller);
	}
	return false;
}

bool step_interpreted(struct jvm_walk *walk, const struct codelet *codelet)
{
	const struct epilogue *epilogue = epilogue_at(walk->jvm, walk->ip);
	bool is_entering = codelet->kind == CODELET_METHOD_ENTRY && walk->registers->interrupted;

	if (epilogue)
		return step_epilogue(walk, codelet, epilogue);
	if (codelet->kind == CODELET_INTRINSIC)
		return step_intrinsic(walk, codelet);
	if (is_entering && walk->ip < codelet->pushes + LINKED)
		return step_unlinked(walk, codelet);
	if (is_entering && walk->fp - walk->sp < -SLOT_LOWEST * WORD)
		return step_half_built(walk);
	if (walk->fp < walk->sp) {
		walk_name_as(walk, INTERPRETER_NAME, TIER_INTERPRETED);
		return false;
	}

	struct caller caller = caller_above(walk, walk->fp + 2 * WORD);

	caller.sp = walk_slot(walk, walk->fp, SLOT_CALLER_SP);
	/* A frame whose method can no longer be read is still linked to its caller. */
	return (name_frame(walk, codelet, walk->fp) || walk->jvm->memory.refusal ||
		epoch_has_ended(walk->jvm, CLASS_EPOCH) || jvm_has_doubted_tick(walk->jvm)) &&
	       try_caller(walk, caller);
}
