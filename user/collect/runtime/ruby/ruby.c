/* Ruby's own interpreter, CRuby. Its walker is in bpf/runtime/ruby. */
#include "collect/runtime/ruby/function.h"
#include "collect/runtime/ruby/jit.h"
#include "runtime/ruby/ruby.skel.h"

/* A compiler may leave this many helpers as functions of their own, between the parts of one run. */
#define MAX_HELPERS 2

struct ruby_process {
	struct walked_process walked;
	struct ruby_jit jit;
	/* Of the run at hand: its innermost native frame, and how many frames of JIT code it has from there.
	 */
	const struct user_frame *native;
	size_t compiled;
	/* How many of its Ruby functions have been seen. */
	size_t depth;
};

static bool is_in(const struct walked_process *process, enum ruby_range range, const struct user_frame *frame)
{
	return frame->mapping &&
	       walked_range_holds(process, process->build->interpreter[range], frame->address);
}

static bool is_compiled(const struct walked_process *process, const struct user_frame *frame)
{
	return frame->mapping && ruby_jit_holds(&((const struct ruby_process *)process)->jit, frame->address);
}

/* Only a run calls the loop or JIT code. So the frames from those up to vm_exec()'s are all parts of it. */
static enum native_role role_of(const struct walked_process *process, const struct user_stack *native,
				size_t index)
{
	if (is_in(process, RUBY_RUN, user_stack_at(native, index)))
		return ROLE_INTERPRETER;
	for (size_t below = 0; below <= MIN(index, MAX_HELPERS); below++) {
		const struct user_frame *frame = user_stack_at(native, index - below);

		if (is_in(process, RUBY_RUN, frame))
			break;
		if (is_in(process, RUBY_LOOP, frame) || is_compiled(process, frame))
			return ROLE_INNER_PART;
	}
	return ROLE_NONE;
}

static void begin_run(struct ruby_process *ruby, const struct user_frame *native)
{
	ruby->native = native;
	ruby->compiled = ruby->depth = 0;
	/* vm_exec()'s frame ends the loop, even if the process has mapped generated code in its place. */
	while (native && !is_in(&ruby->walked, RUBY_RUN, &native[ruby->compiled]) &&
	       is_compiled(&ruby->walked, &native[ruby->compiled]))
		ruby->compiled++;
}

/* JIT code stores the pc only where Ruby may look at it. The loop stores it for each instruction. */
static enum ruby_pc judge_pc(const struct ruby_process *ruby, const struct walked_frame *frame)
{
	if (!(frame->flags & RUBY_IS_INNERMOST))
		return PC_IS_PAST;
	return !ruby->native || ruby->compiled ? PC_IS_STALE : PC_IS_PAST_OR_AT;
}

static void refine(struct walked_process *process, struct walked_frame *frame)
{
	struct ruby_process *ruby = (struct ruby_process *)process;

	if (frame->native)
		begin_run(ruby, frame->native);
	ruby_place_pc(frame, judge_pc(ruby, frame));
	if (frame->function->is_internal)
		return;
	/* YJIT marks the frames that it runs. ZJIT has a native frame for each, and one for its entry stub.
	 */
	if (ruby->compiled && (frame->flags & RUBY_WAS_COMPILED || ruby->depth + 1 < ruby->compiled))
		frame->tier = TIER_OPTIMISED;
	ruby->depth++;
}

static bool fixed_frame(struct runtime *runtime, const struct process_code *code,
			const struct mapping *mapping, struct fixed_frame *frame)
{
	struct ruby_jit *jit = &((struct ruby_process *)runtime)->jit;

	if (!ruby_jit_find(jit, code, mapping))
		return false;
	*frame = *jit->frame;
	return true;
}

/* The next sample's frames may have no run, if its native stack is cut short. */
static void finish(struct runtime *runtime, const struct process_code *code G_GNUC_UNUSED,
		   struct user_stack *frames G_GNUC_UNUSED)
{
	begin_run((struct ruby_process *)runtime, NULL);
}

static const char *const failures[RUBY_FAILURE_COUNT] = {
	[RUBY_OBJECT_IS_MOVING] =
		"Its garbage collector was moving the objects that name them, as GC.compact "
		"does, or those were not in memory.",
	[RUBY_FIBER_IS_SWITCHING] = "It was switching between fibers, or was over 256 KB deep in C code.",
};

static const struct walked_class walked = {
	.build_size = sizeof(struct ruby_build),
	.process_size = sizeof(struct ruby_process),
	.read_build = ruby_build_read,
	.examine = ruby_examine,
	.line_of = ruby_line_of,
	.refine = refine,
	.role_of = role_of,
	.leaf_may_differ = true,
	.failures = failures,
	.failure_count = RUBY_FAILURE_COUNT,
};

host_walker walk_ruby;

const struct runtime_class ruby_runtime = {
	.phrases[PHRASE_LANGUAGE] = "Ruby",
	.symbol = "ruby_run_node",
	.walked = &walked,
	.walker = ruby_bpf__elf_bytes,
	.walk_on_host = walk_ruby,
	.usual_name = "ruby",
	.fixed_frame = fixed_frame,
	.finish = finish,
};
