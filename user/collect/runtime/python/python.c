/* CPython. Its walker is in bpf/runtime/python. */
#include "collect/runtime/python/function.h"
#include "runtime/python/python.skel.h"

/* With -X perf each call goes through a trampoline, which stands for the same function. */
static enum native_role role_of(const struct walked_process *process, const struct user_stack *native,
				size_t index)
{
	const struct user_frame *frame = user_stack_at(native, index);

	if (frame->mapping && !frame->mapping->file && !frame->info)
		return ROLE_TRAMPOLINE;
	return walked_is_interpreter(process, frame) ? ROLE_INTERPRETER : ROLE_NONE;
}

static const struct walked_class walked = {
	.build_size = sizeof(struct python_build),
	.process_size = sizeof(struct python_process),
	.read_build = python_build_read,
	.examine = python_examine,
	.refine = python_refine,
	.create_info = python_create_info,
	.role_of = role_of,
	.if_unreadable =
		"Its frames were changing, were not in memory or did not fit in a CPU's buffer; or it "
		"is no standard build of CPython.",
	.if_incomplete = "Some of its frames were changing, or belong to another greenlet or to a "
			 "sub-interpreter that another thread made.",
	.free_own = (GDestroyNotify)g_byte_array_unref,
};

const struct runtime_class python_runtime = {
	.phrases[PHRASE_LANGUAGE] = "Python",
	.phrases[PHRASE_INTERPRETER] = "CPython",
	.phrases[PHRASE_WITHOUT_BYTECODES] = "a Python function that a debugger or tracer has rewritten",
	.symbol = "_PyEval_EvalFrameDefault",
	.walked = &walked,
	.walker = python_bpf__elf_bytes,
	.usual_name = "python",
};
