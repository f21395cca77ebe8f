/*
 * Finds the frame of code that has no unwind information, by following its instructions to a return and
 * keeping track of what they do to the stack. That covers hand-written assembly, the C runtime's start-up
 * files, PLTs, arm64's vDSO and JIT trampolines, and it is exact in prologues and leaves, where a frame
 * pointer skips the caller. flow.c chooses the paths, and each architecture runs their instructions.
 */
#pragma once

#include "arch/arch.h"

#define MAX_STORES 12
#define MAX_CALL_DEPTHS 6

/* A value, in terms of the registers at the start. */
struct value {
	enum {
		VALUE_UNKNOWN,
		VALUE_REGISTER, /* reg + offset */
		VALUE_LOADED,   /* the word at reg + offset, plus addend */
		VALUE_CONSTANT, /* offset */
	} kind;
	int reg;
	int64_t offset;
	int64_t addend;
};

#define UNKNOWN_VALUE ((struct value){ .kind = VALUE_UNKNOWN })

struct code_path {
	uint64_t ip;
	struct value registers[REGISTER_COUNT];
	/* What this path wrote to the stack. */
	struct {
		struct value address;
		struct value value;
	} stores[MAX_STORES];
	size_t store_count;
	/* The stack pointers at which it has made calls. */
	struct value called_at[MAX_CALL_DEPTHS];
	size_t call_depths;
	/* The highest that the stack pointer has been, and the instruction that raised it there, or 0. */
	struct value highest_sp;
	uint64_t raised_at;
};

struct value value_at_start(int reg);
bool value_equal(struct value a, struct value b);
struct value value_plus(struct value value, int64_t amount);

struct value path_load(const struct code_path *path, struct value address);
void path_store(struct code_path *path, struct value address, struct value value);
void path_call(struct code_path *path);
bool path_has_called_at(const struct code_path *path, struct value sp);

/* Finds where the caller's @reg is saved, for a path that leaves the function. Offsets are from @anchor. */
void path_place_register(const struct code_path *path, int reg, struct value anchor, uint8_t *place,
			 int16_t *offset);

/* Where a path goes after an instruction. */
struct successor {
	enum {
		SUCCESSOR_DEAD_END, /* a trap, or no instruction */
		SUCCESSOR_GOES_ON,
		SUCCESSOR_LEAVES,    /* a return, or a jump that surely leaves the function */
		SUCCESSOR_MAY_LEAVE, /* any other indirect jump */
	} kind;
	uint64_t next;
	/* A conditional branch's other way, or 0. */
	uint64_t other;
	/* Where SUCCESSOR_MAY_LEAVE jumps to. */
	struct value target;
};

/* Each architecture implements the rest. */

/* Runs the instruction at the path's ip, and leaves the ip as it is. */
struct successor flow_run(const struct code *code, struct code_path *path);

/* The rule at the start of a path that is about to leave. */
struct unwind_rule flow_rule_at_exit(const struct code_path *path);

/* Whether a path from a function's start has made a frame record, and pointed the frame pointer at it. */
bool flow_has_frame(const struct code_path *path);

bool flow_is_system_call(const struct code *code, uint64_t ip);
