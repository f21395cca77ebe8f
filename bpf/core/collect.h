/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Takes a sample of the running task, whatever its cause. A source (see source/) decides whether there is to
 * be one, and calls collect(). The sample then passes through up to three programs, joined by tail calls:
 *
 *  1. The source's entry point, in collect(), takes the kernel stack and the user registers.
 *  2. The source's second program, in finish_sample(), walks the native user stack.
 *  3. The walker of the process's runtime, if it has one, reads that runtime's frames.
 *
 * If a process has no walker and its stack must be copied, it may be new. The recognizer (see known_file.h)
 * then takes the walker's place, and passes the sample on to a walker or back to the second program.
 *
 * Whichever is last delivers the sample. Tail calls join only programs of one type, so each source has its
 * own table of programs, with its second program in slot 0 and each walker at its runtime's id.
 *
 * On arm64 before Linux 6.0, a program that calls subprograms cannot make a tail call. So the entry point has
 * no subprograms, and on such a kernel it calls a walker directly and leaves the native stack to a copy.
 *
 * The kernel never runs one perf event's program inside another's, not even in an NMI. But a perf event can
 * interrupt a tracepoint's program. A sample that finds the workspace in use is counted as lost.
 */
#pragma once

#include "core/output.h"
#include "core/task.h"
#include "core/walk.h"

/* A kernel thread has no user side. Nor has a task in exec, between its old memory and its new program. */
static __always_inline bool load_user_state(struct workspace *space, struct task_struct *task, bool in_kernel)
{
	struct mm_struct *memory = READ(task, mm);

	if (in_kernel && (!memory || (READ(task, flags) & PF_KTHREAD)))
		return false;
	if (in_kernel && !READ(memory, start_code)) {
		space->sample.flags = SAMPLE_IN_EXEC;
		return false;
	}
	space->sample.task.layout = READ(memory, start_stack) ^ READ(memory, end_code);

	const void *original = (void *)user_registers_address(task);

	if (bpf_probe_read_kernel(&space->saved, sizeof(space->saved), original))
		return false;
	/* io_uring's workers belong to a process, but never run its code. */
	if (!space->saved.ip && !space->saved.sp)
		return false;
	load_registers(&space->registers, &space->saved, original, in_kernel);
	space->registers.valid = ALL_REGISTERS;
	space->registers.interrupted = true;
	return true;
}

static __always_inline void take_kernel_stack(void *context, struct workspace *space)
{
	long bytes = bpf_get_stack(context, space->sample.frames, MAX_KERNEL_FRAMES * 8, 0);

	if (bytes <= 0) {
		space->sample.frames[0] = space->ip;
		space->sample.stop = STOP_UNREADABLE;
		bytes = 8;
	} else if (bytes >= (long)settings.max_kernel_frames * 8) {
		space->sample.stop = STOP_KERNEL_DEPTH;
	}
	space->frame_count = space->sample.kernel_frames = (uint64_t)bytes / 8;
}

static __always_inline void take_frame_pointer_stack(void *context, struct workspace *space)
{
	uint64_t first = space->sample.kernel_frames % (MAX_KERNEL_FRAMES + 1);
	long bytes =
		bpf_get_stack(context, &space->sample.frames[first], MAX_KERNEL_FRAMES * 8, BPF_F_USER_STACK);

	push_frame(space, space->registers.ip);
	space->sample.flags |= SAMPLE_UNCHECKED;
	if (bytes > 0) {
		space->sample.user_frames = (uint64_t)bytes / 8;
		space->frame_count = first + space->sample.user_frames;
	}
}

static __always_inline void begin_user_stack(void *context, struct workspace *space)
{
	struct sample *sample = &space->sample;
	bool known = find_process(space);

	/* User space must learn of a new process soon, to open its files while they are still there. */
	space->wants_upload = !known && sample->task.pid;
	/* The native walk changes them. */
	space->walker.registers = space->registers;
	sample->flags = SAMPLE_HAS_USER_STACK;
	if (saved_is_32_bit(&space->saved))
		sample->flags |= SAMPLE_32_BIT;

	if (settings.unwind == UNWIND_NONE || (sample->flags & SAMPLE_32_BIT) || !sample->task.pid) {
		push_frame(space, space->registers.ip);
		sample->stop = settings.unwind == UNWIND_NONE ? STOP_NOT_UNWOUND : STOP_NO_RULE;
	} else if (settings.unwind == UNWIND_FP) {
		take_frame_pointer_stack(context, space);
	} else if (settings.unwind == UNWIND_AUTO && known &&
		   (settings.mixes_calls || !space->walker.settings.walker)) {
		space->awaits_walk = true;
	} else {
		sample->flags |= SAMPLE_HAS_COPY;
	}
}

