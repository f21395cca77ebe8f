/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * How the time that a thread spends off a CPU becomes ticks.
 *
 * A wait lasts from a thread's switch-out to its next switch-in. It is blocked until the thread is woken, and
 * runnable from then on. A thread that was preempted is runnable throughout.
 *
 * Each thread has a wait clock, which is the monotonic clock less the time that the thread has run. It stands
 * still between waits, so their ticks add up to their time, give or take one. That clock has one tick in each
 * period, at a random place within it, so no loop of sleeps can fall into step with the ticks.
 *
 * A thread's ticks are numbered. A wait that is still going on can therefore be counted up to now, and be
 * reported again later: user space drops the numbers that it has seen (see capture/wait_ledger.h).
 */
#pragma once

#include <stdint.h>

#include "thread_state.h"

/* What BPF keeps for each thread, by its id in the initial PID namespace. Times are monotonic. */
struct waiter {
	/* When the thread left its CPU. It is 0 while the thread runs. */
	uint64_t since;
	/* When it was woken, or 0. While the thread runs, this is when it got its CPU. */
	uint64_t woken;
	/* How far its wait clock is behind the monotonic clock. */
	uint64_t ran;
	/* The kernel's count of its CPU time, when it left its CPU. */
	uint64_t cpu_time;
	/* A wait that ends before this time of the wait clock has no tick. That spares most switches a
	 * division. */
	uint64_t next_tick;
	/* The sum of the ticks of its short waits: see thin_out() in bpf/source/scheduler.h. */
	uint32_t short_ticks;
	/* Once it is woken: the ticks of the blocked part that are to be sampled. */
	uint32_t blocked_ticks;
	/* The enum thread_state in which it left its CPU. */
	uint32_t state;
	/* It has been woken since it last got a CPU, perhaps before it had left that. */
	uint32_t has_waking;
};

/* Only the time from @start to @end counts. User space sets them; until it does, both are UINT64_MAX. */
struct wall_span {
	uint64_t start;
	uint64_t end;
	/*
	 * When a thread last found the map of waiters full, or 0. A thread with no record is known to have
	 * been waiting only since then.
	 */
	uint64_t full_at;
};

/* The ticks of one wait, or of as much of it as has passed. The blocked ones come first. */
struct sampled_wait {
	/* When the blocked part ended. */
	uint64_t woken;
	/* The number of the last tick. */
	uint64_t last_tick;
	uint32_t blocked_ticks;
	uint32_t runnable_ticks;
};

/* When thread @id has its tick in period number @whole of its wait clock. @period is below 2^32. */
static inline __attribute__((always_inline)) uint64_t tick_time(uint32_t id, uint64_t whole, uint64_t period)
{
	uint64_t hash = (whole + ((uint64_t)id << 40)) * 0x9e3779b97f4a7c15;

	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return whole * period + ((hash >> 32) * period >> 32);
}

/* The number of the last tick of thread @id at or before @clock. */
static inline __attribute__((always_inline)) uint64_t tick_number(uint32_t id, uint64_t clock,
								  uint64_t period)
{
	uint64_t whole = clock / period;

	return whole + (clock >= tick_time(id, whole, period));
}

/* The time of the first tick of thread @id after @clock. */
static inline __attribute__((always_inline)) uint64_t next_tick_time(uint32_t id, uint64_t clock,
								     uint64_t period)
{
	return tick_time(id, tick_number(id, clock, period), period);
}

/* What a struct sample stands for. */
enum sample_role {
	ROLE_EVENT,
	/* It has a struct sampled_wait, and its state is that of the blocked part. */
	ROLE_WAIT,
	/* A wait that has not ended. Its kernel frames are the thread's own, with none of a tracer. */
	ROLE_ONGOING_WAIT,
	/*
	 * The rest are no ticks, but the stack of whatever is waking a thread whose wait will be sampled.
	 * This one is of a target thread in a system call. The others have only kernel frames.
	 */
	ROLE_WAKER,
	/* A thread in a system call that is no target. Its memory is not the recording's business. */
	ROLE_OUTSIDE_WAKER,
	ROLE_KERNEL_WAKER,
	/* The task is probably one that an interrupt landed on. */
	ROLE_INTERRUPT,
};
