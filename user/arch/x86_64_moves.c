/* Reads the prologues, epilogues and loops of code that a JIT compiler has made. */
#include <glib.h>

#include "arch/x86_64_decode.h"

/* A run that has not touched the stack by then is far enough from any epilogue. */
#define MAX_IDLE_INSTRUCTIONS 8
#define MAX_RUN_INSTRUCTIONS 64
#define MAX_LOOP_INSTRUCTIONS 512
#define KNOWN_STEPS 8192

/* False if it moves the stack pointer by an amount that it does not state. */
static bool apply(struct stack_moves *moves, const struct instruction *instruction)
{
	const ZydisDecodedOperand *target = &instruction->operands[0], *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->is.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		moves->shrinkage -= 8;
		moves->saves_frame_pointer |= is_register(target, ZYDIS_REGISTER_RBP);
	} else if (mnemonic == ZYDIS_MNEMONIC_POP) {
		moves->shrinkage += 8;
		moves->pops_frame_pointer = is_register(target, ZYDIS_REGISTER_RBP);
	} else if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(source, ZYDIS_REGISTER_RBP)) {
		moves->saves_frame_pointer |=
			target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RSP;
	} else if (instruction->is.operand_count && is_register(target, ZYDIS_REGISTER_RSP) &&
		   (target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
		if ((mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB) ||
		    source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		moves->shrinkage +=
			mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
	}
	return mnemonic != ZYDIS_MNEMONIC_LEAVE && mnemonic != ZYDIS_MNEMONIC_HLT;
}

struct stack_moves arch_look_ahead(const struct code *code, uint64_t ip, uint64_t end)
{
	struct stack_moves moves = { 0 };
	struct instruction instruction;
	uint64_t at = ip;

	for (size_t i = 0; i < MAX_RUN_INSTRUCTIONS; i++, at = instruction.next) {
		if (end ? at >= end : i >= MAX_IDLE_INSTRUCTIONS && !moves.shrinkage)
			break;
		if (!x86_decode(code, at, &instruction))
			break;

		ZydisInstructionCategory category = instruction.is.meta.category;
		bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;

		if (jumps || category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_CALL) {
			if (end)
				continue;
			moves.returns = category == ZYDIS_CATEGORY_RET;
			moves.jumps_to = jumps ? instruction.target : 0;
			break;
		}
		if (!apply(&moves, &instruction))
			break;
	}
	return moves;
}

static bool is_poll(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;

	return instruction->is.mnemonic == ZYDIS_MNEMONIC_TEST &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY && !operands[0].mem.disp.value &&
	       is_register(&operands[1], ZYDIS_REGISTER_EAX);
}

/* What a search needs of an instruction. */
struct step {
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	uint8_t length;
	int32_t distance; /* to the target, if it branches */
	bool branches;
	bool falls_through;
	bool polls;
};

/*
 * Each address of a loop searches all of that loop, and decoding is most of the cost. A step is used again
 * only for the same bytes, so it holds in any process and after any recompilation.
 */
static const struct step *step_at(const struct code *code, uint64_t address)
{
	static struct step known[KNOWN_STEPS];
	struct step *step = &known[address % KNOWN_STEPS];
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct instruction instruction;

	if (step->length && code->read(code, address, bytes, step->length) == step->length &&
	    !memcmp(bytes, step->bytes, step->length))
		return step;
	if (!x86_decode(code, address, &instruction))
		return NULL;

	ZydisInstructionCategory category = instruction.is.meta.category;
	bool leaves = category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET;

	*step = (struct step){
		.length = instruction.is.length,
		.distance = (int32_t)(instruction.target - instruction.next),
		.branches = !leaves && instruction.target,
		.falls_through = !leaves && category != ZYDIS_CATEGORY_UNCOND_BR,
		.polls = is_poll(&instruction),
	};
	memcpy(step->bytes, instruction.bytes, step->length);
	return step;
}

/*
 * Follows the paths from @start that make no call. Returns the last poll on one that reaches @goal, or the
 * nearest poll if @goal is 0.
 */
static uint64_t search(const struct code *code, uint64_t start, uint64_t goal)
{
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	struct way {
		uint64_t at, poll;
	} queue[2 * MAX_LOOP_INSTRUCTIONS + 1];

	queue[0] = (struct way){ start, start };
	for (size_t head = 0, tail = 1; head < tail && g_hash_table_size(visited) < MAX_LOOP_INSTRUCTIONS;
	     head++) {
		struct way way = queue[head];

		if (way.at == goal)
			return way.poll;

		const struct step *step =
			g_hash_table_add(visited, GSIZE_TO_POINTER(way.at)) ? step_at(code, way.at) : NULL;

		if (!step)
			continue;
		if (step->polls) {
			if (!goal)
				return way.at;
			way.poll = way.at;
		}
		if (step->falls_through)
			queue[tail++] = (struct way){ way.at + step->length, way.poll };
		if (step->branches)
			queue[tail++] = (struct way){ way.at + step->length + step->distance, way.poll };
	}
	return 0;
}

struct loop_polls arch_loop_polls(const struct code *code, uint64_t ip)
{
	uint64_t after = search(code, ip, 0), before = after ? search(code, after, ip) : 0;

	return (struct loop_polls){ before, before ? after : 0 };
}
