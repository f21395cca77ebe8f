/* Steps over the frames of compiled methods and of stubs. */
#include "collect/runtime/hotspot/methods.h"
#include "collect/runtime/hotspot/walk.h"

#define MAX_STUB_FRAME_BYTES 4096
/* From a virtual thread's oldest frame on the stack, past its arguments and any frames being thawed. */
#define MAX_CONTINUATION_BYTES (16 << 10)
#define CONTINUATION_RUN "jdk.internal.vm.Continuation.run"

static bool try_rule(struct jvm_walk *walk, const struct unwind_rule *rule)
{
	struct registers caller = *walk->registers;
	uint64_t fp = 0;

	if (unwind_step(rule, &caller, walk->stack) != STEP_TAKEN)
		return false;
	register_read(&caller, REGISTER_FP, &fp);
	return try_caller(walk, (struct caller){ caller.ip, caller.value[REGISTER_SP], fp });
}

/* The size of a method's frame holds only between its prologue and its epilogue. */
static bool step_method(struct jvm_walk *walk, struct code_site *site)
{
	const struct blob_header *header = &site->blob->header;
	const struct stack_moves *moves = &site->moves;
	uint64_t end = walk->sp + header->frame_bytes, after = walk->sp + moves->shrinkage;

	if (site->is_safepoint)
		return try_caller(walk, caller_above(walk, end));
	if (site->interrupted && walk->ip <= header->verified_entry)
		return try_caller(walk, frameless_caller(walk, walk->sp + WORD));
	if (site_is_in_prologue(site)) {
		end += MIN(moves->shrinkage, 0);
		return try_caller(walk, moves->saves_frame_pointer ? frameless_caller(walk, end)
								   : caller_above(walk, end));
	}
	if (moves->pops_frame_pointer && (moves->returns || moves->jumps_to))
		return try_caller(walk, caller_above(walk, after + WORD));
	if (moves->returns)
		return try_caller(walk, frameless_caller(walk, after + WORD));
	/* The jump may lead to a safepoint after the epilogue, or to code that rethrows an exception. */
	if (site->interrupted && moves->jumps_to && !range_holds(header->code, moves->jumps_to) &&
	    try_guess(walk, frameless_caller(walk, walk->sp + WORD)))
		return true;
	/* The slow path of a collector's barrier pushes registers. */
	return try_guess(walk, caller_above(walk, end + MAX(moves->shrinkage, 0))) ||
	       try_rule(walk, &site_evidence(walk->jvm, site)->proven);
}

/* Whether the frame pointer leads to the nearest return address, which is then this frame's own. */
static bool has_nearest_record(const struct jvm_walk *walk)
{
	const struct address_space *space = &walk->jvm->memory.process->process->space;

	if (walk->fp - walk->sp > MAX_STUB_FRAME_BYTES)
		return false;
	for (uint64_t at = walk->sp; at < walk->fp; at += WORD)
		if (address_space_find(space, walk_word(walk, at)))
			return false;
	return true;
}

/* An adapter moves the return address through rax, and leaves a compiled caller's stack pointer in r13. */
static bool step_adapter(struct jvm_walk *walk, struct code_site *site)
{
	uint64_t top = walk_word(walk, walk->sp), rax = walk_register(walk, RAX),
		 r13 = walk_register(walk, R13);

	if (r13 - walk->sp <= MAX_STUB_FRAME_BYTES &&
	    (try_guess(walk, (struct caller){ top, r13, walk->fp }) ||
	     try_guess(walk, (struct caller){ rax, r13, walk->fp })))
		return true;
	return try_guess(walk, frameless_caller(walk, walk->sp + WORD)) ||
	       try_guess(walk, (struct caller){ rax, walk->sp, walk->fp }) ||
	       try_rule(walk, &site_evidence(walk->jvm, site)->possible);
}

static bool is_named_any(const struct code_site *site, const char *const *words)
{
	for (; *words && !site->blob->header.method; words++)
		if (strstr(site->routine->function->name, *words))
			return true;
	return false;
}

#define IS_STUB(site, ...) is_named_any(site, (const char *const[]){ __VA_ARGS__, NULL })

/* The rule for code that pops its return address before the jump at which @rule ends. */
static struct unwind_rule with_return_popped(struct unwind_rule rule)
{
	rule.cfa_offset -= WORD;
	rule.fp_offset += WORD;
	return rule;
}

