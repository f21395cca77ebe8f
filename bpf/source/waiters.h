/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What is known of each thread's wait, and how many ticks that is (see include/wait_ticks.h). Only the
 * scheduler's programs write these maps. Any other program may count a wait that is going on, with
 * find_waiter() and count_wait(), and need not say so here: user space counts no tick twice.
 */
#pragma once

#include "core/task.h"
#include "wait_ticks.h"

#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_DEAD 0x0080
#define TASK_NOLOAD 0x0400
#define TASK_RTLOCK_WAIT 0x1000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_entity {
	uint64_t sum_exec_runtime;
};

struct task_struct___scheduled {
	struct sched_entity se;
	unsigned int __state;
	int on_cpu;
};

/* Before Linux 5.14. */
struct task_struct___old {
	long state;
};

#pragma clang attribute pop

/* User space sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct waiter));
} waiters SEC(".maps");

ARRAY(wall_span, sizeof(struct wall_span), BPF_F_MMAPABLE);

/* With @is_typed, @task is an argument of a tp_btf program, which may load its fields directly. */
#define TASK_FIELD(task, field, is_typed) ((is_typed) ? (task)->field : BPF_CORE_READ(task, field))

static __always_inline uint32_t scheduler_state(struct task_struct *task, bool is_typed)
{
	struct task_struct___scheduled *scheduled = (void *)task;
	struct task_struct___old *old = (void *)task;

	if (bpf_core_field_exists(scheduled->__state))
		return TASK_FIELD(scheduled, __state, is_typed);
	return TASK_FIELD(old, state, is_typed);
}

static __always_inline uint64_t cpu_time(struct task_struct *task, bool is_typed)
{
	struct task_struct___scheduled *scheduled = (void *)task;

	return TASK_FIELD(scheduled, se.sum_exec_runtime, is_typed);
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	struct task_struct___scheduled *scheduled = (void *)task;

	/* Recent kernels have made it a byte, so the size of the read is relocated too. */
	if (bpf_core_field_exists(scheduled->on_cpu))
		return BPF_CORE_READ_BITFIELD_PROBED(scheduled, on_cpu);
	return (uint64_t)task == bpf_get_current_task();
}

/* For a task that is off its CPU. An idle kernel thread counts as sleeping, and so does a stopped task. */
static __always_inline enum thread_state waiting_state(uint32_t state)
{
	if (!state)
		return STATE_RUNNABLE;
	return (state & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT)) && !(state & TASK_NOLOAD)
		       ? STATE_UNINTERRUPTIBLE
		       : STATE_SLEEPING;
}

/* User space may set the start or the end between two reads, and a count of ticks must use one value. */
static __always_inline struct wall_span steady_span(const volatile struct wall_span *span)
{
	return (struct wall_span){ span->start, span->end, span->full_at };
}

/* A thread with no record has not been on a CPU since the start, or since its birth. */
static __always_inline struct waiter first_record(struct task_struct *task, const struct wall_span *span)
{
	uint64_t birth = BPF_CORE_READ(task, start_time);

	return (struct waiter){ .since = (birth > span->full_at ? birth : span->full_at) | 1,
				.cpu_time = cpu_time(task, false),
				.state = waiting_state(scheduler_state(task, false)) };
}

/* Copies the record of @task, or makes one up. Returns false if the thread is running. */
static __always_inline bool find_waiter(struct task_struct *task, const struct wall_span *span,
					struct waiter *copy)
{
	uint32_t id = BPF_CORE_READ(task, pid);
	const struct waiter *waiter = bpf_map_lookup_elem(&waiters, &id);

	*copy = waiter ? *waiter : first_record(task, span);
	return copy->since && !is_on_cpu(task);
}

/* The number of the thread's last tick up to @time, which lies within its present wait. */
static __always_inline uint64_t tick_at(uint32_t id, const struct waiter *waiter,
					const struct wall_span *span, uint64_t time)
{
	uint64_t first = waiter->since > span->start ? waiter->since : span->start;

	time = time < span->end ? time : span->end;
	return tick_number(id, (time > first ? time : first) - waiter->ran, settings.period_ns);
}

/* All the ticks of the present wait of thread @id, up to @now. */
static __always_inline struct sampled_wait count_wait(uint32_t id, const struct waiter *waiter,
						      const struct wall_span *span, uint64_t now)
{
	uint64_t woken = waiter->state == STATE_RUNNABLE ? waiter->since : waiter->woken ?: now;
	uint64_t middle = tick_at(id, waiter, span, woken < now ? woken : now);
	uint64_t last = tick_at(id, waiter, span, now);

	return (struct sampled_wait){ .woken = woken,
				      .last_tick = last,
				      .blocked_ticks = middle - tick_at(id, waiter, span, 0),
				      .runnable_ticks = last - middle };
}

/* As identify(), for a task that need not be the current one. */
static __always_inline void identify_other(struct sampled_task *who, struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	*who = (struct sampled_task){ .pid = process_id(task), .tid = thread_id(task) };
	who->identity.start_time = BPF_CORE_READ(leader, start_time);
	who->identity.exec_id = BPF_CORE_READ(task, self_exec_id);
	who->uid = BPF_CORE_READ(task, real_cred, euid.val);
	who->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	bpf_core_read_str(who->process_name, TASK_NAME_BYTES, &leader->comm);
	bpf_core_read_str(who->thread_name, TASK_NAME_BYTES, &task->comm);
}
