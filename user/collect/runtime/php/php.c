/*
 * PHP. Its walker, in bpf/runtime/php, sends each sample's frames with their lines, and runs.h says where
 * they belong among the native ones.
 *
 * Opcache's JIT compiler puts its code in shared memory. In a build by GCC, execute_ex() jumps to that code,
 * which then runs in execute_ex()'s frame and takes its place on the native stack. In other builds
 * execute_ex() calls it.
 */
#include "collect/runtime/php/function.h"
#include "collect/runtime/php/regexes.h"
#include "collect/runtime/php/runs.h"
#include "collect/unwind/unwinder.h"
#include "runtime/php/php.skel.h"

/* A stub that JIT code calls has a return address and a word of padding on the stack. */
#define STUB_WORDS 2
/* The stub that leaves a trace saves 16 general and 16 floating-point registers. */
#define TRACE_EXIT_WORDS 32

struct php_process {
	struct walked_process walked;
	bool has_jit;
	/* The frame that JIT code runs in. It is sought once, and is RULE_NONE if there is none. */
	struct fixed_frame jit_frame;
	/* The native frame of the run that is being named, until its first function in PHP has taken it. */
	const struct user_frame *run;
	struct frame_info *regex;
};

static void borrow_frame(struct php_process *php, const struct process_code *code)
{
	uint64_t address = php_build_of(&php->walked)->lending_address;
	struct unwind_rule *rule = &php->jit_frame.rule;

	if (!address || !unwinder_borrow_frame(code, address + php->walked.bias, &php->jit_frame)) {
		rule->kind = RULE_NONE;
	} else if (!FRAME_RECORD_ENDS_FRAME && rule->cfa_register == REGISTER_SP) {
		/* On arm64 JIT code moves the stack pointer, but leaves the frame pointer at the frame
		 * record. */
		rule->cfa_register = REGISTER_FP;
		rule->cfa_offset = 8 - rule->return_offset;
	} else if (rule->cfa_register == REGISTER_SP) {
		php->jit_frame.words_over = STUB_WORDS;
		php->jit_frame.words_spilled = TRACE_EXIT_WORDS;
	}
}

static bool fixed_frame(struct runtime *runtime, const struct process_code *code,
			const struct mapping *mapping, struct fixed_frame *frame)
{
	struct php_process *php = (struct php_process *)runtime;

	if (!php_is_jit_buffer(mapping))
		return false;
	if (!php->has_jit)
		borrow_frame(php, code);
	php->has_jit = true;
	*frame = php->jit_frame;
	return frame->rule.kind != RULE_NONE;
}

/* Only the innermost function of a run shows which kind of code is running it. */
static void refine(struct walked_process *process, struct walked_frame *frame)
{
	struct php_process *php = (struct php_process *)process;

	php->run = frame->native ?: php->run;
	if (frame->function->is_internal)
		return;

	const struct user_frame *run = g_steal_pointer(&php->run);

	if (run && php_is_jit_buffer(run->mapping))
		frame->tier = TIER_OPTIMISED;
	else if (run || !php->has_jit)
		frame->tier = TIER_INTERPRETED;
	if ((frame->flags & PHP_LINE_FROM_REGISTER) && frame->tier != TIER_INTERPRETED)
		frame->offset = NO_OFFSET;
}

static void finish(struct runtime *runtime, const struct process_code *code G_GNUC_UNUSED,
		   struct user_stack *frames)
{
	struct php_process *php = (struct php_process *)runtime;

	php->run = NULL;
	php_sink_internal_functions(&php->walked, frames);
	php_name_regex(frames, &php->regex);
}

static void clear_process(struct walked_process *process)
{
	g_clear_pointer(&((struct php_process *)process)->regex, frame_info_unref);
}

static uint32_t line_of(struct walked_process *process G_GNUC_UNUSED, const struct walked_frame *frame)
{
	return frame->offset == NO_OFFSET ? 0 : frame->offset;
}

static const char *const failures[PHP_FAILURE_COUNT] = {
	[PHP_GENERATOR_UNLINKED] = "A generator was being resumed, and did not yet point to its caller.",
	[PHP_FIBER_UNLINKED] = "A fiber was being suspended, and had already let go of its caller.",
};

host_walker walk_php;

const struct runtime_class php_runtime = {
	.phrases[PHRASE_LANGUAGE] = "PHP",
	.symbol = "zend_execute_ex",
	.walker = php_bpf__elf_bytes,
	.walk_on_host = walk_php,
	.usual_name = "php",
	.walked =
		&(const struct walked_class){
			.build_size = sizeof(struct php_build),
			.process_size = sizeof(struct php_process),
			.read_build = php_read_build,
			.examine = php_examine,
			.line_of = line_of,
			.refine = refine,
			.role_of = php_role_of,
			.leaf_may_differ = true,
			.align = php_align,
			.failures = failures,
			.failure_count = PHP_FAILURE_COUNT,
			.clear_process = clear_process,
		},
	.fixed_frame = fixed_frame,
	.finish = finish,
};