/*
 * The stubs that pass an exception on pop their return address before they jump to its handler, and
 * ExceptionBlob is handed it in rdx. The stack around them is full of the return addresses of earlier calls,
 * so no guess can be trusted there.
 */
static bool step_exception_stub(struct jvm_walk *walk, struct code_site *site)
{
	struct unwind_rule rule = with_return_popped(site_evidence(walk->jvm, site)->possible);

	if (rule.kind != RULE_NONE)
		return try_rule(walk, &rule);
	if (!IS_STUB(site, "ExceptionBlob", "rethrow"))
		return false;

	/* No path is known past the place where ExceptionBlob aligns the stack. */
	struct stack_moves so_far = arch_look_ahead(&walk->jvm->memory.code, site->routine->start, walk->ip);

	if (walk->ip == site->routine->start)
		return try_caller(walk, (struct caller){ walk_register(walk, RDX), walk->sp, walk->fp });
	return try_caller(walk, frameless_caller(walk, walk->sp - so_far.shrinkage));
}

/*
 * C1's stubs that look for a handler in their caller keep a frame pointer. They put the handler's address
 * over their return address, and one of them then pops that and jumps to it.
 */
static bool step_handler_search(struct jvm_walk *walk, const struct code_site *site)
{
	static const uint8_t push_rbp = 0x55, jmp_rcx[] = { 0xff, 0xe1 };
	uint64_t start = site->routine->start;
	uint8_t next[sizeof(jmp_rcx)];

	if (walk->ip <= start + 1 && jvm_read_uint(&walk->jvm->memory, start, 1) == push_rbp)
		return try_caller(walk, frameless_caller(walk, walk->sp + (1 + walk->ip - start) * WORD));
	return jvm_read(&walk->jvm->memory, walk->ip, next, sizeof(next)) &&
	       memcmp(next, jmp_rcx, sizeof(next)) != 0 && has_nearest_record(walk) &&
	       try_caller(walk, caller_above(walk, walk->fp + 2 * WORD));
}

/*
 * These stubs make up their own return address, and those that deoptimise replace their caller's frame with
 * interpreted ones, which hold stale words until the JVM has filled them in. So the stack is in order only
 * while one of them calls the JVM on behalf of a compiled frame.
 */
static bool step_frame_rewriter(struct jvm_walk *walk, const struct code_site *site)
{
	struct caller caller = caller_above(walk, walk->sp + site->blob->header.frame_bytes);

	return !site->interrupted && !codelet_at(walk->jvm, caller.ip) && try_guess(walk, caller);
}

/* A path to an indirect jump is a tail call, unless it leads through a stub that passes an exception on. */
static bool try_tail_call(struct jvm_walk *walk, const struct unwind_rule *rule)
{
	struct unwind_rule popped = with_return_popped(*rule);
	struct registers scratch = *walk->registers;
	struct jvm_walk trial = *walk;

	trial.registers = &scratch;
	trial.may_return_to_native = false;
	return !try_rule(&trial, &popped) && try_rule(walk, rule);
}

static bool step_stub(struct jvm_walk *walk, struct code_site *site)
{
	const struct blob_header *header = &site->blob->header;

	if (site->interrupted && strstr(site->blob->routine.function->name, "adapters"))
		return step_adapter(walk, site);
	if (IS_STUB(site, "unwind_exception") ||
	    (!header->frame_bytes && IS_STUB(site, "forward exception", "forward_exception")))
		return step_exception_stub(walk, site);
	walk->may_return_to_native = !header->method;
	if (site->interrupted && IS_STUB(site, "rethrow", "ExceptionBlob"))
		return step_exception_stub(walk, site);
	if (IS_STUB(site, "DeoptimizationBlob", "UncommonTrapBlob", "SafepointBlob"))
		return step_frame_rewriter(walk, site);
	if (!site->interrupted && header->frame_bytes &&
	    try_guess(walk, caller_above(walk, walk->sp + header->frame_bytes)))
		return true;
	if (IS_STUB(site, "handle_exception", "forward_exception"))
		return step_handler_search(walk, site);
	if (has_nearest_record(walk) && try_caller(walk, caller_above(walk, walk->fp + 2 * WORD)))
		return true;

	const struct frame_evidence *evidence = site_evidence(walk->jvm, site);

	if (try_rule(walk, &evidence->proven) || try_tail_call(walk, &evidence->possible))
		return true;
	/*
	 * No path can be followed through a stub that never returns, but every stub starts with its return
	 * address on top of the stack.
	 */
	return (header->method || walk->ip == site->routine->start) &&
	       try_guess(walk, frameless_caller(walk, walk->sp + WORD));
}

