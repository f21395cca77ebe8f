/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Walks the running thread's Python frames, which are on the heap and do not last. Loops are nested global
 * functions, which every kernel has and verifies only once.
 */
#pragma once

#include "runtime/common/walk.h"

#define STEPS_IN_A_RUN 64
#define RUNS_IN_A_STRETCH 96
/* Each ends with a record of pieces. What does not fit is described at later ticks. */
#define MAX_STRETCHES 4
/* In 3.11, a value of the byte after @frame_entry. */
#define OWNED_BY_GENERATOR 1

static __always_inline uint64_t read_pointer(uint64_t address)
{
	uint64_t value;

	bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}

static __always_inline struct python_stack *python_stack_of(struct python_space *python)
{
	uint64_t count = python_sample(python)->user_frames;

	OPAQUE(count);
	if (count > MAX_USER_FRAMES)
		count = MAX_USER_FRAMES;
	OPAQUE(count);
	return (void *)&python_sample(python)->frames[count];
}

static __always_inline void push_entry(struct python_space *python, struct python_entry entry)
{
	struct python_stack *stack = python_stack_of(python);
	uint64_t index = stack->count;

	OPAQUE(index);
	if (index >= MAX_PYTHON_ENTRIES) {
		python->state = PYTHON_FAILED;
		return;
	}
	stack->entries[index] = entry;
	stack->count++;
}

/* Returns its current frame, or 0. */
static __always_inline uint64_t enter_cframe(struct python_space *python, uint64_t cframe)
{
	if (!cframe ||
	    !read_user(python->scratch, cframe, python->layout.cframe_previous + 8, PYTHON_HEAD_BYTES))
		return 0;
	python->cframe = cframe;
	python->outer_cframe = python_word(python->scratch, python->layout.cframe_previous);
	return python_word(python->scratch, python->layout.cframe_frame);
}

/*
 * Starts the walk if @thread is the running thread's state, and has frames. The first releases of 3.11 leave
 * the parent's id in it after a fork, but on x86-64 its pthread is the thread pointer.
 */
__noinline int try_thread(uint64_t thread)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return 0;

	struct python_space *python = &space->python;
	const struct python_layout *layout = &python->layout;

	python->thread = 0;
	if (!thread || !read_user(python->scratch, thread, layout->thread_size, PYTHON_HEAD_BYTES))
		return 0;
	python->thread = python_word(python->scratch, layout->thread_next);
	if (python_word(python->scratch, layout->thread_tid) != python->tid &&
	    python_word(python->scratch, layout->thread_pthread) != python->pthread)
		return 0;
	python->frame = python_word(python->scratch, layout->thread_frame);
	if (layout->has_cframes)
		python->frame = enter_cframe(python, python->frame);
	if (python->frame) {
		python->threads[space->sample.task.tid % CACHED_THREADS] = thread;
		python->state = PYTHON_WALKING;
	}
	return 0;
}

static __always_inline void search_on(struct python_space *python)
{
	if (python->thread) {
		try_thread(python->thread);
	} else if (python->interpreter) {
		python->thread = read_pointer(python->interpreter + python->layout.interpreter_threads);
		python->interpreter = read_pointer(python->interpreter + python->layout.interpreter_next);
	} else {
		python->state = python->frame_count ? PYTHON_DONE : PYTHON_FAILED;
	}
}

__noinline int push_function(uint64_t code, uint64_t instruction)
{
	struct workspace *space = this_cpu(&workspaces);

	/* From 3.14 the pointer's low bits say how it is counted. */
	if (!space || !meet_code(code & ~7))
		return false;

	struct python_space *python = &space->python;
	struct python_stack *stack = python_stack_of(python);
	uint64_t offset = instruction - python->code - python->layout.code_bytecode;
	bool is_inside = offset < 2 * python_word(python->head, python->layout.object_size);

	if (!python->frame_count++ && is_inside)
		stack->has_window = read_user(stack->window, instruction + 2 - PYTHON_WINDOW_BYTES,
					      PYTHON_WINDOW_BYTES, PYTHON_WINDOW_BYTES);
	/* Before 3.13 a function that has not begun points just before its first instruction. */
	push_entry(python, (struct python_entry){ .value = python->fingerprint,
						  .offset = is_inside    ? offset
							    : offset + 2 ? UINT32_MAX
									 : 0 });
	return true;
}

/* Follows a frame of 3.11 that is marked as the first of its _PyCFrame. Returns the state that it leaves. */
static __always_inline int leave_cframe(struct python_space *python, bool is_generator)
{
	uint64_t cframe = python->cframe, outer = python->outer_cframe;

	if (enter_cframe(python, outer) == python->frame) {
		push_entry(python, (struct python_entry){ .value = cframe, .is_anchor = true });
		return python->state;
	}
	python->cframe = cframe;
	python->outer_cframe = outer;
	/*
	 * A generator that passes a throw() on is linked above the thrower, with the mark of its last run.
	 * Any other frame is stale: the interpreter links a _PyCFrame just before it fills it in.
	 */
	return is_generator ? python->state : PYTHON_FAILED;
}

/*
 * Frames other than generators' lie in a stack of their own, each caller just below its callee. A read costs
 * more than the bytes that it copies, so one read takes many.
 */
