/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The source for waits (see include/wait_ticks.h). A switch only notes the time. When a wait ends its ticks
 * are known, and there are mostly none. Only a wait that has some costs a stack, and one of its waker.
 *
 * The waiting thread's stack is taken when it comes back, since it has not changed. That cannot be done in
 * sched_switch, where the outgoing task's memory is still mapped: between forked processes a read would
 * succeed, and give the wrong one's stack. So the switch nudges its own CPU. It writes to a perf event that
 * wakes its readers at every record, for which the kernel sends the CPU an interrupt. That arrives as soon
 * as the scheduler allows interrupts again, in the incoming task, and its tracepoint takes the sample.
 *
 * Both stacks are taken with interrupts off. So no tick of the clock finds the workspace in use, and these
 * programs cannot interrupt each other.
 */
#pragma once

#include "core/collect.h"
#include "source/waiters.h"

/* Sampled waits are held to two for each tick of a CPU's clock, or of a clock this fast. */
#define BUDGET_PERIOD_NS 1000000
#define WAITS_PER_PERIOD 2
#define THINNING_INTERVAL_NS 100000000
/* A wait as long as this is sampled whatever the load. */
#define LONGEST_THINNED_NS 100000000

struct scheduler_cpu {
	/* The wait that the nudge is for, and its thread. @id is 0 if there is none. */
	struct sampled_wait wait;
	uint32_t id;
	uint32_t state;
	/* For thin_out(). The stride is 1 << @stride_bits. */
	uint64_t interval_start;
	uint32_t kept;
	uint32_t stride_bits;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct scheduler_cpu));
} scheduler_cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} nudges SEC(".maps");

PROGRAM_TABLE(wait_programs);

/* A quick test, whose answer holds for the task's life. Only such tasks have records. */
static __always_inline bool may_be_target(struct task_struct *task)
{
	return !settings.select_tasks || settings.name_count ||
	       in_target_map(process_id(task), TARGET_PROCESS) ||
	       in_target_map(thread_id(task), TARGET_THREAD);
}

static __always_inline struct waiter *add_waiter(uint32_t id, const struct waiter *first,
						 struct wall_span *span)
{
	bpf_map_update_elem(&waiters, &id, first, BPF_NOEXIST);

	struct waiter *added = bpf_map_lookup_elem(&waiters, &id);

	if (!added)
		span->full_at = bpf_ktime_get_ns();
	return added;
}

/* Returns NULL for a task that is not followed. */
static __always_inline struct waiter *waiter_of(uint32_t id, struct task_struct *task, struct wall_span *span,
						bool is_coming_in)
{
	struct waiter *waiter = bpf_map_lookup_elem(&waiters, &id);

	if (waiter || !may_be_target(task) || (!is_coming_in && is_on_cpu(task)))
		return waiter;

	struct waiter first = first_record(task, span);

	return add_waiter(id, &first, span);
}

/* Doubles the stride as soon as the budget is spent, and halves it for each interval that used little. */
static __always_inline void adjust_stride(struct scheduler_cpu *cpu, uint64_t now)
{
	uint64_t budget =
		WAITS_PER_PERIOD * THINNING_INTERVAL_NS / lower(settings.period_ns, BUDGET_PERIOD_NS);
	uint64_t intervals = (now - cpu->interval_start) / THINNING_INTERVAL_NS;

	if (!intervals && cpu->kept < budget)
		return;
	if (!intervals && settings.period_ns << (cpu->stride_bits + 1) <= LONGEST_THINNED_NS)
		cpu->stride_bits++;
	else if (cpu->kept < budget / 3 * intervals)
		cpu->stride_bits -= lower(cpu->stride_bits, intervals);
	cpu->interval_start = now;
	cpu->kept = 0;
}

/*
 * Returns the ticks that a sample is to have for a part of a wait with @ticks, or 0. They are the same unless
 * so many threads wake on this CPU that their stacks would slow it. A thread's short waits then share one
 * sample for each stride of their ticks, which keeps the sums of the thread, and those of its stacks
 * unbiased.
 */
static __always_inline uint32_t thin_out(uint32_t id, struct waiter *waiter, uint32_t ticks, uint64_t now)
{
	struct scheduler_cpu *cpu = array_entry(&scheduler_cpus, 0);

	if (!cpu || !ticks)
		return ticks;
	adjust_stride(cpu, now);

	uint64_t stride = 1ULL << cpu->stride_bits, before = waiter->short_ticks;

	if (ticks < stride) {
		waiter->short_ticks += ticks;
		ticks = (tick_number(id, before + ticks, stride) - tick_number(id, before, stride)) * stride;
	}
	cpu->kept += ticks != 0;
	return ticks;
}

static __always_inline bool is_other_target(struct sampled_task *who, struct task_struct *task)
{
	identify_other(who, task);
	return is_target(who, task);
}

static __always_inline void switch_out(struct task_struct *task, bool preempted, struct wall_span *span,
				       uint64_t *now)
{
	uint32_t id = task->pid;
	struct waiter *waiter = id ? bpf_map_lookup_elem(&waiters, &id) : NULL;

	if (!waiter && (!id || !may_be_target(task)))
		return;

	uint32_t state = preempted ? 0 : scheduler_state(task);

	if (state & TASK_DEAD) {
		bpf_map_delete_elem(&waiters, &id);
		return;
	}
	*now = bpf_ktime_get_ns();
	if (!waiter) {
		if (!add_waiter(id, &(struct waiter){ .since = *now, .state = waiting_state(state) }, span))
			count_lost(1);
		return;
	}
	waiter->ran += waiter->since ? 0 : *now - waiter->woken;
	waiter->woken = waiter->blocked_ticks = 0;
	waiter->state = waiting_state(state);
	COMPILER_BARRIER();
	waiter->since = *now;
}

