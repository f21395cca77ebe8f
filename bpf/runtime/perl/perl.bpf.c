/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Perl's decoder. It goes through the contexts of each of the thread's stacks, from the innermost outwards.
 * Most are loops and blocks, which are no frames. A context holds its caller's statement, so a frame's line
 * comes from the frame before it. Its entry has that line for an offset.
 */
#include "runtime/common/thread_local.h"
#include "runtime/perl/names.h"

/* A read costs more than the bytes that it copies, so one read takes many contexts. */
#define CONTEXTS_IN_A_BLOCK 64

struct perl_walk {
	struct perl_names names;
	/* The stack at hand, and its address. That is 0 before the first. */
	struct perl_stack stack;
	uint64_t stack_address;
	/* The contexts of @stack that are still to be seen, and how many of them are in @block. */
	uint64_t left, left_in_block;
	struct perl_context block[CONTEXTS_IN_A_BLOCK];
	struct perl_context context;
	/* The address of the next frame's statement, or 0 if that is unknown; and a copy of it. */
	uint64_t statement;
	struct perl_cop cop;
	/* No frame has been seen, not even one that was left out. */
	bool is_innermost;
	/* The COP for the line that is being compiled has been taken over by an inner eval. */
	bool has_passed_eval;
	/* Of the current function. */
	uint64_t path, start;
};

