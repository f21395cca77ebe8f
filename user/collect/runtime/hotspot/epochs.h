/*
 * Proves that what is read of a JVM after a tick is what ran at the tick.
 *
 * The JVM reuses the memory of its code and classes. But it frees nothing that was running until it has
 * raised a counter: the count of sweeps or markings for code, and the count of dead class loaders for
 * methods. An epoch is one value of such a counter, and the BPF program reads both counters with each tick.
 * Whatever is read before the tick's epoch ends is therefore what ran, and so is anything that was seen
 * running earlier in the same epoch.
 */
#pragma once

#include "collect/runtime/hotspot/layout.h"
#include "sample.h"

#define UNKNOWN_EPOCH UINT64_MAX

/* It starts as zeros. */
struct epochs {
	uint64_t tick_time;
	uint64_t of_tick[EPOCH_KINDS];
	/* The epochs of the latest tick whose epochs were known. */
	uint64_t earlier[EPOCH_KINDS];
	/* The latest values that user space has read. */
	uint64_t latest[EPOCH_KINDS];
	/* The JVM's count of safepoints, a time by which it had that value, and when it was last read. */
	uint64_t safepoints, safepoints_since, safepoints_read_at;
};

struct jvm;

/* Finds the epochs of the current tick. @copy may be NULL. */
void epochs_begin_tick(struct jvm *jvm, const struct stack_copy *copy);

/* Whether the tick's epoch is already known to be over, or is itself unknown. It reads nothing. */
bool epoch_has_ended(const struct jvm *jvm, enum epoch_kind kind);

/* Whether the tick's epoch has lasted until now. Ask after the reads that it is to validate. */
bool epoch_lasts(struct jvm *jvm, enum epoch_kind kind);

/*
 * Returns a time since which the JVM has passed no safepoint. The old versions of redefined methods are freed
 * in any epoch, but only at a safepoint. Ask after the reads that it is to validate.
 */
uint64_t jvm_last_safepoint(struct jvm *jvm);
