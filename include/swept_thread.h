/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the task iterator of bpf/source/sweep.h is asked, and what it answers. See user/collect/sweep/sweep.h.
 */
#pragma once

#include "sample.h"
#include "wait_ticks.h"

/* It picks the target threads that are in a wait which had a tick by @until. */
struct sweep_request {
	uint64_t until;
	/* A wait that had a tick by this time as well is known already. With 0 none is. */
	uint64_t known_until;
	/* A known wait is written as a struct swept_wait, or else left out. Any other is a struct
	 * thread_snapshot. */
	uint64_t lists_known;
};

struct swept_wait {
	struct sampled_task task;
	struct sampled_wait ticks;
	/* How often the thread has left a CPU. While that stays the same, so does its stack. */
	uint64_t switches;
	uint64_t period_ns;
	/* The enum thread_state of the blocked ticks. */
	uint8_t state;
	uint8_t event;
	/* It is the head of a struct thread_snapshot. */
	uint16_t has_snapshot;
	uint32_t cpu;
};

/* All that the kernel has of a waiting thread's stack. */
struct thread_snapshot {
	struct swept_wait wait;
	/* The key of its struct waiter, and when that says that the wait began. */
	uint64_t global_id, since;
	struct registers registers;
	/* From the stack pointer to the top of the stack, if the thread is on its own stack. */
	uint64_t stack_height;
	/* As in struct walker_input. */
	uint64_t thread_pointer, tid_address, own_tid;
	/* Its kernel frames follow. */
	struct sample sample;
};

static inline uint64_t thread_snapshot_size(const struct thread_snapshot *thread)
{
	return sizeof(*thread) + thread->sample.kernel_frames * sizeof(uint64_t);
}
