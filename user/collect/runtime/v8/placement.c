#include "collect/runtime/v8/placement.h"

#include "collect/runtime/v8/function.h"

/* What the walker says of one native frame. Either may be NULL. */
struct report {
	const struct walker_entry *function, *anchor;
};

struct placing {
	struct walked_process *process;
	const struct walker_stack *stack;
	const struct user_stack *native;
	struct report *reports;
	struct user_stack placed;
	uint64_t most_reads;
	bool lacks_frames;
};

static bool is_v8_frame(const struct walked_process *process, const struct user_frame *frame)
{
	return v8_is_generated(frame) || v8_is_builtin(process, frame);
}

/* Generated code that no builtin has called is something else's, such as a regular expression of PCRE. */
enum native_role v8_role_of(const struct walked_process *process, const struct user_stack *native,
			    size_t index)
{
	const struct user_frame *frame = user_stack_at(native, index);
	bool knows_builtins = v8_build_of(process)->builtins.size;

	return (knows_builtins ? v8_is_builtin(process, frame) : v8_is_generated(frame)) ? ROLE_INTERPRETER
											 : ROLE_NONE;
}

/* A frame's record ends where its caller's stack pointer was. Returns the count of frames if none has it. */
static size_t find_frame(const struct user_stack *native, size_t start, uint64_t record)
{
	size_t index = start;

	/* The walker goes back when a chain turns out to be stale. */
	if (user_stack_at(native, index)->sp > record)
		index = 0;
	while (index + 1 < native->count && user_stack_at(native, index + 1)->sp != record + V8_RECORD_BYTES)
		index++;
	return index + 1 < native->count ? index : native->count;
}

static void match_reports(struct placing *state)
{
	const struct walker_entry *entries = state->stack->entries, *function = NULL;
	size_t start = 0;

	for (const struct walker_entry *entry = entries; entry < entries + state->stack->count; entry++) {
		if (entry->kind == ENTRY_FUNCTION)
			function = entry;
		if (entry->kind != ENTRY_STACK_ANCHOR)
			continue;

		struct report report = { g_steal_pointer(&function), entry };
		size_t index = find_frame(state->native, start, entry->value);

		if (index == state->native->count)
			continue;
		start = index;
		if (report.function && (report.function->flags & V8_IS_FRAMELESS) &&
		    (index || !v8_is_generated(state->native->frames)))
			continue;
		if (!state->reports[index].function)
			state->reports[index] = report;
	}
}

/*
 * Whether the offset of the interpreted frame at @index is up to date. A handler saves it before it calls a
 * function or a builtin, but not before it calls C.
 */
static bool has_true_offset(const struct placing *state, size_t index, const struct walked_frame *frame)
{
	if (frame->flags & V8_IS_IN_HANDLER)
		return index == 1 && v8_is_builtin(state->process, state->native->frames);
	return (index >= 1 && state->reports[index - 1].function) ||
	       (index >= 2 && is_v8_frame(state->process, user_stack_at(state->native, index - 2)));
}

/* Generated code is known by its address and witness. Anything else that runs a script's function is a
 * builtin. */
static void locate(const struct placing *state, size_t index, struct walked_frame *frame)
{
	const struct report *report = &state->reports[index];

	frame->native = user_stack_at(state->native, index);
	if (!has_true_offset(state, index, frame))
		frame->offset = NO_OFFSET;
	if (!v8_is_generated(frame->native)) {
		if (frame->flags & V8_HAS_BYTECODE && !frame->function->is_internal)
			frame->tier = TIER_INTERPRETED;
		return;
	}
	for (const struct walker_entry *entry = report->function + 1; entry < report->anchor; entry++) {
		if (entry->value == frame->native->address) {
			frame->flags |= V8_HAS_WITNESS | (index ? 0 : V8_IS_LEAF);
			frame->variant = entry->offset;
		}
	}
}

/*
 * A builtin that only jumps on, as those that make calls do, gives the unwinder no way to its caller's
 * address, and so seems to be the frame of that function. The walker has seen what is on top of its stack.
 */
static void guess_caller(const struct placing *state, struct walked_frame *frame, struct user_frame *caller)
{
	const struct walker_entry *last = state->reports->anchor - 1;

	if (last->kind != ENTRY_CODE_ANCHOR)
		return;
	*caller = (struct user_frame){ .address = last->value,
				       .mapping = process_code_mapping(state->process->code, last->value) };
	if (v8_is_generated(caller)) {
		frame->native = caller;
		frame->flags |= V8_HAS_WITNESS | V8_IS_GUESSED;
		frame->variant = last->offset;
	}
}

