/*
 * The JVM reuses the memory of code and of classes, and is read only after a tick. But what is running at a
 * tick is not freed before one of two counts has moved on: of sweeps or markings for code, and of dead class
 * loaders for methods. The kernel reads both at the tick, and their values are its eras. So what is read
 * before the era ends is what ran, and so is whatever was seen running earlier in that era.
 */
#pragma once

#include "collect/runtime/hotspot/variables.h"
#include "sample.h"

#define UNKNOWN_ERA UINT64_MAX

/* It starts as zeros. */
struct eras {
	uint64_t tick_time;
	uint64_t of_tick[ERA_KINDS];
	/* Of the last tick for which they were known. */
	uint64_t earlier[ERA_KINDS];
	/* The last that were read here. */
	uint64_t latest[ERA_KINDS];
	/* The JVM's count of safepoints, a time by which it had that value, and the moment of its last
	 * reading. */
	uint64_t safepoints, safepoints_since, safepoints_read_at;
};

struct jvm;

/* Learns the eras of the tick at hand. @copy may be NULL. */
void eras_turn_to(struct jvm *jvm, const struct stack_copy *copy);

/* Whether the tick's era is already known to be over, or is itself unknown. It reads nothing. */
bool era_has_ended(const struct jvm *jvm, enum era_kind kind);

/* Whether the tick's era has lasted until now. Ask after the reads that depend on it. */
bool era_lasts(struct jvm *jvm, enum era_kind kind);

/*
 * A time since which the JVM has passed no safepoint. The old versions of redefined methods are freed in any
 * era, but only at a safepoint. Ask after the reads that depend on it.
 */
uint64_t jvm_last_safepoint(struct jvm *jvm);
