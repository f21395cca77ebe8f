/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* Recordings store the numbers of both enumerations: add to their ends, never renumber. */

/* What a thread was doing during a tick of the wall clock. A sample of any other event is STATE_RUNNING. */
enum thread_state {
	STATE_RUNNING = 0,
	/* It was waiting for a CPU: woken but not yet run, preempted, or throttled by its cgroup's limit. */
	STATE_RUNNABLE = 1,
	/* It was blocked, and a signal could have woken it. */
	STATE_SLEEPING = 2,
	STATE_UNINTERRUPTIBLE = 3,
	STATE_COUNT
};

/* What ended a wait. */
enum waker_kind {
	WAKER_UNKNOWN = 0,
	WAKER_THREAD = 1,
	/* The next four are interrupts, and so have no thread. */
	WAKER_TIMER = 2,
	WAKER_DISK = 3,
	WAKER_NETWORK = 4,
	WAKER_INTERRUPT = 5,
	/* The wait had not ended when its ticks were counted. */
	WAKER_NOT_YET = 6,
	WAKER_KIND_COUNT
};