static __always_inline const uint8_t *read_frame(struct python_space *python, uint64_t frame)
{
	uint64_t callee = python->callee;

	python->callee = frame;
	if (frame < python->block_start || frame >= callee) {
		uint64_t below = callee - frame < FRAME_BLOCK_BYTES / 2
					 ? lower(frame % STACK_PAGE_BYTES, FRAME_BLOCK_BYTES - 8)
					 : 0;

		python->block_start = frame - below;
		if (!read_user(python->block, frame - below, below + python->layout.frame_size,
			       sizeof(python->block)))
			return NULL;
	}
	return &python->block[(frame - python->block_start) & (FRAME_BLOCK_BYTES - 8)];
}

/* Returns the state that it leaves. */
__noinline int walk_python_frame(void)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return PYTHON_FAILED;

	struct python_space *python = &space->python;
	const struct python_layout *layout = &python->layout;
	uint64_t frame = python->frame;

	/* The thread may have come from an older interpreter, where it has another state. */
	if (!frame) {
		python->thread = 0;
		return python->interpreter ? PYTHON_SEARCHING : PYTHON_DONE;
	}

	const uint8_t *bytes = frame % 8 ? NULL : read_frame(python, frame);

	if (!bytes)
		return PYTHON_FAILED;

	bool is_entry = bytes[layout->frame_entry] >= layout->least_entry;
	bool is_generator = bytes[layout->frame_entry + 1] == OWNED_BY_GENERATOR;

	python->frame = python_word(bytes, layout->frame_previous);
	if (is_entry && layout->entry_is_dummy) {
		push_entry(python, (struct python_entry){ .value = frame, .is_anchor = true });
		return python->state;
	}
	if (python->frame_count >= MAX_PYTHON_FRAMES) {
		python_stack_of(python)->is_cut = true;
		return PYTHON_DONE;
	}
	if (!push_function(python_word(bytes, layout->frame_code),
			   python_word(bytes, layout->frame_instruction)))
		return PYTHON_FAILED;
	return is_entry ? leave_cframe(python, is_generator) : python->state;
}

/* Returns whether there is more to do. */
__noinline int python_step(void)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return false;

	struct python_space *python = &space->python;

	if (python->unsent)
		describe_next_part(python);
	else if (python->state == PYTHON_SEARCHING)
		search_on(python);
	else
		python->state = walk_python_frame();
	return python->state <= PYTHON_WALKING;
}

__noinline int python_run(void)
{
	for (int i = 0; i < STEPS_IN_A_RUN; i++)
		if (!python_step())
			return false;
	return true;
}

__noinline int python_stretch(void)
{
	for (int i = 0; i < RUNS_IN_A_STRETCH; i++)
		if (!python_run())
			break;
	return 0;
}

__noinline int begin_python_walk(void)
{
	struct workspace *space = this_cpu(&workspaces);
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	if (!space)
		return 0;

	struct python_space *python = &space->python;

	*python_sample(python) = space->sample;
	python_sample(python)->kernel_frames = 0;
	python_sample(python)->flags = SAMPLE_HAS_USER_STACK | SAMPLE_IS_RUNTIME_DATA;
	*python_stack_of(python) =
		(struct python_stack){ .record = PYTHON_STACK, .salt = python->layout.salt };
	*pieces_of(space) = (struct python_pieces){ .record = PYTHON_PIECES };
	python->tid = upid_at(pid, BPF_CORE_READ(pid, level)).nr;
	python->pthread = thread_pointer(task);
	python->code = python->file = python->unsent = python->frame_count = python->callee = 0;
	python->state = PYTHON_SEARCHING;

	uint64_t newest = read_pointer(python->layout.interpreters);

	/* With several interpreters, the state that was found last time may not be the only one. */
	if (!read_pointer(newest + python->layout.interpreter_next))
		try_thread(python->threads[space->sample.task.tid % CACHED_THREADS]);
	python->thread = 0;
	python->interpreter = python->state == PYTHON_SEARCHING ? newest : 0;
	return 0;
}

static __always_inline void send_pieces(struct tick_context *context, struct workspace *space)
{
	struct python_pieces *pieces = pieces_of(space);

	space->sample.flags |= SAMPLE_IS_RUNTIME_DATA;
	if (pieces->size && !send(context, space, sizeof(*pieces) + pieces->size))
		space->python.losses++;
	space->sample.flags &= ~SAMPLE_IS_RUNTIME_DATA;
	pieces->size = 0;
}

/* Sends the thread's Python frames ahead of its tick, if it has any and they are sound. */
static __always_inline void send_python_stack(struct tick_context *context, struct workspace *space)
{
	struct python_space *python = &space->python;

	begin_python_walk();
	for (int i = 0; i < MAX_STRETCHES; i++) {
		python_stretch();
		send_pieces(context, space);
		if (python->state != PYTHON_FULL)
			break;
		python->state = PYTHON_WALKING;
	}
	/* The function at hand counts as described, and is not. */
	if (python->unsent)
		python->described[slot_of(python->fingerprint, DESCRIBED_CODE_BITS)] = 0;

	struct python_stack *stack = python_stack_of(python);
	uint64_t size = sizeof(python->padding[1]) + sizeof(struct sample) +
			python_sample(python)->user_frames * 8 + sizeof(*stack) +
			stack->count * sizeof(*stack->entries);

	OPAQUE(size);
	if (python->state == PYTHON_DONE && size <= sizeof(python->padding[1]) + sizeof(python->record))
		bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, &python->padding[1], size);
}
