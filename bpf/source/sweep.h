/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Lists the target threads that are in the middle of a wait (see include/swept_thread.h). It is a task
 * iterator: the kernel runs it for each thread of the recorder's PID namespace, within the recorder's read().
 * It changes nothing, and reads no user memory.
 */
#pragma once

#include "swept_thread.h"

#include "source/scheduler.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___swept {
	int exit_state;
	unsigned long nvcsw;
	unsigned long nivcsw;
	int wake_cpu;
};

#pragma clang attribute pop

/* The program's context: struct bpf_iter__task. */
struct task_iteration {
	struct {
		struct seq_file *output;
	} * meta;
	struct task_struct *task;
};

struct sweep_space {
	struct saved_registers saved;
	union {
		struct thread_snapshot thread;
		uint8_t bytes[sizeof(struct thread_snapshot) + sizeof(uint64_t[MAX_KERNEL_FRAMES])];
	};
};

/* The recorder makes one pass at a time. */
ARRAY(sweep_request, sizeof(struct sweep_request), 0);
ARRAY(sweep_space, sizeof(struct sweep_space), 0);

static __always_inline bool has_tick_by(uint32_t id, const struct waiter *waiter,
					const struct wall_span *span, uint64_t time)
{
	return tick_at(id, waiter, span, time) != tick_at(id, waiter, span, 0);
}

/* Fills in the head of @thread, if the request picks @task. */
static __always_inline bool pick_waiter(struct thread_snapshot *thread, struct task_struct *task,
					const struct sweep_request *request)
{
	const struct wall_span *shared = array_entry(&wall_span, 0);
	struct task_struct___swept *swept = (void *)task;
	struct swept_wait *wait = &thread->wait;
	uint32_t id = task->pid;
	struct waiter waiter;

	if (!shared || swept->exit_state || !may_be_target(task, id, task->tgid))
		return false;

	struct wall_span span = steady_span(shared);

	if (!find_waiter(task, &span, &waiter) || !has_tick_by(id, &waiter, &span, request->until))
		return false;
	wait->has_snapshot = !has_tick_by(id, &waiter, &span, request->known_until);
	if (!wait->has_snapshot && !request->lists_known)
		return false;
	identify_other(&wait->task, task);
	if (!is_target(&wait->task, task))
		return false;

	struct mm_struct *memory = task->mm;

	wait->task.layout = memory ? memory->start_stack ^ memory->end_code : 0;
	wait->ticks = count_wait(id, &waiter, &span, request->until);
	wait->switches = swept->nvcsw + swept->nivcsw;
	wait->period_ns = settings.period_ns;
	wait->state = waiter.state;
	wait->event = settings.wall_event;
	wait->cpu = bpf_core_field_exists(swept->wake_cpu) ? swept->wake_cpu : 0;
	thread->global_id = id;
	thread->since = waiter.since;
	return true;
}

/* As load_user_state() and call_walker() do it for the running task. Returns the sample's flags. */
static __always_inline uint8_t take_user_state(struct sweep_space *space, struct task_struct *task)
{
	struct thread_snapshot *thread = &space->thread;
	struct mm_struct *memory = BPF_CORE_READ(task, mm);
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const void *original = (void *)user_registers_address(task);

	if (!memory || (BPF_CORE_READ(task, flags) & PF_KTHREAD))
		return 0;
	if (!BPF_CORE_READ(memory, start_code))
		return SAMPLE_IN_EXEC;
	if (bpf_probe_read_kernel(&space->saved, sizeof(space->saved), original) ||
	    (!space->saved.ip && !space->saved.sp))
		return 0;
	load_registers(&thread->registers, &space->saved, original, true);
	thread->registers.valid = ALL_REGISTERS;
	thread->registers.interrupted = true;
	thread->thread_pointer = thread_pointer(task);
	thread->tid_address = (uint64_t)BPF_CORE_READ(task, clear_child_tid);
	thread->own_tid = upid_at(pid, BPF_CORE_READ(pid, level)).nr;
	thread->stack_height = lower(BPF_CORE_READ(memory, start_stack) + 8 - space->saved.sp,
				     thread->thread_pointer - space->saved.sp);
	return SAMPLE_HAS_USER_STACK | (saved_is_32_bit(&space->saved) ? SAMPLE_32_BIT : 0);
}

/* Returns the snapshot's size. */
static __always_inline uint64_t take_snapshot(struct sweep_space *space, struct task_struct *task)
{
	struct sample *sample = &space->thread.sample;

	*sample = (struct sample){ .task = space->thread.wait.task };

	long taken = bpf_get_task_stack(task, sample->frames, MAX_KERNEL_FRAMES * 8, 0);
	uint64_t bytes = taken > 0 ? taken : 0;

	sample->kernel_frames = bytes / 8;
	/* Under a kernel stack that was cut, user frames would be false callers. */
	if (bytes >= (uint64_t)settings.max_kernel_frames * 8)
		sample->stop = STOP_KERNEL_DEPTH;
	else
		sample->flags = take_user_state(space, task);
	return sizeof(space->thread) + bytes;
}

SEC("iter/task")
int sweep_task(struct task_iteration *context)
{
	const struct sweep_request *request = array_entry(&sweep_request, 0);
	struct sweep_space *space = array_entry(&sweep_space, 0);
	struct task_struct *task = context->task;

	if (!task || !request || !space || !pick_waiter(&space->thread, task, request))
		return 0;

	uint64_t size =
		space->thread.wait.has_snapshot ? take_snapshot(space, task) : sizeof(struct swept_wait);

	OPAQUE(size);
	if (size <= sizeof(space->bytes))
		bpf_seq_write(context->meta->output, space->bytes, size);
	return 0;
}
