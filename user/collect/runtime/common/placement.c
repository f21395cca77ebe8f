#include "collect/runtime/common/placement.h"

/* No stack that could not be followed to its end is believed to go on for further than this. */
#define MAX_UNSEEN_STACK_BYTES (64 << 20)
/* The function that starts a coroutine has a frame smaller than this. Its return address may be anything. */
#define MAX_ROOT_FRAME_BYTES 1024

struct placing {
	struct walked_process *process;
	const struct placed_list *list;
	const struct user_stack *native;
	struct user_stack placed;
	/* The first of each that has not been taken. */
	size_t next_native;
	size_t next_entry;
};

static enum native_role role_at(const struct walked_process *process, const struct user_stack *native,
				size_t index)
{
	if (index >= native->count)
		return ROLE_NONE;
	if (walked_class_of(process)->role_of)
		return walked_class_of(process)->role_of(process, native, index);
	return walked_is_interpreter(process, user_stack_at(native, index)) ? ROLE_INTERPRETER : ROLE_NONE;
}

size_t placement_count_runs(const struct walked_process *process, const struct user_stack *stack)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->count; i++)
		count += role_at(process, stack, i) == ROLE_INTERPRETER &&
			 role_at(process, stack, i + 1) != ROLE_TRAMPOLINE;
	return count;
}

static void take_native(struct placing *state, size_t end)
{
	for (; state->next_native < end; state->next_native++) {
		struct user_frame frame = *user_stack_at(state->native, state->next_native);

		if (frame.info)
			frame_info_ref(frame.info);
		*user_stack_add(&state->placed) = frame;
	}
}

/* @native is the innermost frame that they replace, or NULL. */
static bool take_functions(struct placing *state, size_t end, const struct user_frame *native)
{
	for (; state->next_entry < end; state->next_entry++) {
		struct placed_entry *entry = &state->list->entries[state->next_entry];

		/* Work is charged only after the tick, and one stack can ask for seconds of it. */
		if (*state->process->code->reads > state->list->most_reads)
			return false;
		if (entry->kind != ENTRY_FUNCTION)
			continue;
		entry->frame.native = g_steal_pointer(&native);
		*user_stack_add(&state->placed) =
			(struct user_frame){ .info = walked_frame_info(state->process, &entry->frame) };
	}
	return true;
}

/* Unlike a name, such an anchor also finds an interpreter's cold parts, which have no symbol once stripped.
 */
static bool holds_address(const struct placing *state, size_t index, uint64_t address)
{
	const struct user_frame *frame = user_stack_at(state->native, index);

	return index + 1 < state->native->count && frame->mapping && frame->sp && frame->sp <= address &&
	       address < frame[1].sp &&
	       (!frame->mapping->file ||
		walked_range_holds(state->process, state->process->build->text, frame->address));
}

/* @anchor is NULL for the last run of a list that is cut. */
static bool is_anchored_at(const struct placing *state, const struct placed_entry *anchor, size_t index)
{
	const struct user_frame *frame = user_stack_at(state->native, index);

	if (anchor && anchor->kind == ENTRY_STACK_ANCHOR)
		return holds_address(state, index, anchor->anchor);
	/* A caller's address is one before its return address. */
	if (anchor && anchor->kind == ENTRY_CODE_ANCHOR)
		return frame->mapping && anchor->anchor - frame->address <= 1;
	return role_at(state->process, state->native, index) == ROLE_INTERPRETER;
}

/* The native frame that @anchor tells, or the count of frames if there is none. */
static size_t find_native(const struct placing *state, const struct placed_entry *anchor)
{
	size_t index = state->next_native;

	while (index < state->native->count && !is_anchored_at(state, anchor, index))
		index++;
	return index;
}

/* Where the native walk stopped short, the functions above are still callers, with a gap below them. */
static bool take_unseen_callers(struct placing *state, const struct placed_entry *anchor)
{
	uint64_t sp = user_stack_last(state->native)->sp;

	if (state->native->stop == STOP_ROOT || !anchor ||
	    (anchor->kind == ENTRY_STACK_ANCHOR && (!sp || anchor->anchor - sp > MAX_UNSEEN_STACK_BYTES)))
		return false;
	take_native(state, state->native->count);
	*user_stack_add(&state->placed) = (struct user_frame){ 0 };
	return take_functions(state, state->list->count, NULL);
}

static size_t end_of_run(const struct placing *state)
{
	size_t end = state->next_entry;

	while (end < state->list->count && state->list->entries[end].kind == ENTRY_FUNCTION)
		end++;
	return end;
}

/* An interpreter that is starting or finishing has no function, and keeps its native frame. */
static void pass_empty_run(struct placing *state, const struct placed_entry *anchor)
{
	size_t index = anchor->kind == ENTRY_STACK_ANCHOR ? state->native->count : find_native(state, anchor);

	if (index < state->native->count)
		take_native(state, index + 1);
	state->next_entry++;
}

