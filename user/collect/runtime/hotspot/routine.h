/*
 * The stretches of a JVM's machine code that each become one function of the profile.
 *
 * Such a routine is usually a whole blob. But stubs such as array copies and checksums share a blob, and are
 * told apart by a list that libjvm's symbol table leads to.
 */
#pragma once

#include "collect/runtime/hotspot/jvm.h"

struct routine {
	uint64_t start;
	uint64_t end;
	uint32_t ticks;
	/* A reference. routine_store_code() may replace it. */
	struct runtime_function *function;
};

/* A NULL @name stands for code that could not be named. @full_name may be NULL. */
struct runtime_function *java_function_create(const char *name, const char *full_name, enum code_tier tier);

/* Takes over @function. @id tells this routine from others that were at @start. */
void routine_init(struct routine *routine, const struct jvm *jvm, struct runtime_function *function,
		  uint64_t start, uint64_t end, uint32_t id);

/* Counts a tick in the routine. Returns its machine code if that is now hot enough to store, or else NULL. */
GBytes *routine_count_tick(struct routine *routine, struct jvm *jvm);

/* Replaces the routine's function with one that carries @code. */
void routine_store_code(struct routine *routine, struct jvm *jvm, GBytes *code);

/* The shared stub at @address, or NULL. It lasts as long as the JVM's stubs. */
struct routine *stub_at(struct jvm *jvm, uint64_t address);
