/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The entry points: a tick, a fork, and a look at the recorder itself. */
#include "core/output.h"
#include "core/task.h"
#include "core/walk.h"
#include "runtime/python/python.bpf.c"
#include "source/perf_event.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Run once, by the recorder, in its own context. */
SEC("raw_tp")
int meet_recorder(void *context __attribute__((unused)))
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	recorder.pid_level = BPF_CORE_READ(pid, level);
	recorder.pid_namespace = upid_at(pid, recorder.pid_level).ns;
	recorder.exec_id = BPF_CORE_READ(task, self_exec_id);
	return 0;
}

/* The child has not run yet. Its id may have been a target's, so its bits are cleared as well as set. */
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (struct task_struct *)context->args[0];
	struct task_struct *child = (struct task_struct *)context->args[1];
	uint32_t id = thread_id(child);

	set_target(id, TARGET_THREAD, false);
	set_target(id, TARGET_PROCESS,
		   !settings.no_inherit && id == process_id(child) &&
			   in_target_map(process_id(parent), TARGET_PROCESS));
	return 0;
}

/* Kernel threads have no user side. exec has none from when it drops the old memory until the new is loaded.
 */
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

static __always_inline void take_kernel_stack(struct tick_context *context, struct workspace *space)
{
	long bytes = bpf_get_stack(context, space->sample.frames, MAX_KERNEL_FRAMES * 8, 0);

	if (bytes <= 0) {
		space->sample.frames[0] = context->saved.ip;
		space->sample.stop = STOP_UNREADABLE;
		bytes = 8;
	} else if (bytes >= (long)settings.max_kernel_frames * 8) {
		space->sample.stop = STOP_KERNEL_DEPTH;
	}
	space->frame_count = space->sample.kernel_frames = (uint64_t)bytes / 8;
}

static __always_inline void take_frame_pointer_stack(struct tick_context *context, struct workspace *space)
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

static __always_inline void take_user_stack(struct tick_context *context, struct workspace *space,
					    bool can_walk)
{
	struct sample *sample = &space->sample;
	bool known = find_process(space);

	/* User space must hear of a new process soon, to open its files while they are still there. */
	space->teachable = !known && sample->task.pid;
	space->in_runtime = false;
	sample->flags = SAMPLE_HAS_USER_STACK;
	if (saved_is_32_bit(&space->saved))
		sample->flags |= SAMPLE_32_BIT;

	if (settings.unwind == UNWIND_NONE || (sample->flags & SAMPLE_32_BIT) || !sample->task.pid) {
		push_frame(space, space->registers.ip);
		sample->stop = settings.unwind == UNWIND_NONE ? STOP_NOT_UNWOUND : STOP_NO_RULE;
	} else if (settings.unwind == UNWIND_FP) {
		take_frame_pointer_stack(context, space);
	} else if (can_walk && known) {
		walk_stack(space);
	} else {
		sample->flags |= SAMPLE_HAS_COPY;
	}
	if (known && space->python.layout.interpreters &&
	    (space->in_runtime || (sample->flags & SAMPLE_HAS_COPY)))
		send_python_stack(context, space);
}

/* Starts the sample, or counts why there is none. */
static __always_inline bool is_wanted(struct tick_context *context, struct workspace *space,
				      struct cpu_report *report, struct task_struct *task)
{
	struct sample *sample = &space->sample;
	uint64_t global_ids = bpf_get_current_pid_tgid();
	uint64_t event = (settings.event_count > 1 ? bpf_get_attach_cookie(context) : 0) % MAX_EVENTS;
	uint8_t pacing = settings.pacing[event];
	uint64_t now = bpf_ktime_get_ns();
	uint64_t periods = 0;

	if (pacing == PACED_BY_CLOCK) {
		periods = repeats_late_tick(context, space, now) ? 0 : ticks_due(report, now);
		if (!periods)
			return false;
	}
	if (!global_ids && on_own_stack(task, context->saved.sp)) {
		report->idle += periods;
		return false;
	}
	*sample =
		(struct sample){ .time = now, .weight = context->period, .stop = STOP_ROOT, .event = event };
	identify(&sample->task, task, global_ids);
	if (!is_target(&sample->task)) {
		report->other_tasks += periods;
		return false;
	}
	if (pacing == PACED_BY_CLOCK) {
		report->timer_missed += periods - 1;
		sample->weight = settings.period_ns;
	} else if (pacing == PACED_BY_CHANCE) {
		sample->weight = weight_by_chance(&space->chances[event], now);
	}
	return sample->weight;
}

static __always_inline int take_sample(struct tick_context *context, bool can_walk)
{
	struct workspace *space = this_cpu(&workspaces);
	struct cpu_report *report = this_cpu(&reports);
	struct task_struct *task = current_task();

	if (!space || !report || !is_wanted(context, space, report, task))
		return 0;

	struct sample *sample = &space->sample;
	bool in_kernel = !saved_in_user_mode(&context->saved);

	space->frame_count = 0;
	space->teachable = false;
	if (in_kernel)
		take_kernel_stack(context, space);
	/* Under a kernel stack that was cut, user frames would be false callers. */
	if (sample->stop == STOP_ROOT && load_user_state(space, task, in_kernel))
		take_user_stack(context, space, can_walk);
	if (!deliver(context, space, context->saved.ip))
		report->lost++;
	if (space->teachable)
		ring_doorbell(space);
	return 0;
}

SEC("perf_event")
int tick_and_walk(struct tick_context *context)
{
	return take_sample(context, true);
}

/* A kernel without bpf_loop refuses a program that mentions a callback, even in dead code. */
SEC("perf_event")
int tick(struct tick_context *context)
{
	return take_sample(context, false);
}