static bool place_run(struct placing *state)
{
	size_t end = end_of_run(state);
	const struct placed_entry *anchor = end < state->list->count ? &state->list->entries[end] : NULL;

	if (anchor && end == state->next_entry) {
		pass_empty_run(state, anchor);
		return true;
	}

	size_t index = find_native(state, anchor), first = index;

	if (index == state->native->count)
		return take_unseen_callers(state, anchor);
	while (first > state->next_native &&
	       role_at(state->process, state->native, first - 1) == ROLE_INNER_PART)
		first--;
	take_native(state, first);
	state->next_native =
		index + 1 + (role_at(state->process, state->native, index + 1) == ROLE_TRAMPOLINE);
	return take_functions(state, MIN(end + 1, state->list->count), user_stack_at(state->native, first));
}

/* Runs are matched by count only if the counts agree, or if it is certain which one is odd. */
static bool align_counts(struct placing *state, size_t runs)
{
	bool is_whole = state->native->stop == STOP_ROOT;
	size_t frames = 0;

	for (size_t i = 0; i < state->native->count; i++)
		frames += role_at(state->process, state->native, i) == ROLE_INTERPRETER;
	if (frames == runs || (frames < runs ? !is_whole : state->list->is_cut || state->list->is_partial))
		return true;
	if (!walked_class_of(state->process)->leaf_may_differ || !is_whole || state->list->is_cut)
		return false;
	if (frames == runs + 1)
		take_native(state, find_native(state, NULL) + 1);
	else if (runs == frames + 1)
		state->next_entry = end_of_run(state) + 1;
	else
		return false;
	return true;
}

/* An internal function that no run has called has no native frame to replace. */
static size_t count_placeable(const struct placed_list *list)
{
	size_t count = list->count;

	while (!list->is_cut && count && list->entries[count - 1].kind == ENTRY_FUNCTION &&
	       list->entries[count - 1].frame.function->is_internal)
		count--;
	return count;
}

static bool place_runs(struct placing *state)
{
	const struct placed_list *list = state->list;

	if (!list->is_cut && list->count && list->entries[list->count - 1].kind == ENTRY_FUNCTION)
		return false;
	while (state->next_entry < list->count)
		if (!place_run(state))
			return false;
	if (!list->is_cut)
		take_native(state, state->native->count);
	/* A cut list with no function in it would leave not even the leaf. */
	return state->placed.count;
}

static enum placement place_own(struct placing *state)
{
	const struct placed_list *list = state->list;
	size_t anchors = 0, counted = 0;

	for (size_t i = 0; i < list->count; i++) {
		anchors += list->entries[i].kind != ENTRY_FUNCTION;
		counted += list->entries[i].kind == ENTRY_COUNTED_ANCHOR;
	}

	bool is_by_count = counted == anchors;
	bool lacks_runs = !is_by_count && !list->is_cut &&
			  anchors < placement_count_runs(state->process, state->native);

	if ((is_by_count && !align_counts(state, counted)) || !place_runs(state))
		return PLACED_NONE;
	return lacks_runs ? PLACED_SOME : PLACED_ALL;
}

/* The innermost of @stack, up to the frame that holds @end. It stops at its root if that is among them. */
static struct user_stack frames_below(const struct user_stack *stack, uint64_t end)
{
	struct user_stack below = *stack;

	for (size_t i = 1; i < below.count; i++)
		if (stack->frames[i - 1].sp <= end && stack->frames[i].sp > end)
			below.count = i;
	if (below.count < stack->count || end - user_stack_last(stack)->sp < MAX_ROOT_FRAME_BYTES)
		below.stop = STOP_ROOT;
	return below;
}

/* Adds the functions that follow the ENTRY_STACK_END of @list, which is at @end. */
static bool take_callers_of_coroutine(struct placing *state, const struct placed_list *list, size_t end)
{
	const struct user_frame *last = user_stack_last(&state->placed);

	if (state->native->stop != STOP_ROOT && last->mapping)
		*user_stack_add(&state->placed) = (struct user_frame){ 0 };
	state->list = list;
	state->next_entry = end;
	return take_functions(state, list->count, NULL);
}

enum placement placement_place(struct walked_process *process, const struct placed_list *list,
			       struct user_stack *stack)
{
	size_t end = 0;

	while (end < list->count && list->entries[end].kind != ENTRY_STACK_END)
		end++;

	bool is_coroutine = end < list->count;
	struct placed_list own = { list->entries, is_coroutine ? end : count_placeable(list),
				   list->is_cut && !is_coroutine, list->is_partial && !is_coroutine,
				   list->most_reads };
	struct user_stack native = is_coroutine ? frames_below(stack, list->entries[end].anchor) : *stack;
	struct placing state = { .process = process, .list = &own, .native = &native };
	enum placement placement = place_own(&state);

	if (placement != PLACED_NONE && is_coroutine && !take_callers_of_coroutine(&state, list, end))
		placement = PLACED_NONE;
	if (placement != PLACED_NONE) {
		user_stack_swap_frames(stack, &state.placed);
		stack->stop = list->is_cut                       ? STOP_DEPTH_LIMIT
			      : is_coroutine && list->is_partial ? STOP_UNREADABLE
								 : native.stop;
	}
	user_stack_deinit(&state.placed);
	return placement;
}
