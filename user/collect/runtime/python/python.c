/* CPython. Its walker is in bpf/runtime/python. */
#include "collect/runtime/python/function.h"
#include "collect/runtime/python/greenlets.h"
#include "collect/runtime/python/heap.h"
#include "collect/runtime/python/methods.h"
#include "collect/runtime/python/threads.h"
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

static void clear_process(struct walked_process *walked)
{
	struct python_process *process = (struct python_process *)walked;

	g_clear_pointer(&process->heap, python_heap_destroy);
	g_clear_pointer(&process->methods, python_methods_destroy);
	g_clear_pointer(&process->threads, python_threads_destroy);
}

static void configure(const struct runtime *runtime, struct process_info *info)
{
	const struct python_process *process = (const struct python_process *)runtime;

	if (runtime->walker)
		memcpy((char *)info->runtime.opaque + offsetof(struct python_layout, greenlets),
		       &process->greenlets.variable, sizeof(process->greenlets.variable));
}

static void finish(struct runtime *runtime, const struct process_code *code G_GNUC_UNUSED,
		   struct user_stack *frames)
{
	struct python_process *process = (struct python_process *)runtime;

	python_greenlets_notice(process);

	const char *lack = python_greenlets_explain(process, frames);

	if (lack) {
		frames->lacks_runtime_frames = true;
		frames->advice = lack;
	}
	frames->thread_name = python_thread_name(process);
}

static const char *const failures[] = {
	[PYTHON_IN_THROW] =
		"It was throwing an exception into a coroutine, whose callers CPython 3.9 does not record.",
	[PYTHON_IN_SWITCH] = "It was switching from one greenlet to another.",
	[PYTHON_LACKS_PARENTS] =
		"The parents of a greenlet were not in memory, or it uses a release of greenlet "
		"that sysprof does not know.",
};

static const struct walked_class walked = {
	.build_size = sizeof(struct python_build),
	.process_size = sizeof(struct python_process),
	.read_build = python_build_read,
	.examine = python_examine,
	.refine = python_refine,
	.create_info = python_create_info,
	.align = python_greenlets_align,
	.role_of = role_of,
	.leaf_may_differ = true,
	.if_unreadable =
		"Its frames were changing, were not in memory, did not fit in a CPU's buffer or belong to "
		"a sub-interpreter that another thread made; or it is no standard build of CPython.",
	.if_incomplete =
		"Some of its frames were changing, or belong to a sub-interpreter that another thread made.",
	.failures = failures,
	.failure_count = G_N_ELEMENTS(failures),
	.clear_process = clear_process,
	.free_own = (GDestroyNotify)g_byte_array_unref,
};

host_walker walk_python;

const struct runtime_class python_runtime = {
	.phrases[PHRASE_LANGUAGE] = "Python",
	.phrases[PHRASE_INTERPRETER] = "CPython",
	.phrases[PHRASE_WITHOUT_BYTECODES] = "a Python function that a debugger or tracer has rewritten",
	.symbol = "_PyEval_EvalFrameDefault",
	.is_in_file = python_is_linked_into,
	.walked = &walked,
	.walker = python_bpf__elf_bytes,
	.walk_on_host = walk_python,
	.usual_name = "python",
	.configure = configure,
	.finish = finish,
};
