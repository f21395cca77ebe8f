/*
 * Maps HotSpot's interpreter.
 *
 * The JVM generates its interpreter at start-up, as one piece of machine code, a codelet, for each bytecode
 * and for each way to enter or leave a method. Which codelet holds an address says what state the frame is
 * in.
 */
#pragma once

#include "collect/runtime/hotspot/jvm.h"

enum codelet_kind {
	/* It runs in the frame of a method, whose saved bytecode pointer is up to date. */
	CODELET_OTHER,
	CODELET_BYTECODE,
	/* Where a method that the interpreter called returns to. */
	CODELET_RETURN,
	CODELET_METHOD_ENTRY,
	/* The entry of a method that the interpreter runs with no frame, such as Math.sqrt. */
	CODELET_INTRINSIC,
};

struct codelet {
	struct address_range extent;
	enum codelet_kind kind;
	uint32_t bytecode;
	/* In a method's entry: where it pushes the return address, and then the frame pointer. */
	uint64_t pushes;
};

/* The code from the `leave` that frees a frame to the jump to the caller. Registers have DWARF's numbers. */
struct epilogue {
	struct address_range extent;
	/* Where it pops the return address, and where it has loaded the caller's stack pointer. */
	uint64_t pops;
	uint64_t restored;
	uint32_t return_register;
	uint32_t sp_register;
};

/* These give NULL if there is none. They last as long as @jvm. */
const struct codelet *codelet_at(struct jvm *jvm, uint64_t address);
const struct epilogue *epilogue_at(const struct jvm *jvm, uint64_t address);
