/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How much one run of the program stands for. */
#pragma once

#include "core/maps.h"

#define CHANCE_WINDOW_NS 20000000
#define LEAST_WINDOW_SAMPLES 4

/*
 * After a stall, as when a hypervisor has taken the CPU away, all the timers that fell due in it run at once.
 * The task was not running for most of that time, so only the first of them makes a tick.
 */
static __always_inline bool repeats_late_tick(struct tick_context *context, struct workspace *space,
					      uint64_t now)
{
	const struct bpf_perf_event_data_kern *data = (void *)context;

	OPAQUE(data);
	if (!bpf_core_field_exists(data->event->hw.hrtimer._softexpires))
		return false;

	uint64_t due = BPF_CORE_READ(data, event, hw.hrtimer._softexpires);

	if (due < space->stall_end)
		return due != 0;
	if (now > due + settings.period_ns)
		space->stall_end = now;
	return false;
}

/*
 * Returns how many ticks this run of a clock's timer accounts for, which is usually 1. The timers tick
 * unevenly (see user/collect/source/dither.h), so they are held to the time that has passed, not to the tick
 * before. They fall behind when the CPU is stolen or has interrupts off, and the surplus is then ticks that
 * were missed. They get ahead if the recorder is stopped and cannot restart them, and this run then counts
 * for 0.
 */
static __always_inline uint64_t ticks_due(struct cpu_report *report, uint64_t now)
{
	uint64_t period = settings.period_ns, drift = MOST_CLOCK_DRIFT * period;
	uint64_t until = report->counted_until ? report->counted_until + period : now;

	if (until > now + drift)
		return 0;

	uint64_t missed = now > until + drift ? (now - until - drift) / period : 0;

	report->counted_until = until + missed * period;
	return 1 + missed;
}

/*
 * Keeps one of a target's events in about @stride, and returns that as its weight, or 0. The stride follows
 * the rate, but is fixed before each draw, so sums of weights are unbiased. Events slower than the rate are
 * all kept.
 */
static __always_inline uint64_t weight_by_chance(struct chance *chance, uint64_t now)
{
	uint64_t elapsed = now - chance->window_start;

	if (elapsed >= CHANCE_WINDOW_NS) {
		chance->stride = chance->seen * settings.period_ns / elapsed + 1;
		chance->window_start = now;
		chance->seen = 0;
		chance->next_doubling =
			2 * (CHANCE_WINDOW_NS / (settings.period_ns | 1) + LEAST_WINDOW_SAMPLES);
	}
	chance->seen++;

	uint64_t stride = chance->stride;

	if (bpf_get_prandom_u32() % stride)
		return 0;
	/* A burst must not wait for the end of the window. */
	if (!--chance->next_doubling) {
		chance->stride *= 2;
		chance->next_doubling = CHANCE_WINDOW_NS / (settings.period_ns | 1) + LEAST_WINDOW_SAMPLES;
	}
	return stride;
}
