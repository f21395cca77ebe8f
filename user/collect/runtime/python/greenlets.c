#include "collect/runtime/python/greenlets.h"

#include "collect/runtime/common/thread_locals.h"

/* Before 1.0 the module was not in a package. */
static bool is_module(const struct mapping *mapping)
{
	return mapping->kind == MAPPING_FILE &&
	       (strstr(mapping->path, "/greenlet/_greenlet.") || strstr(mapping->path, "/greenlet.cpython-"));
}

/*
 * The block has the pointer, and a byte that says whether its constructor has run, in either order. Without
 * the GIL another pointer follows.
 */
static void find_variable(struct python_process *process, const struct mapping *mapping)
{
	struct thread_local variable;
	uint64_t bias, size;

	if (!mapping_find_bias(mapping, mapping->file->binary, &bias) ||
	    !thread_local_find_block(mapping->file->binary, &variable, &size) || size < 8 || size > 24)
		return;
	variable.offset += size >= 16 ? 8 : 0;
	/* The walker takes it for an address in the interpreter's file. */
	variable.slot += bias - process->walked.bias;
	process->greenlets.variable = variable;
	process->walked.code->process->space.stale_in_kernel = true;
}

void python_greenlets_notice(struct python_process *process)
{
	const struct process_code *code = process->walked.code;
	const struct address_space *space = &code->process->space;
	struct python_greenlets *greenlets = &process->greenlets;

	if (greenlets->text.size || greenlets->mappings_searched == space->mappings->len)
		return;
	greenlets->mappings_searched = space->mappings->len;
	for (size_t i = 0; i < space->mappings->len && !greenlets->text.size; i++) {
		struct mapping *mapping = address_space_at(space, i);

		if (!is_module(mapping))
			continue;
		greenlets->text = (struct code_range){ mapping->start, mapping->end - mapping->start };
		file_table_open(code->files, code->process->pid, code->tid, mapping);
		if (mapping->file)
			find_variable(process, mapping);
	}
}

/*
 * A frame of the module that has called the interpreter is the one that started the running greenlet. Returns
 * how many of the interpreter's frames are below it, or 0 if there is no such frame.
 */
static size_t count_greenlet_s_runs(const struct walked_process *process, const struct user_stack *stack)
{
	struct code_range text = ((const struct python_process *)process)->greenlets.text;
	size_t runs = 0;

	for (size_t i = 0; text.size && i < stack->count; i++) {
		const struct user_frame *frame = user_stack_at(stack, i);

		if (runs && frame->address - text.start < text.size)
			return runs;
		runs += frame->info || walked_is_interpreter(process, frame);
	}
	return 0;
}

static size_t count_entries(const struct walked_process *process, enum entry_kind kind)
{
	const struct sample *record = walked_record(process);
	const struct walker_stack *stack = record ? sample_tail(record) : NULL;
	size_t count = 0;

	for (size_t i = 0; stack && i < stack->count; i++)
		count += stack->entries[i].kind == kind;
	return count;
}

/* Frames that are matched by count must not be matched with what other greenlets have left on the stack. */
bool python_greenlets_align(const struct walked_process *process, struct placed_list *list,
			    const struct user_stack *native)
{
	size_t runs = python_build_of(process)->layout.frames_are_objects
			      ? count_greenlet_s_runs(process, native)
			      : 0;

	if (!runs || list->is_cut || list->is_partial || count_entries(process, ENTRY_STACK_END))
		return true;
	list->is_partial = true;
	return runs == count_entries(process, ENTRY_COUNTED_ANCHOR);
}

const char *python_greenlets_explain(const struct python_process *process, const struct user_stack *stack)
{
	const struct sample *record = walked_record(&process->walked);

	if (!record || ((const struct walker_stack *)sample_tail(record))->failure ||
	    stack->stop == STOP_DEPTH_LIMIT || !count_greenlet_s_runs(&process->walked, stack) ||
	    count_entries(&process->walked, ENTRY_STACK_END))
		return NULL;
	if (process->greenlets.variable.method == TLS_NONE)
		return "The callers of a greenlet are read only with greenlet 2 or 3. Upgrade that package.";
	return "The callers of a greenlet are read once sysprof has seen that the process uses greenlets. If "
	       "all "
	       "are missing, it has a release of greenlet that sysprof does not know.";
}
