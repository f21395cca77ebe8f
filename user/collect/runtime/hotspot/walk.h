/*
 * Steps from one frame of the JVM's generated code to its caller, in a copy of the stack.
 *
 * That code has no unwind information, and a tick may land anywhere in it, such as in a half-built frame. So
 * each kind of code proposes a caller, which is accepted only if a call can return there and the stack has
 * the shape that such a caller needs. A proposal that the code does not dictate is a guess, and must hold for
 * one more frame.
 */
#pragma once

#include "collect/runtime/common/runtime.h"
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
	/* The registers of the frame. @fp is 0 if it is not known. */
	uint64_t ip, sp, fp;
	/* The frame is a stub's. Native code calls a method only through a stub. */
	bool may_return_to_native;
};

struct caller {
	uint64_t ip;
	/* As it was at the call, before an adapter or the interpreter made room for arguments. */
	uint64_t sp;
	uint64_t fp;
};

/* These return 0 for a word or a register that is not known. */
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

/* The site of a compiled frame at @sp that returns to @ip in @blob, or did before it was deoptimised. */
struct code_site *return_site(const struct jvm_walk *walk, struct blob *blob, uint64_t ip, uint64_t sp);

/* The stub through which native code calls Java is in every stack, and keeps its frame pointer. */
bool returns_to_call_stub(struct jvm *jvm, uint64_t ip);

/* Whether @site is in the stubs that bring a virtual thread's frames back from the heap. */
bool is_continuation_stub(const struct code_site *site);

/* Moves the registers to @caller, if a plausible frame is there. */
bool try_caller(struct jvm_walk *walk, struct caller caller);

/* Like try_caller(), for a guess: the caller's own caller must be plausible too. */
bool try_guess(struct jvm_walk *walk, struct caller caller);

/* Names the frame with @info, and takes a reference to it. */
void walk_name(struct jvm_walk *walk, struct frame_info *info);

/* Names the frame with a bare @name, or marks it as unnamed if that is NULL. */
void walk_name_as(struct jvm_walk *walk, const char *name, enum code_tier tier);

/* These name the frame, which is in @blob or @codelet, and step to its caller if they can. */
bool step_compiled(struct jvm_walk *walk, struct blob *blob);
bool step_interpreted(struct jvm_walk *walk, const struct codelet *codelet);
