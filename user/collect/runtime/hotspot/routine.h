/* A stretch of the JVM's machine code that is one function of the profile. */
#pragma once

#include "collect/runtime/hotspot/jvm.h"

struct routine {
	uint64_t start;
	uint64_t end;
	uint32_t ticks;
	/* routine_store_code() may put another in its place. */
	struct runtime_function *function;
};

/* With no @name it is code that could not be named. @full_name may be NULL. */
struct runtime_function *java_function_create(const char *name, const char *full_name, enum code_tier tier);

/* Takes @function. @id tells it from others that were at @start. */
void routine_init(struct routine *routine, const struct jvm *jvm, struct runtime_function *function,
		  uint64_t start, uint64_t end, uint32_t id);
void routine_deinit(struct routine *routine);

/* Notes a tick in its own code, and returns its bytes if that is the tick which earns them a place in the
 * recording. */
GBytes *routine_count_tick(struct routine *routine, struct jvm *jvm);

/* Puts a function that carries @code in the place of its own. */
void routine_store_code(struct routine *routine, struct jvm *jvm, GBytes *code);

void stubs_destroy(struct stubs *stubs);

/* NULL if none is known at @address. It lasts as long as the JVM's stubs. */
struct routine *stub_at(struct jvm *jvm, uint64_t address);