static __always_inline void drop_request(struct scheduler_cpu *cpu)
{
	if (cpu->id)
		count_lost((uint64_t)cpu->wait.blocked_ticks + cpu->wait.runnable_ticks);
	cpu->id = 0;
}

static __always_inline void request_sample(void *context, uint32_t id, const struct sampled_wait *wait,
					   uint32_t state)
{
	struct scheduler_cpu *cpu = array_entry(&scheduler_cpus, 0);

	if (!cpu)
		return;
	drop_request(cpu);
	cpu->wait = *wait;
	cpu->state = state;
	cpu->id = id;
	if (bpf_perf_event_output(context, &nudges, BPF_F_CURRENT_CPU, &cpu->id, sizeof(cpu->id)))
		drop_request(cpu);
}

static __always_inline void switch_in(void *context, struct task_struct *task, struct wall_span *span,
				      uint64_t now)
{
	uint32_t id = task->pid;
	struct waiter *waiter = id ? waiter_of(id, task, span, true) : NULL;

	if (!waiter)
		return;
	now = now ?: bpf_ktime_get_ns();
	if (waiter->since) {
		/* If it was never woken while off its CPU, then it was woken while leaving. */
		uint64_t woken = waiter->woken ?: waiter->since;
		struct sampled_wait wait = { .woken = woken,
					     .last_tick = tick_at(id, waiter, span, now),
					     .blocked_ticks = waiter->blocked_ticks };
		uint32_t runnable = wait.last_tick - tick_at(id, waiter, span, lower(woken, now));
		struct sampled_task who;

		if (runnable && is_other_target(&who, task))
			wait.runnable_ticks = thin_out(id, waiter, runnable, now);
		if (wait.blocked_ticks || wait.runnable_ticks)
			request_sample(context, id, &wait, waiter->state);
	}
	waiter->since = 0;
	COMPILER_BARRIER();
	waiter->woken = now;
}

SEC("tp_btf/sched_switch")
int note_switch(uint64_t *context)
{
	struct wall_span *span = array_entry(&wall_span, 0);
	uint64_t now = 0;

	if (!span)
		return 0;
	switch_out((struct task_struct *)context[1], (uint8_t)context[0], span, &now);
	switch_in(context, (struct task_struct *)context[2], span, now);
	return 0;
}

SEC("raw_tp/" SELF_INTERRUPT_TRACEPOINT)
int on_nudge(void *context)
{
	struct scheduler_cpu *cpu = array_entry(&scheduler_cpus, 0);

	if (!cpu || !cpu->id)
		return 0;

	uint64_t global_ids = bpf_get_current_pid_tgid();

	if (cpu->id != (uint32_t)global_ids) {
		drop_request(cpu);
		return 0;
	}

	struct sample head = { .time = bpf_ktime_get_ns(),
			       .weight = settings.period_ns,
			       .event = settings.wall_event,
			       .role = ROLE_WAIT,
			       .state = cpu->state,
			       .wait = cpu->wait };

	cpu->id = 0;
	identify(&head.task, current_task(), global_ids);
	collect(context, &wait_programs, &head, 0, true);
	return 0;
}

/*
 * Whether the current task's own code is running. Interrupts, and the softirqs that follow them, have a stack
 * of their own, unless they come from user mode. A page fault looks like those: only its frames' names tell.
 */
static __always_inline bool acts_for_itself(void *context)
{
	struct task_struct *task = current_task();
	/* The tracepoint's arguments are on the kernel's stack. The program's own variables need not be. */
	uint64_t sp = (uint64_t)context;

	OPAQUE(sp);
	return READ(task, pid) && on_own_stack(task, sp) &&
	       ((READ(task, flags) & PF_KTHREAD) || has_call_number((void *)user_registers_address(task)));
}

SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	struct wall_span *span = array_entry(&wall_span, 0);
	uint32_t id = BPF_CORE_READ(task, pid);
	struct waiter *waiter = span ? waiter_of(id, task, span, false) : NULL;

	if (!waiter || !waiter->since || waiter->state == STATE_RUNNABLE || waiter->woken)
		return 0;

	uint64_t now = waiter->woken = bpf_ktime_get_ns();
	uint32_t ticks = tick_at(id, waiter, span, now) - tick_at(id, waiter, span, 0);

	if (!ticks)
		return 0;

	struct sample head = { .time = now, .event = settings.wall_event };

	if (!is_other_target(&head.task, task))
		return 0;
	waiter->blocked_ticks = thin_out(id, waiter, ticks, now);
	if (!waiter->blocked_ticks)
		return 0;
	head.woken_tid = head.task.tid;
	head.role = acts_for_itself(context) ? ROLE_WAKER : ROLE_INTERRUPT;
	identify(&head.task, current_task(), bpf_get_current_pid_tgid());
	collect(context, &wait_programs, &head, 0, true);
	return 0;
}

SEC("raw_tp")
int wait_walk(void *context)
{
	return finish_sample(context, &wait_programs, true);
}

SEC("raw_tp")
int wait_deliver(void *context)
{
	return finish_sample(context, &wait_programs, false);
}
