#include "collect/runtime/php/runs.h"

#include "collect/runtime/php/function.h"

/* Other generated code in PHP, such as PCRE's and libffi's, is in private memory. */
bool php_is_jit_buffer(const struct mapping *mapping)
{
	static const char *const shared[] = { "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; mapping && mapping->kind == MAPPING_GENERATED && i < G_N_ELEMENTS(shared); i++)
		if (g_str_has_prefix(mapping->path, shared[i]))
			return true;
	return false;
}

enum native_role php_role_of(const struct walked_process *process, const struct user_stack *native,
			     size_t index)
{
	const struct user_frame *frame = user_stack_at(native, index);

	if (!php_is_jit_buffer(frame->mapping))
		return walked_is_interpreter(process, frame) ? ROLE_INTERPRETER : ROLE_NONE;

	bool is_called = index + 1 < native->count &&
			 (php_is_jit_buffer(frame[1].mapping) || walked_is_interpreter(process, &frame[1]));

	return is_called ? ROLE_INNER_PART : ROLE_INTERPRETER;
}

/* The runs on one native stack, or its frames of the interpreter. */
struct run_count {
	int all;
	/* How many lie inside the call of the innermost destructor, if there is one; else -1. */
	int in_destructor;
};

static struct run_count count_frames(const struct walked_process *process, const struct user_stack *native)
{
	struct run_count frames = { 0, -1 };

	for (size_t i = 0; i < native->count; i++) {
		frames.all += php_role_of(process, native, i) == ROLE_INTERPRETER;
		if (frames.in_destructor < 0 && walked_range_holds(process, php_build_of(process)->destroyer,
								   user_stack_at(native, i)->address))
			frames.in_destructor = frames.all;
	}
	return frames;
}

/* Counts among the first @end entries. @after_destructor becomes the index that follows its anchor. */
static struct run_count count_runs(const struct placed_list *list, size_t end, size_t *after_destructor)
{
	struct run_count runs = { 0, -1 };

	for (size_t i = 1; i < end; i++) {
		const struct placed_entry *callee = &list->entries[i - 1];

		if (list->entries[i].kind == ENTRY_FUNCTION)
			continue;
		runs.all++;
		if (runs.in_destructor < 0 && callee->kind == ENTRY_FUNCTION &&
		    php_is_destructor(callee->frame.function)) {
			runs.in_destructor = runs.all;
			*after_destructor = i + 1;
		}
	}
	return runs;
}

/* Moves the entries from index @from onwards, so that they start at @to. */
static void move_tail(struct placed_list *list, size_t from, size_t to)
{
	memmove(&list->entries[to], &list->entries[from], (list->count - from) * sizeof(*list->entries));
	list->count += to - from;
}

/*
 * A function that returns frees its variables when it is off the list, and that may call a destructor. So the
 * frame of execute_ex() that has no run need not be the innermost. It is given an empty run.
 */
static bool align_destructor(const struct walked_process *process, struct placed_list *list, size_t end,
			     const struct user_stack *native)
{
	size_t after = 0;
	struct run_count runs = count_runs(list, end, &after);

	if (runs.in_destructor < 0)
		return true;

	struct run_count frames = count_frames(process, native);
	int spare = (frames.all - frames.in_destructor) - (runs.all - runs.in_destructor);

	if (frames.in_destructor < 0 || spare == 0)
		return true;
	/* The destructor's anchor is left behind, and ends the empty run. */
	move_tail(list, after - 1, after);
	return spare == 1;
}

/* Whether the innermost frame of the interpreter has called the compiler. */
static bool is_compiling(const struct walked_process *process, const struct user_stack *native)
{
	const struct code_range *compilers = php_build_of(process)->compilers;

	for (size_t i = 0; i < native->count && php_role_of(process, native, i) == ROLE_NONE; i++)
		if (walked_range_holds(process, compilers[0], user_stack_at(native, i)->address) ||
		    walked_range_holds(process, compilers[1], user_stack_at(native, i)->address))
			return true;
	return false;
}

bool php_align(const struct walked_process *process, struct placed_list *list,
	       const struct user_stack *native)
{
	struct placed_entry *leaf = list->entries;
	size_t end = 0;

	if (list->count && leaf->kind == ENTRY_FUNCTION && (leaf->frame.flags & PHP_LINE_OF_INCLUDE) &&
	    !is_compiling(process, native))
		leaf->frame.offset = NO_OFFSET;
	while (end < list->count && list->entries[end].kind != ENTRY_STACK_END)
		end++;

	bool in_fiber = end < list->count;

	/* No interpreter has called an internal function that a fiber starts with, so it has no place. */
	for (; in_fiber && end && list->entries[end - 1].kind == ENTRY_FUNCTION; end--)
		move_tail(list, end, end - 1);
	if (native->stop != STOP_ROOT || (list->is_cut && !in_fiber))
		return true;
	/* A switch of fibers changes the native stack first, and then the list. */
	if (in_fiber !=
	    walked_range_holds(process, php_build_of(process)->fiber_root, user_stack_last(native)->address))
		return !php_build_of(process)->fiber_root.size;
	return align_destructor(process, list, end, native);
}

static bool was_called_natively(const struct user_frame *frame)
{
	return frame->info && frame->info->offset == PHP_CALLED_NATIVELY &&
	       !frame->info->function->library_path;
}

/* Moves the frame at @from outwards to @to. Those that it passes move inwards. */
static void raise_frame(struct user_stack *stack, size_t from, size_t to)
{
	struct user_frame frame = stack->frames[from];

	memmove(&stack->frames[from], &stack->frames[from + 1], (to - from) * sizeof(frame));
	stack->frames[to] = frame;
}

void php_sink_internal_functions(const struct walked_process *process, struct user_stack *stack)
{
	/* So many such functions lie just above the frame at hand, and wait for their calls. */
	size_t waiting = 0;

	for (size_t i = stack->count; i--;) {
		const struct user_frame *frame = user_stack_at(stack, i);

		if (frame->info || !frame->mapping) {
			waiting = was_called_natively(frame) ? waiting + 1 : 0;
		} else if (waiting) {
			bool is_call =
				walked_range_holds(process, php_build_of(process)->gateway, frame->address);

			raise_frame(stack, i, i + waiting);
			waiting -= is_call;
		}
	}
}
