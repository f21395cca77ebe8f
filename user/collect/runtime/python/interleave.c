#include "collect/runtime/python/interleave.h"

/* No stack that could not be followed to its end is believed to go on for further than this. */
#define MAX_UNSEEN_STACK_BYTES (64 << 20)

struct interleaving {
	const struct python_build *build;
	const struct user_stack *native;
	const struct user_stack *functions;
	struct user_stack interleaved;
	/* The first of each that has not been taken. */
	size_t next_native;
	size_t next_function;
};

static bool is_eval_frame(const struct python_build *build, const struct user_frame *frame)
{
	return frame->mapping && frame->address - build->eval_start < build->eval_size;
}

static void take(struct interleaving *state, const struct user_stack *from, size_t *next, size_t end)
{
	for (; *next < end; ++*next) {
		struct user_frame frame = *user_stack_at(from, *next);

		if (frame.info)
			frame_info_ref(frame.info);
		if (frame.info || from == state->native)
			*user_stack_add(&state->interleaved) = frame;
	}
}

/* Unlike a name, the anchor also finds the interpreter's cold parts, which have no symbol once stripped. */
static bool holds_anchor(const struct interleaving *state, size_t index, uint64_t anchor)
{
	const struct user_frame *frame = user_stack_at(state->native, index);

	return index + 1 < state->native->count && frame->sp && frame->sp <= anchor && anchor < frame[1].sp &&
	       frame->address - state->build->text_start < state->build->text_size;
}

/* The native frame that ran the functions up to @end, or the count of frames if there is none. */
static size_t find_native(const struct interleaving *state, size_t end)
{
	bool has_anchor = end < state->functions->count;
	size_t index = state->next_native;

	while (index < state->native->count &&
	       !(has_anchor ? holds_anchor(state, index, user_stack_at(state->functions, end)->sp)
			    : is_eval_frame(state->build, user_stack_at(state->native, index))))
		index++;
	return index;
}

/* With -X perf each call goes through a trampoline, which stands for the same function. */
static bool is_trampoline(const struct user_stack *stack, size_t index)
{
	const struct user_frame *frame = index < stack->count ? user_stack_at(stack, index) : NULL;

	return frame && frame->mapping && !frame->mapping->file && !frame->info;
}

size_t python_count_runs(const struct python_build *build, const struct user_stack *stack)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->count; i++)
		count += is_eval_frame(build, user_stack_at(stack, i)) && !is_trampoline(stack, i + 1);
	return count;
}

/* Where the native walk stopped short, the functions above are still callers, with a gap below them. */
static bool take_unseen_callers(struct interleaving *state, size_t end)
{
	uint64_t sp = user_stack_last(state->native)->sp;

	if (state->native->stop == STOP_ROOT || end == state->functions->count || !sp ||
	    user_stack_at(state->functions, end)->sp - sp > MAX_UNSEEN_STACK_BYTES)
		return false;
	take(state, state->native, &state->next_native, state->native->count);
	*user_stack_add(&state->interleaved) = (struct user_frame){ 0 };
	take(state, state->functions, &state->next_function, state->functions->count);
	return true;
}

static bool interleave_run(struct interleaving *state)
{
	size_t end = state->next_function;

	while (end < state->functions->count && user_stack_at(state->functions, end)->info)
		end++;
	/* An interpreter that is starting or finishing, or the end of the list, has no function. */
	if (end == state->next_function) {
		state->next_function++;
		return true;
	}

	size_t index = find_native(state, end);

	if (index == state->native->count)
		return take_unseen_callers(state, end);
	take(state, state->native, &state->next_native, index);
	take(state, state->functions, &state->next_function, end);
	state->next_native = index + 1 + is_trampoline(state->native, index + 1);
	return true;
}

bool python_interleave(const struct python_build *build, struct user_stack *stack,
		       const struct user_stack *functions, bool is_cut)
{
	struct interleaving state = { .build = build, .native = stack, .functions = functions };
	bool fits = functions->count && (is_cut || !user_stack_last(functions)->info);

	while (fits && state.next_function < functions->count)
		fits = interleave_run(&state);
	/* A cut list with no function in it would leave not even the leaf. */
	fits = fits && (!is_cut || state.interleaved.count);
	if (fits) {
		if (is_cut)
			stack->stop = STOP_DEPTH_LIMIT;
		else
			take(&state, stack, &state.next_native, stack->count);
		user_stack_cut(stack, 0);
		for (size_t i = 0; i < state.interleaved.count; i++)
			*user_stack_add(stack) = state.interleaved.frames[i];
		state.interleaved.count = 0;
	}
	user_stack_deinit(&state.interleaved);
	return fits;
}
