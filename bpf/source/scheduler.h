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
	/* For thin_out(). The stride is 1 << @stride_bits. */
	uint64_t interval_start;
	uint32_t kept;
	uint32_t stride_bits;
	/* The thread that the nudge is for, or 0. */
	uint32_t id;
	/* output_record() sends the four bytes before a sample. */
	uint32_t unused;
	/* The head of that thread's sample. */
	struct sample head;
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
static __always_inline bool may_be_target(struct task_struct *task, uint32_t id, uint32_t tgid)
{
	if (!id || !settings.select_tasks || settings.name_count)
		return id;
	if (recorder.pid_level)
		return in_target_map(process_id(task), TARGET_PROCESS) ||
		       in_target_map(thread_id(task), TARGET_THREAD);
	return in_target_map(tgid, TARGET_PROCESS) || in_target_map(id, TARGET_THREAD);
}

/* Returns NULL if the map is full. A thread that @is_running has no wait yet. */
static __always_inline struct waiter *add_waiter(uint32_t id, struct task_struct *task, bool is_running)
{
	struct wall_span *span = array_entry(&wall_span, 0);

	if (!span)
		return NULL;

	struct waiter first = first_record(task, span);

	if (is_running)
		first = (struct waiter){ .woken = bpf_ktime_get_ns() };
	bpf_map_update_elem(&waiters, &id, &first, BPF_NOEXIST);

	struct waiter *added = bpf_map_lookup_elem(&waiters, &id);

	if (!added)
		span->full_at = bpf_ktime_get_ns();
	return added;
}

static __always_inline struct waiter *find_record(uint32_t id)
{
	return bpf_map_lookup_elem(&waiters, &id);
}

static __always_inline void forget_thread(uint32_t id)
{
	bpf_map_delete_elem(&waiters, &id);
}