/* Finds the top of the stack that is to be copied. A thread's control block lies just above its stack. */
static __always_inline void plan_copy(struct workspace *space)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	uint64_t sp = space->registers.value[REGISTER_SP];

	space->stack_height = lower(BPF_CORE_READ(task, mm, start_stack) + 8 - sp, thread_pointer(task) - sp);
	space->outer_copies = space->wants_upload ? settings.outer_copies : 0;
}

static __always_inline void note_program(struct workspace *space, struct mm_struct *memory)
{
	space->program_start = BPF_CORE_READ(memory, start_code);
	space->program_key = program_key(space->program_start, BPF_CORE_READ(memory, end_code),
					 BPF_CORE_READ(memory, start_data), BPF_CORE_READ(memory, end_data));
}

/* Returns only if neither a walker nor the recognizer is loaded for the process. */
static __always_inline void call_walker(void *context, void *programs, struct workspace *space)
{
	struct walker_input *input = &space->walker;
	struct sample *record = walker_sample(input);
	struct task_struct *task = current_task();
	struct pid *pid = READ(task, thread_pid);
	uint32_t level = READ(pid, level);

	/* Linux 6.1 allows no indexing from a pointer that was loaded directly. */
	input->own_tid = level ? upid_at(BPF_CORE_READ(task, thread_pid), level).nr : READ(task, pid);
	input->thread_pointer = thread_pointer(task);
	if (THREAD_POINTER_CAN_BE_STALE)
		input->tid_address = (uint64_t)BPF_CORE_READ(task, clear_child_tid);
	*record = space->sample;
	record->kernel_frames = 0;
	record->flags = SAMPLE_HAS_USER_STACK | SAMPLE_IS_RUNTIME_DATA;
	record->runtime = input->settings.walker;
	record->guessed_text = 0;
	if (!input->settings.walker)
		note_program(space, BPF_CORE_READ(task, mm));
	bpf_tail_call(context, programs, input->settings.walker ?: RECOGNIZER_SLOT);
}

/*
 * Takes a sample of a target. @head has its time, weight, event, task and role, and zeros for all that has to
 * do with stacks. @programs is the source's table. @ip is 0 if the task was not interrupted in its own code.
 * Preemption must be off, so that a program which interrupts this one ends before it.
 */
static __always_inline void collect(void *context, void *programs, const struct sample *head, uint64_t ip,
				    bool in_kernel)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space || space->is_busy) {
		count_lost(sample_ticks(head));
		return;
	}
	space->is_busy = true;
	COMPILER_BARRIER();
	space->sample = *head;
	space->ip = ip;
	space->frame_count = 0;
	space->awaits_walk = space->wants_upload = space->in_runtime = false;
	if (in_kernel)
		take_kernel_stack(context, space);
	/* Under a kernel stack that was cut, user frames would be false callers. */
	if (space->sample.stop == STOP_ROOT && head->role <= ROLE_WAKER &&
	    load_user_state(space, current_task(), in_kernel))
		begin_user_stack(context, space);
	if (space->sample.flags & SAMPLE_HAS_COPY) {
		plan_copy(space);
		call_walker(context, programs, space);
	}
	bpf_tail_call(context, programs, 0);
	/* The kernel empties the table when the recorder closes it. */
	count_lost(sample_ticks(head));
	space->is_busy = false;
}

/*
 * The body of a source's second program. A kernel without bpf_loop refuses a program that mentions a
 * callback, even in dead code, so a source has one with each value of @can_walk.
 */
static __always_inline int finish_sample(void *context, void *programs, bool can_walk)
{
	struct workspace *space = can_walk ? this_cpu(&workspaces) : NULL;

	if (space && space->awaits_walk) {
		walk_stack(space);

		bool is_unfinished = space->sample.flags & SAMPLE_HAS_COPY;

		if (is_unfinished)
			plan_copy(space);
		if (settings.mixes_calls && (is_unfinished || space->in_runtime))
			call_walker(context, programs, space);
	}
	return deliver(context);
}
