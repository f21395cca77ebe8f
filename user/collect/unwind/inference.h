/*
 * Steps over code that has no unwind information, where there is evidence of the caller. It never guesses.
 *
 * The evidence finds the innermost frame on the native stack, and that is not always the code's own. A
 * runtime such as GHC's makes one frame and jumps to the program, whose functions keep their callers on
 * another stack and reach each other by jumps. A step through such a borrowed frame would skip all of them,
 * so the stack ends there.
 */
#pragma once

#include "collect/unwind/process_code.h"
#include "collect/unwind/stack_memory.h"

#define CACHED_EVIDENCE_BITS 10

/* It starts as zeros. */
struct inference {
	/* What the instructions say of the frame at each address that was studied lately. */
	struct cached_evidence {
		struct code_key key;
		uint64_t read_at;
		struct frame_evidence evidence;
		bool has_jumps;
		enum indirect_jumps jumps;
	} cache[1 << CACHED_EVIDENCE_BITS];
};

struct inferred_rule {
	struct unwind_rule rule;
	/* It was found, and holds whenever any process is at this address of this file. */
	bool lasting;
};

/* Like unwind_step(), for a frame in @mapping. @used is the rule that took the step, or ended the stack. */
int inference_step(struct inference *inference, const struct process_code *code,
		   const struct mapping *mapping, struct registers *registers, struct stack_memory *stack,
		   struct inferred_rule *used);