_Static_assert(sizeof(struct perl_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	struct perl_walk *perl = (void *)walk;
	const struct perl_sub *sub = &perl->names.sub;

	if (part == PERL_PART_NAME || part == PERL_PART_PACKAGE) {
		const struct perl_name *name = part == PERL_PART_NAME ? &sub->name : &sub->package;

		*address = name->address;
		return size_of_name(name);
	}
	if (part == PERL_PART_START) {
		*address = perl->start;
		return sizeof(struct perl_cop);
	}
	*address = part == PERL_PART_FILE ? perl->path : path_of_cop(walk, perl->cop.file);
	return (uint32_t)hash_text(*address);
}

static __always_inline enum walk_state end_run(struct walk *walk, enum perl_run run)
{
	return push_entry(walk, (struct walker_entry){ .value = run, .kind = ENTRY_COUNTED_ANCHOR });
}

static __always_inline bool read_statement(struct perl_walk *perl)
{
	return perl->statement && walker_read(&perl->cop, perl->statement, sizeof(perl->cop)) &&
	       perl->cop.file && (perl->cop.ppaddr || !perl->has_passed_eval);
}

/* Adds a frame for code that is no sub, and is known by its statement's file. Returns the next state. */
SUBPROGRAM int push_block(uint32_t kind)
{
	struct perl_walk *perl = (void *)this_walk();

	if (!perl || !read_statement(perl))
		return WALK_FAILED;

	struct walk *walk = &perl->names.walk;
	struct perl_cop sort = { 0 };

	perl->path = path_of_cop(walk, perl->cop.file);
	perl->start = perl->context.oldcop;
	if (!hash_text(perl->path) || (kind == PERL_SORT && !walker_read(&sort, perl->start, sizeof(sort))))
		return WALK_FAILED;
	set_function(walk, kind, mix(perl->names.text_hash, sort.line),
		     1 << PERL_PART_FILE | (kind == PERL_SORT) << PERL_PART_START);
	return push_function(walk, perl->cop.line);
}

/*
 * A statement's number tells it from earlier ones at its address. If its sub has the name that it was defined
 * with, the statement implies that name, and it takes one read where the sub takes six more.
 */
static __always_inline uint64_t hash_statement(const struct perl_walk *perl)
{
	uint64_t hash = mix(mix(perl->names.walk.input.own_tid, perl->statement), perl->context.cv);

	return mix(mix(hash, perl->cop.file), (uint64_t)perl->cop.seq << 32 | perl->cop.line);
}

/* Returns the walk's next state. */
SUBPROGRAM int push_sub(void)
{
	struct perl_walk *perl = (void *)this_walk();

	if (!perl)
		return WALK_FAILED;

	struct walk *walk = &perl->names.walk;
	const struct perl_sub *sub = &perl->names.sub;
	bool is_own_statement = perl->statement != perl->context.oldcop;
	bool is_at_caller = perl->is_innermost && !is_own_statement;
	bool has_line = read_statement(perl) && perl->cop.ppaddr;
	uint64_t by_statement = has_line && is_own_statement ? hash_statement(perl) : 0;

	if (by_statement && is_function_described(walk, PERL_SUB, by_statement)) {
		set_function(walk, PERL_SUB, by_statement, 0);
		return push_function(walk, perl->cop.line);
	}
	/* A context gets its CV after it has been counted, and loses it before it is popped. */
	if (!read_sub(perl->context.cv))
		return is_at_caller || !perl->context.cv ? WALK_GOES_ON : WALK_FAILED;
	/* A sort can have a C function to compare with, which has its own native frame. */
	if (sub->body.flags & PERL_CV_IS_XSUB)
		return WALK_GOES_ON;
	if (sub->kind != PERL_SUB || sub->body.flags & PERL_CV_OWNS_GV)
		by_statement = 0;
	perl->path = sub->body.file;
	perl->start = sub->body.start;
	/* While a sub lasts its statements do not change, so the address of one's file will do. */
	set_function(walk, sub->kind, by_statement ?: mix(sub->hash, has_line ? perl->cop.file : 0),
		     1 << PERL_PART_NAME | 1 << PERL_PART_FILE | 1 << PERL_PART_START |
			     (sub->kind == PERL_SUB) << PERL_PART_PACKAGE | has_line << PERL_PART_LINE_FILE);
	return push_frame_of(walk, has_line ? perl->cop.line : NO_OFFSET, TIER_UNKNOWN,
			     is_at_caller ? PERL_AT_CALLERS_STATEMENT : 0);
}

static __always_inline enum walk_state push_eval(struct perl_walk *perl)
{
	/* It has yet to be compiled, or its ops are being freed. */
	bool is_empty = perl->is_innermost && (!perl->statement || perl->statement == perl->context.oldcop);
	uint32_t kind = perl->context.type & PERL_CX_EVAL_STRING ? PERL_EVAL : PERL_REQUIRE;
	enum walk_state state = is_empty ? WALK_GOES_ON : (enum walk_state)push_block(kind);

	perl->has_passed_eval = true;
	return state;
}

/* Adds the frame of the context at hand, and ends the run if it is the first of one. */
static __always_inline enum walk_state push_context(struct perl_walk *perl)
{
	struct walk *walk = &perl->names.walk;
	uint8_t type = perl->context.type & PERL_CX_TYPE_MASK;
	uint8_t flags = type == PERL_CX_SUB ? perl->context.type : 0;
	bool is_block = type == PERL_CX_SORT || type == PERL_CX_DEFER || flags & PERL_CX_MULTICALL;
	enum walk_state state;

	if (cut_if_full(walk))
		return WALK_DONE;
	if (type == PERL_CX_EVAL)
		state = push_eval(perl);
	else if (type == PERL_CX_SORT || type == PERL_CX_DEFER || flags & PERL_CX_REGEX)
		state = push_block(type == PERL_CX_SORT    ? PERL_SORT
				   : type == PERL_CX_DEFER ? PERL_DEFER
							   : PERL_REGEX);
	else
		state = push_sub();
	perl->statement = perl->context.oldcop;
	perl->is_innermost = false;
	if (state != WALK_GOES_ON || (!is_block && perl->context.retop))
		return state;
	return end_run(walk, is_block               ? PERL_RUN_BLOCK
			     : type == PERL_CX_EVAL ? PERL_RUN_EVAL
						    : PERL_RUN_CALL);
}

static __always_inline bool is_call(uint8_t type_and_flags)
{
	uint8_t type = type_and_flags & PERL_CX_TYPE_MASK;

	return type == PERL_CX_SUB || type == PERL_CX_FORMAT ||
	       (type == PERL_CX_EVAL && !(type_and_flags & PERL_CX_EVAL_BLOCK));
}

/* Returns false if they cannot be read. */
static __always_inline bool read_contexts(struct perl_walk *perl)
{
	uint64_t count = lower(perl->left, CONTEXTS_IN_A_BLOCK);

	perl->left_in_block = count;
	return read_bytes(perl->block,
			  perl->stack.contexts + (perl->left - count) * sizeof(struct perl_context),
			  count * sizeof(struct perl_context), sizeof(perl->block));
}

static __always_inline enum walk_state follow_context(struct perl_walk *perl)
{
	if (!perl->left_in_block && !read_contexts(perl))
		return WALK_FAILED;

	const struct perl_context *context = &perl->block[--perl->left_in_block % CONTEXTS_IN_A_BLOCK];
	int64_t index = (int64_t)--perl->left;
	uint8_t type = context->type & PERL_CX_TYPE_MASK;

	perl->context.type = context->type;
	perl->context.oldcop = context->oldcop;
	perl->context.retop = context->retop;
	perl->context.cv = context->cv;
	/* It is being pushed and may be an old one, or it is being popped and the statement may be its own.
	 */
	if (is_call(context->type) && index > perl->stack.cxsubix) {
		if (perl->statement != context->oldcop)
			perl->statement = 0;
		return WALK_GOES_ON;
	}
	if (is_call(context->type) || type == PERL_CX_DEFER ||
	    (type == PERL_CX_SORT && !index && perl->stack.type == PERL_STACK_SORT))
		return push_context(perl);
	/* The main program is a block. Before it, after it and in other threads there are only calls. */
	if (index || perl->stack.prev || type != PERL_CX_BLOCK)
		return WALK_GOES_ON;
	return push_block(PERL_MAIN) == WALK_GOES_ON ? end_run(&perl->names.walk, PERL_RUN_MAIN)
						     : WALK_FAILED;
}

/* Stacks are linked both ways, which catches a stray pointer. */
static __always_inline enum walk_state enter_stack(struct perl_walk *perl, uint64_t address)
{
	if (!walker_read(&perl->stack, address, sizeof(perl->stack)) || perl->stack.cxix < -1 ||
	    perl->stack.cxix > perl->stack.cxmax ||
	    (perl->stack_address && perl->stack.next != perl->stack_address))
		return WALK_FAILED;
	perl->stack_address = address;
	perl->left = (int64_t)perl->stack.cxix + 1;
	perl->left_in_block = 0;
	return WALK_GOES_ON;
}

static __always_inline enum walk_state decoder_step(struct walk *walk)
{
	struct perl_walk *perl = (void *)walk;

	if (perl->left)
		return follow_context(perl);
	return perl->stack.prev ? enter_stack(perl, perl->stack.prev) : WALK_DONE;
}

/* Returns whether the interpreter at @address is running anything. If not, it leaves nothing to walk. */
SUBPROGRAM int enter_interpreter(uint64_t address)
{
	struct perl_walk *perl = (void *)this_walk();
	uint64_t words[(PERL_INTERPRETER_CURSTACKINFO - PERL_INTERPRETER_CURCOP) / 8 + 1];

	if (!perl)
		return false;
	perl->stack_address = 0;
	if (address && walker_read(words, address + PERL_INTERPRETER_CURCOP, sizeof(words)) &&
	    enter_stack(perl, words[sizeof(words) / 8 - 1]) == WALK_GOES_ON) {
		perl->statement = words[0];
		return perl->left || perl->stack.prev;
	}
	perl->left = perl->stack.prev = 0;
	return false;
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct perl_walk *perl = (void *)walk;
	const struct perl_layout *layout = layout_of(walk);
	const struct sampled_task *task = &walker_sample(&walk->input)->task;

	forget_names(&perl->names);
	perl->is_innermost = true;
	perl->has_passed_eval = false;
	if (layout->current_stack) {
		perl->statement = read_pointer(file_address(walk, layout->current_cop));
		perl->stack.prev = read_pointer(file_address(walk, layout->current_stack));
		perl->left = perl->stack_address = 0;
		return;
	}

	uint64_t own = thread_local_address(walk, &layout->current_context);

	/* A thread that starts or joins another takes that one's interpreter for a while. */
	if (!enter_interpreter(own ? read_pointer(own) : 0) &&
	    (task->tid == task->pid || !layout->has_threads))
		enter_interpreter(read_pointer(file_address(walk, layout->first_interpreter)));
}

WALKER_PROGRAM(walk_perl)