static __always_inline bool may_have_tick(const struct waiter *waiter, uint64_t now)
{
	return now - waiter->ran >= waiter->next_tick;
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

/* The nudge has not reached its thread. The wait still counts, with no stack. */
static __always_inline void give_up_stack(void *context, struct scheduler_cpu *cpu)
{
	cpu->id = 0;
	cpu->head.stop = STOP_LEFT_SCHEDULER;
	if (!output_record(context, &cpu->head, sizeof(cpu->head)))
		count_lost(sample_ticks(&cpu->head));
}

/* Fills in @cpu->head for a wait that ends at @now. Returns false if there is to be no sample. */
static __always_inline bool prepare_sample(void *context, struct scheduler_cpu *cpu, struct task_struct *task,
					   struct waiter *waiter, uint64_t now)
{
	const struct wall_span *shared = array_entry(&wall_span, 0);

	if (!shared)
		return false;

	struct wall_span span = steady_span(shared);
	uint32_t id = task->pid;
	struct sampled_task who;

	/* A wake-up that the kernel did not report leaves the thread blocked to the end, with no waker. */
	if (waiter->state != STATE_RUNNABLE && !waiter->has_waking) {
		waiter->woken = now;
		if (is_other_target(&who, task))
			waiter->blocked_ticks = count_wait(id, waiter, &span, now).blocked_ticks;
	}

	/* If it was not woken while off its CPU, then it was woken while leaving. */
	struct sampled_wait wait = { .woken = lower(waiter->woken ?: waiter->since, now),
				     .last_tick = tick_at(id, waiter, &span, now),
				     .blocked_ticks = waiter->blocked_ticks };
	uint32_t runnable = wait.last_tick - tick_at(id, waiter, &span, wait.woken);

	waiter->next_tick = next_tick_time(id, now - waiter->ran, settings.period_ns);
	if (!wait.blocked_ticks && !runnable)
		return false;
	if (cpu->id)
		give_up_stack(context, cpu);
	cpu->head = (struct sample){ .time = now,
				     .weight = settings.period_ns,
				     .event = settings.wall_event,
				     .role = ROLE_WAIT,
				     .state = waiter->state,
				     .wait = wait };
	if (is_other_target(&cpu->head.task, task))
		cpu->head.wait.runnable_ticks = thin_out(id, waiter, runnable, now);
	return sample_ticks(&cpu->head);
}

static __always_inline void request_sample(void *context, struct task_struct *task, struct waiter *waiter,
					   uint64_t now)
{
	struct scheduler_cpu *cpu = array_entry(&scheduler_cpus, 0);

	if (!cpu || !prepare_sample(context, cpu, task, waiter, now))
		return;
	cpu->id = task->pid;
	if (bpf_perf_event_output(context, &nudges, BPF_F_CURRENT_CPU, &cpu->id, sizeof(cpu->id)))
		give_up_stack(context, cpu);
}

/*
 * Some kernels now and then report no switch to a thread, which shows only when that leaves its CPU again.
 * Its CPU time tells when the wait ended. The stack has changed by now.
 */
static __always_inline void end_unseen_wait(void *context, struct task_struct *task, struct waiter *waiter,
					    uint64_t now)
{
	struct scheduler_cpu *cpu = array_entry(&scheduler_cpus, 0);
	uint64_t run = cpu_time(task, true) - waiter->cpu_time;
	uint64_t end = now - lower(run, now - (waiter->woken ?: waiter->since));

	if (cpu && prepare_sample(context, cpu, task, waiter, end))
		give_up_stack(context, cpu);
	waiter->has_waking = false;
	waiter->woken = end;
}

/* Returns the time if it had to read the clock, and else 0. */
static __always_inline uint64_t switch_out(void *context, struct task_struct *task, bool preempted)
{
	uint32_t id = task->pid, state = preempted ? 0 : scheduler_state(task, true);

	/* By now the task may have lost the ids that made it a target. */
	if (state & TASK_DEAD) {
		forget_thread(id);
		return 0;
	}

	struct waiter *waiter =
		may_be_target(task, id, task->tgid) ? find_record(id) ?: add_waiter(id, task, true) : NULL;

	if (!waiter)
		return 0;

	uint64_t now = bpf_ktime_get_ns();

	if (waiter->since)
		end_unseen_wait(context, task, waiter, now);
	waiter->ran += now - waiter->woken;
	waiter->cpu_time = cpu_time(task, true);
	waiter->woken = waiter->blocked_ticks = 0;
	waiter->state = waiting_state(state);
	COMPILER_BARRIER();
	waiter->since = now;
	return now;
}

/* @now is 0 if the clock has not been read. */
static __always_inline void switch_in(void *context, struct task_struct *task, uint64_t now)
{
	uint32_t id = task->pid;
	struct waiter *waiter =
		may_be_target(task, id, task->tgid) ? find_record(id) ?: add_waiter(id, task, false) : NULL;

	if (!waiter)
		return;
	now = now ?: bpf_ktime_get_ns();
	if (waiter->since && may_have_tick(waiter, now))
		request_sample(context, task, waiter, now);
	waiter->since = waiter->has_waking = 0;
	COMPILER_BARRIER();
	waiter->woken = now;
}

SEC("tp_btf/sched_switch")
int note_switch(uint64_t *context)
{
	uint64_t now = switch_out(context, (struct task_struct *)context[1], (uint8_t)context[0]);

	switch_in(context, (struct task_struct *)context[2], now);
	return 0;
}

/* A thread that is not its process's first takes that one's id in exec, so its own id never dies. */
SEC("raw_tp/sched_process_exec")
int note_exec(struct bpf_raw_tracepoint_args *context)
{
	uint32_t old_id = context->args[1];

	if (old_id != (uint32_t)bpf_get_current_pid_tgid())
		forget_thread(old_id);
	return 0;
}

SEC("raw_tp/" SELF_INTERRUPT_TRACEPOINT)
int on_nudge(void *context)
{
	struct scheduler_cpu *cpu = array_entry(&scheduler_cpus, 0);

	if (!cpu || !cpu->id)
		return 0;
	if (cpu->id != (uint32_t)bpf_get_current_pid_tgid()) {
		give_up_stack(context, cpu);
		return 0;
	}
	cpu->id = 0;
	collect(context, &wait_programs, &cpu->head, 0, true);
	return 0;
}

/*
 * Interrupts, and the softirqs that follow them, have a stack of their own, unless they come from user mode.
 * A page fault looks like those, and only its frames' names tell that the task was acting for itself.
 */
static __always_inline enum sample_role waker_role(void *context, const struct sampled_task *who)
{
	struct task_struct *task = current_task();
	/* The tracepoint's arguments are on the kernel's stack. The program's own variables need not be. */
	uint64_t sp = (uint64_t)context;

	OPAQUE(sp);
	if (!READ(task, pid) || !on_own_stack(task, sp))
		return ROLE_INTERRUPT;
	if (READ(task, flags) & PF_KTHREAD)
		return ROLE_KERNEL_WAKER;
	if (!has_call_number((void *)user_registers_address(task)))
		return ROLE_INTERRUPT;
	return is_target(who, task) ? ROLE_WAKER : ROLE_OUTSIDE_WAKER;
}

static __always_inline void sample_waker(void *context, struct task_struct *task, uint32_t id,
					 struct waiter *waiter, uint64_t now)
{
	const struct wall_span *shared = array_entry(&wall_span, 0);

	if (!shared)
		return;

	struct wall_span span = steady_span(shared);
	uint32_t ticks = tick_at(id, waiter, &span, now) - tick_at(id, waiter, &span, 0);
	struct sample head = { .time = now, .event = settings.wall_event };

	if (!ticks || !is_other_target(&head.task, task))
		return;
	waiter->blocked_ticks = thin_out(id, waiter, ticks, now);
	if (!waiter->blocked_ticks)
		return;
	head.woken_tid = head.task.tid;
	identify(&head.task, current_task(), bpf_get_current_pid_tgid());
	head.role = waker_role(context, &head.task);
	collect(context, &wait_programs, &head, 0, true);
}

struct task_ids {
	uint32_t pid, tgid;
};

/* Each call of a helper slows every wake-up. The ids lie side by side, unless the kernel shuffles fields. */
static __always_inline struct task_ids read_ids(struct task_struct *task)
{
	struct task_ids ids;

	bpf_core_read(&ids, sizeof(ids), &task->pid);
	if (bpf_core_field_offset(task->tgid) != bpf_core_field_offset(task->pid) + sizeof(ids.pid))
		ids.tgid = BPF_CORE_READ(task, tgid);
	return ids;
}

SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	struct task_ids ids = read_ids(task);
	uint32_t id = ids.pid;

	if (!may_be_target(task, id, ids.tgid))
		return 0;

	struct waiter *waiter = find_record(id);

	if (!waiter && !is_on_cpu(task))
		waiter = add_waiter(id, task, false);
	if (!waiter)
		return 0;
	waiter->has_waking = true;
	if (!waiter->since || waiter->state == STATE_RUNNABLE || waiter->woken)
		return 0;

	uint64_t now = bpf_ktime_get_ns();

	waiter->woken = now;
	if (may_have_tick(waiter, now))
		sample_waker(context, task, id, waiter, now);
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