/* A method's code is followed by the stubs that call interpreted methods: `mov rbx, METHOD; jmp`. */
static bool is_in_static_call_stub(struct jvm_walk *walk)
{
	enum {
		MOV_RBX = 0xbb48,
		MOV_BYTES = 10,
		JMP = 0xe9
	};
	struct jvm_memory *memory = &walk->jvm->memory;
	uint64_t start = walk->ip - (jvm_read_uint(memory, walk->ip, 1) == JMP ? MOV_BYTES : 0);

	return jvm_read_uint(memory, start, 2) == MOV_RBX &&
	       jvm_read_uint(memory, start + MOV_BYTES, 1) == JMP;
}

/* The handlers of exceptions and deoptimisation end a blob. They start with the method's frame on top. */
static bool step_handler(struct jvm_walk *walk, const struct blob_header *header)
{
	return walk->ip <= header->deopt_handlers[0] &&
	       try_guess(walk, caller_above(walk, walk->sp + header->frame_bytes));
}

static bool returns_to_continuation(struct jvm_walk *walk, struct caller caller)
{
	const char *name = NULL;

	if (!code_cache_holds(walk->jvm->code_cache, caller.ip - 1))
		return false;
	if (codelet_at(walk->jvm, caller.ip)) {
		const struct method *method =
			interpreted_method_at(walk->jvm, walk_slot(walk, caller.fp, SLOT_METHOD));

		name = method ? method->name : NULL;
	} else {
		struct blob *blob = blob_at(walk->jvm, caller.ip - 1);
		struct code_site *site = blob ? return_site(walk, blob, caller.ip, caller.sp) : NULL;
		const struct frame_info *info =
			site && site->is_safepoint ? site_frame_info(walk->jvm, site, false) : NULL;

		name = info && info->line_count ? info->lines[0].name : NULL;
	}
	return !g_strcmp0(name, CONTINUATION_RUN);
}

/*
 * A virtual thread that resumes gets its frames back from the heap a few at a time, and the oldest of those
 * returns to a stub that fetches more. Above it on the stack is the carrier's call of the continuation.
 */
static bool step_continuation(struct jvm_walk *walk, const struct code_site *site)
{
	if (!site->interrupted && !site->is_return)
		walk_name_as(walk, "[frames on the heap]", TIER_UNKNOWN);
	walk->frames->lacks_runtime_frames = true;
	walk->frames->advice = "A virtual thread that has resumed keeps its older frames on the heap, where "
			       "sysprof does not read them.";
	for (uint64_t sp = walk->sp + 2 * WORD; sp < walk->sp + MAX_CONTINUATION_BYTES; sp += WORD) {
		struct caller caller = caller_above(walk, sp);

		if (returns_to_continuation(walk, caller) && try_guess(walk, caller))
			return true;
	}
	return false;
}

bool step_compiled(struct jvm_walk *walk, struct blob *blob)
{
	struct code_site *site = walk->registers->interrupted ? site_at(walk->jvm, blob, walk->ip, true)
							      : return_site(walk, blob, walk->ip, walk->sp);
	bool is_past_own_code = site->interrupted && blob->header.level && walk->ip >= blob->header.stubs;

	blob->ran_in_epoch = walk->jvm->epochs.of_tick[CODE_EPOCH];
	/*
	 * A static call stub lies in its caller's blob. The caller's frame comes next, so giving the stub
	 * that name would show the caller twice.
	 */
	if (is_past_own_code && is_in_static_call_stub(walk)) {
		walk_name_as(walk, "static call stub", TIER_UNKNOWN);
		return try_guess(walk, frameless_caller(walk, walk->sp + WORD));
	}
	walk_name(walk, site_frame_info(walk->jvm, site, walk->frames->count == 1));
	if (site->lacks_scopes) {
		walk->frames->lacks_runtime_frames = true;
		walk->frames->advice = "Before some inlined methods could be read, the JVM had exited or had "
				       "freed code or classes.";
	}
	if (is_past_own_code)
		return step_handler(walk, &blob->header);
	if (is_continuation_stub(site))
		return step_continuation(walk, site);
	/* The code that links a method handle is compiled as a method, but has no frame. */
	return blob->header.method && blob->header.frame_bytes ? step_method(walk, site)
							       : step_stub(walk, site);
}
