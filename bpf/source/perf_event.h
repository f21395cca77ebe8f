/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The source for perf events: the clock, hardware counters and software events. Its own job is pacing, which
 * decides whether one firing of an event makes a sample, and how much that sample weighs.
 */
#pragma once

#include "core/collect.h"

#define CHANCE_INTERVAL_NS 20000000
#define LEAST_INTERVAL_SAMPLES 4

/* The program's context: struct bpf_perf_event_data, whose own header would suit only the host. */
struct perf_context {
	struct saved_registers saved;
	uint64_t period;
};

/* For weight_by_chance(). */
struct chance {
	uint64_t interval_start;
	uint64_t seen;
	uint64_t stride;
	uint64_t next_doubling;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MAX_EVENTS);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct chance));
} chances SEC(".maps");

PROGRAM_TABLE(perf_programs);

/*
 * After a stall, as when a hypervisor has taken the CPU away, all the timers that fell due in it run at once.
 * The task was not running for most of that time, so only the first of them makes a tick.
 */
static __always_inline bool repeats_late_tick(struct perf_context *context, struct cpu_report *report,
					      uint64_t now)
{
	const struct bpf_perf_event_data_kern *data = (void *)context;

	OPAQUE(data);
	if (!bpf_core_field_exists(data->event->hw.hrtimer._softexpires))
		return false;

	uint64_t due = BPF_CORE_READ(data, event, hw.hrtimer._softexpires);

	if (due < report->stall_end)
		return due != 0;
	if (now > due + settings.period_ns)
		report->stall_end = now;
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
static __always_inline uint64_t weight_by_chance(uint32_t event, uint64_t now)
{
	struct chance *chance = array_entry(&chances, event);

	if (!chance)
		return 0;

	uint64_t elapsed = now - chance->interval_start;

	if (elapsed >= CHANCE_INTERVAL_NS) {
		chance->stride = chance->seen * settings.period_ns / elapsed + 1;
		chance->interval_start = now;
		chance->seen = 0;
		chance->next_doubling =
			2 * (CHANCE_INTERVAL_NS / (settings.period_ns | 1) + LEAST_INTERVAL_SAMPLES);
	}
	chance->seen++;

	uint64_t stride = chance->stride;

	if (bpf_get_prandom_u32() % stride)
		return 0;
	/* A burst must not wait for the end of the interval. */
	if (!--chance->next_doubling) {
		chance->stride *= 2;
		chance->next_doubling =
			CHANCE_INTERVAL_NS / (settings.period_ns | 1) + LEAST_INTERVAL_SAMPLES;
	}
	return stride;
}

/* Fills in the head of @sample, or counts why there is to be none. */
static __always_inline bool is_wanted(struct perf_context *context, struct cpu_report *report,
				      struct sample *sample)
{
	struct task_struct *task = current_task();
	uint64_t global_ids = bpf_get_current_pid_tgid();
	uint64_t event = (settings.event_count > 1 ? bpf_get_attach_cookie(context) : 0) % MAX_EVENTS;
	uint8_t pacing = settings.pacing[event];
	uint64_t now = bpf_ktime_get_ns();
	uint64_t periods = 0;

	if (pacing == PACED_BY_CLOCK) {
		periods = repeats_late_tick(context, report, now) ? 0 : ticks_due(report, now);
		if (!periods)
			return false;
	}
	if (!global_ids && on_own_stack(task, context->saved.sp)) {
		report->idle += periods;
		return false;
	}
	*sample = (struct sample){ .time = now, .weight = context->period, .event = event };
	identify(&sample->task, task, global_ids);
	if (!is_target(&sample->task, task)) {
		report->other_tasks += periods;
		return false;
	}
	if (pacing == PACED_BY_CLOCK) {
		report->timer_missed += periods - 1;
		sample->weight = settings.period_ns;
	} else if (pacing == PACED_BY_CHANCE) {
		sample->weight = weight_by_chance(event, now);
	}
	return sample->weight;
}

SEC("perf_event")
int on_perf_event(struct perf_context *context)
{
	struct cpu_report *report = this_cpu(&reports);
	struct sample head;

	if (report && is_wanted(context, report, &head))
		collect(context, &perf_programs, &head, context->saved.ip,
			!saved_in_user_mode(&context->saved));
	return 0;
}

SEC("perf_event")
int perf_walk(void *context)
{
	return finish_sample(context, &perf_programs, true);
}

SEC("perf_event")
int perf_deliver(void *context)
{
	return finish_sample(context, &perf_programs, false);
}
