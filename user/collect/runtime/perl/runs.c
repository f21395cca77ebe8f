#include "collect/runtime/perl/runs.h"

#include "collect/runtime/perl/build.h"

/* The size of a sigjmp_buf on x86-64. It is larger on arm64. */
#define JUMP_BUFFER_BYTES 200
/* Between two loops of one run lie docatch(), and the op that called it unless that was a tail call. */
#define MOST_FRAMES_BETWEEN_LOOPS 2

static bool is_in(const struct walked_process *process, const struct user_stack *native, size_t index,
		  struct code_range range)
{
	return index < native->count &&
	       walked_range_holds(process, range, user_stack_at(native, index)->address);
}

static bool is_loop(const struct walked_process *process, const struct user_stack *native, size_t index)
{
	return index < native->count && walked_is_interpreter(process, user_stack_at(native, index));
}

/* What has called the loop at @index. The main program's caller is not told from a block's. */
static enum perl_run starter_of(const struct walked_process *process, const struct user_stack *native,
				size_t index)
{
	const struct perl_build *build = perl_build_of(process);

	if (is_in(process, native, index + 1, build->call_sv) ||
	    is_in(process, native, index + 1, build->amagic_call))
		return PERL_RUN_CALL;
	return is_in(process, native, index + 1, build->eval_sv) ? PERL_RUN_EVAL : PERL_RUN_BLOCK;
}

/*
 * If the frame at @index is a loop that docatch() has started, returns how far out the loop is that it takes
 * over from; else 0. That function has no symbol, but no other that lies so close has room for a jump buffer.
 */
static size_t distance_to_outer_loop(const struct walked_process *process, const struct user_stack *native,
				     size_t index)
{
	if (!is_loop(process, native, index) || index + 2 >= native->count)
		return 0;

	const struct user_frame *caller = user_stack_at(native, index + 1);

	if (!is_in(process, native, index + 1, process->build->text) ||
	    starter_of(process, native, index) != PERL_RUN_BLOCK || !caller->sp ||
	    caller[1].sp < caller->sp + JUMP_BUFFER_BYTES)
		return 0;
	for (size_t distance = 2; distance <= MOST_FRAMES_BETWEEN_LOOPS + 1; distance++)
		if (is_loop(process, native, index + distance))
			return distance;
	return 0;
}

enum native_role perl_role_of(const struct walked_process *process, const struct user_stack *native,
			      size_t index)
{
	for (size_t below = 0; below <= MIN(index, MOST_FRAMES_BETWEEN_LOOPS); below++)
		if (distance_to_outer_loop(process, native, index - below) > below)
			return ROLE_INNER_PART;
	return is_loop(process, native, index) ? ROLE_INTERPRETER : ROLE_NONE;
}

static void remove_entries(struct placed_list *list, size_t start, size_t end)
{
	memmove(&list->entries[start], &list->entries[end], (list->count - end) * sizeof(*list->entries));
	list->count -= end - start;
}

/* One sub has a fingerprint for each of its statements. */
static bool is_same_sub(const struct runtime_function *a, const struct runtime_function *b)
{
	return !g_strcmp0(a->name, b->name) && !g_strcmp0(a->library_path, b->library_path) &&
	       a->start.line == b->start.line;
}

/* While a sub is being entered or left, the tick counts for the statement that calls it. */
static void settle_leaf(struct placed_list *list)
{
	struct placed_entry *leaf = list->entries;

	if (list->count < 2 || leaf->kind != ENTRY_FUNCTION ||
	    !(leaf->frame.flags & PERL_AT_CALLERS_STATEMENT))
		return;
	if (leaf[1].kind != ENTRY_FUNCTION)
		leaf->frame.offset = NO_OFFSET;
	else if (!is_same_sub(leaf[1].frame.function->named, leaf->frame.function->named))
		remove_entries(list, 0, 1);
}

static bool is_from_c(uint64_t run)
{
	return run == PERL_RUN_CALL || run == PERL_RUN_EVAL;
}

/* It goes from the root inwards. The entries and the loops that have no match yet come first in each. */
struct matching {
	struct placed_list *list;
	size_t entries_left;
	/* The starter of each loop, from the innermost outwards. */
	GByteArray *loops;
	/* How many more of the runs that are left seem to be from C than there are such loops. */
	ptrdiff_t surplus;
	bool is_in_block;
};

static bool match_next_run(struct matching *state)
{
	struct placed_list *list = state->list;
	size_t anchor = state->entries_left - 1, start = anchor;
	uint64_t run = list->entries[anchor].anchor;
	const GByteArray *loops = state->loops;
	bool was_in_block = state->is_in_block;

	while (start && list->entries[start - 1].kind == ENTRY_FUNCTION)
		start--;
	state->entries_left = start;
	state->is_in_block = false;
	if (is_from_c(run) && was_in_block && state->surplus > 0) {
		state->surplus--;
		remove_entries(list, anchor, anchor + 1);
	} else if (loops->len && loops->data[loops->len - 1] == (is_from_c(run) ? run : PERL_RUN_BLOCK)) {
		g_byte_array_set_size(state->loops, loops->len - 1);
		state->is_in_block = run == PERL_RUN_BLOCK;
	} else {
		/* A run that has no loop has not begun, is being compiled, or is a block between two calls.
		 */
		state->surplus -= is_from_c(run);
		remove_entries(list, start, anchor + 1);
		return anchor - start <= 1 && run != PERL_RUN_MAIN && (run != PERL_RUN_CALL || !start);
	}
	return true;
}

bool perl_align(const struct walked_process *process, struct placed_list *list,
		const struct user_stack *native)
{
	settle_leaf(list);
	if (list->is_cut || native->stop != STOP_ROOT)
		return true;
	if (list->count && list->entries[list->count - 1].kind == ENTRY_FUNCTION)
		return false;

	g_autoptr(GByteArray) loops = g_byte_array_new();
	struct matching state = { list, list->count, loops, .surplus = 0 };

	for (size_t i = 0; i < native->count; i++) {
		if (!is_loop(process, native, i) || distance_to_outer_loop(process, native, i))
			continue;

		uint8_t starter = starter_of(process, native, i);

		g_byte_array_append(loops, &starter, 1);
		state.surplus -= is_from_c(starter);
	}
	for (size_t i = 0; i < list->count; i++)
		state.surplus +=
			list->entries[i].kind != ENTRY_FUNCTION && is_from_c(list->entries[i].anchor);
	while (state.entries_left)
		if (!match_next_run(&state))
			return false;
	/* One loop may be left, whose context has just been popped. */
	return list->count || !loops->len;
}
