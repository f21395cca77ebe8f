/* One step over a frame of the JVM's code. A caller is taken only if the code and the stack bear it out. */
#pragma once

#include "collect/runtime/common/reader.h"
#include "collect/runtime/hotspot/codelets.h"
#include "collect/runtime/hotspot/sites.h"

/* DWARF's numbers of the registers that the interpreter gives a job. */
#define RAX 0
#define RDX 1
#define RBX 3
#define R13 13

/* The words of an interpreted frame, counted from its frame pointer. */
enum interpreted_slot {
	SLOT_RETURN = 1,
	SLOT_LINK = 0,
	SLOT_CALLER_SP = -1,
	SLOT_LAST_SP = -2,
	SLOT_METHOD = -3,
	SLOT_BYTECODE_POINTER = -8,
	SLOT_LOWEST = -9,
};

#define WORD 8

/* The name of an interpreted frame while it belongs to no method. */
#define INTERPRETER_NAME "Interpreter"

struct jvm_walk {
	struct jvm *jvm;
	struct user_stack *frames;
	struct registers *registers;
	struct stack_memory *stack;
	/* The frame's own. @fp is 0 if it is not known. */
	uint64_t ip, sp, fp;
	/* It is a stub. Native code never calls a method but through one. */
	bool may_return_to_native;
};

struct caller {
	uint64_t ip;
	/* As it was at the call, before an adapter or the interpreter made room for arguments. */
	uint64_t sp;
	uint64_t fp;
};

/* These give 0 for what is not known. */
uint64_t walk_word(const struct jvm_walk *walk, uint64_t address);
uint64_t walk_register(const struct jvm_walk *walk, uint32_t reg);

static inline uint64_t walk_slot(const struct jvm_walk *walk, uint64_t fp, enum interpreted_slot slot)
{
	return walk_word(walk, fp + (int64_t)slot * WORD);
}

/* The caller of a frame that ends at @sp with the saved frame pointer and the return address. */
struct caller caller_above(const struct jvm_walk *walk, uint64_t sp);

/* The caller of code that has left the frame pointer alone, and whose return address is just below @sp. */
struct caller frameless_caller(const struct jvm_walk *walk, uint64_t sp);

/* The site that a compiled frame at @sp is at, if it returns to @ip in @blob. Deoptimising changes @ip. */
struct code_site *return_site(const struct jvm_walk *walk, struct blob *blob, uint64_t ip, uint64_t sp);

/* The stub through which native code calls Java is in every stack, and keeps its frame pointer. */
bool returns_to_call_stub(struct jvm *jvm, uint64_t ip);

/* Whether @site is in the stubs that bring a virtual thread's frames back from the heap. */
bool is_continuation_stub(const struct code_site *site);

/* Moves the registers to @caller, if a frame can be there. */
bool try_caller(struct jvm_walk *walk, struct caller caller);

/* Likewise for a caller that the code does not call for. Its own caller must hold up too. */
bool try_guess(struct jvm_walk *walk, struct caller caller);

/* Gives the frame a reference to @place. */
void walk_name(struct jvm_walk *walk, struct frame_info *info);

/* Names the frame as no more than @name, or with NULL leaves it unnamed. */
void walk_name_as(struct jvm_walk *walk, const char *name, enum code_tier tier);

/* These name the frame, which is in @blob or @codelet, and step to its caller if they can. */
bool step_compiled(struct jvm_walk *walk, struct blob *blob);
bool step_interpreted(struct jvm_walk *walk, const struct codelet *codelet);
