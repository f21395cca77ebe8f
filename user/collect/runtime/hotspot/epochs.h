/*
 * The JVM reuses the memory of code and of classes, and is read only after a tick. But what is running at a
 * tick is not freed before one of two counts has moved on: of sweeps or markings for code, and of dead class
 * loaders for methods. The kernel reads both at the tick, and their values are its epochs. So what is read
 * before the epoch ends is what ran, and so is whatever was seen running earlier in that epoch.
 */
#pragma once

#include "collect/runtime/hotspot/layout.h"
#include "sample.h"

#define UNKNOWN_EPOCH UINT64_MAX

/* It starts as zeros. */
struct epochs {
	uint64_t tick_time;
	uint64_t of_tick[EPOCH_KINDS];
	/* Of the last tick for which they were known. */
	uint64_t earlier[EPOCH_KINDS];
	/* The last that were read here. */
	uint64_t latest[EPOCH_KINDS];
	/* The JVM's count of safepoints, a time by which it had that value, and the moment of its last
	 * reading. */
	uint64_t safepoints, safepoints_since, safepoints_read_at;
};

struct jvm;

/* Learns the epochs of the tick at hand. @copy may be NULL. */
void epochs_begin_tick(struct jvm *jvm, const struct stack_copy *copy);

/* Whether the tick's epoch is already known to be over, or is itself unknown. It reads nothing. */
bool epoch_has_ended(const struct jvm *jvm, enum epoch_kind kind);

/* Whether the tick's epoch has lasted until now. Ask after the reads that depend on it. */
bool epoch_lasts(struct jvm *jvm, enum epoch_kind kind);

/*
 * A time since which the JVM has passed no safepoint. The old versions of redefined methods are freed in any
 * epoch, but only at a safepoint. Ask after the reads that depend on it.
 */
uint64_t jvm_last_safepoint(struct jvm *jvm);