static void keep_native(struct placing *state, size_t index)
{
	struct user_frame frame = *user_stack_at(state->native, index);

	if (frame.info)
		frame_info_ref(frame.info);
	*user_stack_add(&state->placed) = frame;
}

/*
 * What the interpreter calls is the handler of a bytecode, or a builtin that the handler has jumped to. Its
 * time is the function's own, as that of compiled code is.
 */
static void drop_handler(struct placing *state)
{
	if (state->placed.count && v8_is_builtin(state->process, user_stack_last(&state->placed)))
		user_stack_cut(&state->placed, state->placed.count - 1);
}

/* Returns false if the frame is to stay as it is. */
static bool place_function(struct placing *state, size_t index)
{
	const struct walker_entry *entry = state->reports[index].function;
	struct walked_frame frame;
	struct user_frame caller;
	enum function_verdict verdict = VERDICT_UNSOUND;

	/* Work is charged only after the tick, and one stack can ask for seconds of it. */
	if (*state->process->code->reads <= state->most_reads)
		verdict = walked_find_frame(state->process, state->stack, entry - state->stack->entries,
					    &frame);
	state->lacks_frames |= verdict == VERDICT_UNSOUND;
	if (verdict != VERDICT_FUNCTION)
		return false;
	locate(state, index, &frame);
	if (!index && !frame.function->is_internal && !v8_is_generated(frame.native))
		guess_caller(state, &frame, &caller);

	struct frame_info *info = walked_frame_info(state->process, &frame);

	state->lacks_frames |= frame.flags & V8_MAY_LACK_INLINED;
	if (frame.function->is_internal || frame.flags & V8_IS_GUESSED)
		keep_native(state, index);
	else if (info->function->tier == TIER_INTERPRETED)
		drop_handler(state);
	*user_stack_add(&state->placed) =
		(struct user_frame){ .address = frame.native->address, .info = info };
	return true;
}

static uint32_t marker_at(const struct placing *state, size_t index)
{
	return index < state->native->count && state->reports[index].anchor
		       ? state->reports[index].anchor->offset
		       : 0;
}

/* Returns V8_CODE_KIND_COUNT if nothing tells. */
static enum v8_code_kind kind_of_code(const struct placing *state, size_t index)
{
	const struct v8_markers *markers = &v8_build_of(state->process)->layout.markers;
	uint32_t marker = marker_at(state, index), callers = marker_at(state, index + 1);

	if (marker == markers->regexp)
		return V8_CODE_REGEXP;
	if (marker == markers->js_to_wasm)
		return V8_CODE_WASM_WRAPPER;
	/* A function that calls nothing makes no frame. A wrapper that WebAssembly calls has a marker of its
	 * own. */
	if (marker == markers->wasm ||
	    (!marker && (callers == markers->wasm || callers == markers->js_to_wasm)))
		return V8_CODE_WASM;
	return callers == markers->wasm ? V8_CODE_WASM_WRAPPER : V8_CODE_KIND_COUNT;
}

static void mark_other_code(struct placing *state, size_t index)
{
	struct user_frame *frame = user_stack_last(&state->placed);
	enum v8_code_kind kind = kind_of_code(state, index);

	if (v8_is_generated(frame) && !frame->info && kind != V8_CODE_KIND_COUNT)
		frame->info = v8_placeholder(state->process, kind);
}

/* Only code that has made no frame, and so has called nothing that has, is missing from the walker's chain.
 */
static bool is_missed(const struct placing *state, size_t index)
{
	const struct report *report = &state->reports[index];

	if (report->anchor)
		return report->anchor->flags & V8_IS_UNREAD;
	return index && index + 2 < state->native->count && !report[1].anchor &&
	       is_v8_frame(state->process, user_stack_at(state->native, index + 1));
}

static void place_frame(struct placing *state, size_t index)
{
	if (is_v8_frame(state->process, user_stack_at(state->native, index))) {
		state->lacks_frames |= is_missed(state, index);
		if (state->reports[index].function && place_function(state, index))
			return;
	}
	keep_native(state, index);
	mark_other_code(state, index);
}

enum placement v8_place(struct walked_process *process, const struct walker_stack *stack,
			struct user_stack *frames)
{
	g_autofree struct report *reports = g_new0(struct report, frames->count);
	struct placing state = { .process = process,
				 .stack = stack,
				 .native = frames,
				 .reports = reports,
				 .most_reads = walked_most_reads(process) };

	if (!frames->count)
		return PLACED_ALL;
	match_reports(&state);
	for (size_t i = 0; i < frames->count; i++)
		place_frame(&state, i);
	user_stack_swap_frames(frames, &state.placed);
	user_stack_deinit(&state.placed);
	return state.lacks_frames ? PLACED_SOME : PLACED_ALL;
}
