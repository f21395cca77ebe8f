/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * PHP's decoder. It follows the list of frames from executor_globals. A frame that native code called ends a
 * run, which one call of execute_ex() is running.
 *
 * Without opcache all functions are freed after each request, and the next request puts others at the same
 * addresses. A closure has a copy of its function in each object. So a fingerprint has no address in it: it
 * is a hash of the function's name, class, file and first line. Each frame's line is read during the sample.
 */
#include "runtime/php/heap.h"

/* Returns false, and leaves no line, unless @address is an instruction of the function that was read last. */
static __always_inline bool read_op(struct php_walk *php, uint64_t address)
{
	uint64_t offset = address - php->function.ops;
	bool is_own = offset % sizeof(struct php_op) == 0 &&
		      offset / sizeof(struct php_op) < php->function.op_count;
	const struct php_op *op = is_own ? look(&php->walk, &php->ops, address, sizeof(*op)) : NULL;

	php->op.line = php->op.opcode = 0;
	if (op)
		php->op = *op;
	return op;
}

static __always_inline bool is_frameless_call(const struct php_walk *php)
{
	return layout_of(php)->frameless_functions &&
	       (uint8_t)(php->op.opcode - PHP_OP_FRAMELESS_CALL) < PHP_FRAMELESS_OPCODES;
}

/* The instruction stays saved after the call. But its result is null only from the call to the return. */
static __always_inline bool is_in_frameless_call(const struct php_walk *php)
{
	return is_frameless_call(php) &&
	       (uint8_t)read_pointer(php->address + php->op.result + PHP_VALUE_TYPE) == PHP_TYPE_NULL;
}

/*
 * The innermost frame's saved instruction is stale. Native functions may use the interpreter's registers for
 * other things, so those are believed only if both fit this frame.
 */
static __always_inline void find_leaf_op(struct php_walk *php)
{
	const uint64_t *registers = php->walk.input.registers.value;

	if (registers[PHP_FRAME_REGISTER] == php->address && read_op(php, registers[PHP_OP_REGISTER])) {
		php->line_flags = PHP_LINE_FROM_REGISTER;
		if (registers[PHP_OP_REGISTER] != php->frame.op)
			php->op.opcode = 0;
	} else if (read_op(php, php->frame.op) && php->op.opcode == PHP_OP_INCLUDE_OR_EVAL) {
		php->line_flags = PHP_LINE_OF_INCLUDE;
	} else if (!is_in_frameless_call(php)) {
		php->op.line = php->op.opcode = 0;
	}
}

/* Most versions have stepped past the yield from, perhaps to the next line. */
static __always_inline void find_suspended_op(struct php_walk *php)
{
	if (!read_op(php, php->frame.op - sizeof(struct php_op)) || php->op.opcode != PHP_OP_YIELD_FROM)
		read_op(php, php->frame.op);
	if (php->op.opcode != PHP_OP_YIELD_FROM)
		php->op.line = php->op.opcode = 0;
}

/* A generator that yields from an iterator is linked into the list, but no interpreter is running it. */
static __always_inline bool yields_from_values(const struct php_walk *php)
{
	return (php->frame.call_info & PHP_CALL_GENERATOR) &&
	       (uint8_t)read_pointer(php->frame.return_value + PHP_GENERATOR_VALUES + PHP_VALUE_TYPE) !=
		       PHP_TYPE_UNDEFINED;
}

static __always_inline enum walk_state push_frameless_call(struct php_walk *php)
{
	uint64_t table = read_pointer(file_address(&php->walk, layout_of(php)->frameless_functions));

	if (!read_function(php, read_pointer(table + sizeof(uint64_t) * php->op.extended_value)) ||
	    php->function.type != PHP_INTERNAL_FUNCTION || !name_function())
		return WALK_FAILED;
	php->has_frameless_call = true;
	return push_function(&php->walk, NO_OFFSET);
}

/* An included file or an eval frees its function before it takes its frame off the list. */
static __always_inline enum walk_state skip_if_freed(const struct php_walk *php)
{
	return php->is_leaf && (php->frame.call_info & (PHP_CALL_CODE | PHP_CALL_TOP)) == PHP_CALL_CODE
		       ? WALK_GOES_ON
		       : WALK_FAILED;
}

/* Adds the frame at hand, whose function has been read and whose instruction has been found. */
static __always_inline enum walk_state push_user_frame(struct php_walk *php)
{
	if (!name_function())
		return skip_if_freed(php);

	enum walk_state state =
		push_frame_of(&php->walk, php->op.line ?: NO_OFFSET, TIER_UNKNOWN, php->line_flags);

	if (state != WALK_GOES_ON || php->is_suspended || !(php->frame.call_info & PHP_CALL_TOP))
		return state;
	return push_counted_anchor(&php->walk);
}

static __always_inline enum walk_state add_user_frame(struct php_walk *php)
{
	if (php->function.flags & PHP_IS_TRAMPOLINE)
		return WALK_GOES_ON;
	php->line_flags = 0;
	php->is_suspended |= yields_from_values(php);
	if (php->is_suspended)
		find_suspended_op(php);
	else if (php->is_leaf)
		find_leaf_op(php);
	else
		read_op(php, php->frame.op);
	/* An observer, such as a tracing extension, gives such a call a frame of its own. */
	if (!php->follows_internal && is_in_frameless_call(php))
		return push_frameless_call(php);
	return push_user_frame(php);
}

static __always_inline enum walk_state add_internal_frame(struct php_walk *php)
{
	struct walk *walk = &php->walk;
	uint32_t offset = php->frame.call_info & PHP_CALL_TOP ? PHP_CALLED_NATIVELY : NO_OFFSET;

	if (php->function.name)
		return name_function() ? push_function(walk, offset) : WALK_FAILED;
	if (php->function.address == file_address(walk, layout_of(php)->pass_function))
		return WALK_GOES_ON;
	/* The only other one with no name is at the bottom of a fiber, whose native stack is its own. */
	return php->next ? push_stack_end(walk, UINT64_MAX) : fail_walk(walk, PHP_FIBER_UNLINKED);
}

/*
 * Only the innermost generator of a chain of yield from has its frame in the list. A placeholder stands for
 * the rest, and points to the outermost. Each of them points inwards, so they are listed and then reversed.
 */
static __always_inline void begin_delegators(struct php_walk *php, uint64_t outermost, uint64_t innermost)
{
	php->delegator = php->outermost_generator = outermost;
	php->innermost_generator = innermost;
	php->delegator_count = 0;
}

/*
 * For a frame with no function. A placeholder lies inside its generator. PHP 8.0 also has such a frame under
 * each magic method, with the object of the method that caused the call.
 */
static __always_inline bool is_placeholder(const struct php_walk *php)
{
	return (uint8_t)php->frame.call_info == PHP_TYPE_OBJECT &&
	       php->address - php->frame.this < PHP_GENERATOR_BYTES;
}

static __always_inline enum walk_state list_delegator(struct php_walk *php)
{
	uint64_t delegate = read_pointer(php->delegator + PHP_GENERATOR_DELEGATE);
	uint64_t frame = read_pointer(php->delegator + PHP_GENERATOR_FRAME);

	/* The running one has a delegate too, as it begins a yield from. */
	php->delegator = frame == php->innermost_generator ? 0 : delegate;
	if (php->delegator)
		php->delegators[php->delegator_count++ % MAX_DELEGATORS] = frame;
	php->delegators_kept = lower(php->delegator_count, MAX_DELEGATORS);
	return WALK_GOES_ON;
}

/* The outer end of a long chain has been overwritten, and is listed again. */
static __always_inline uint64_t take_delegator(struct php_walk *php)
{
	uint64_t frame = php->delegators[--php->delegator_count % MAX_DELEGATORS];

	if (!--php->delegators_kept && php->delegator_count)
		begin_delegators(php, php->outermost_generator, frame);
	return frame;
}

/* Whether one of the thread's registers holds @value. */
SUBPROGRAM int is_in_a_register(uint64_t value)
{
	struct walk *walk = this_walk();

	for (int i = 0; walk && i < REGISTER_COUNT; i++)
		if (walk->input.registers.value[i] == value)
			return true;
	return false;
}

/*
 * zend_generator_resume() makes a generator's frame the running one, and only then links it to its caller's.
 * Between the two, the caller's frame is in a register.
 */
static __always_inline bool may_be_unlinked(const struct php_walk *php)
{
	const struct php_layout *layout = layout_of(php);

	return php->is_leaf && (php->frame.call_info & PHP_CALL_GENERATOR) &&
	       php->walk.input.registers.ip - file_address(&php->walk, layout->resume_start) <
		       layout->resume_size;
}

/* Returns the walk's next state. */
SUBPROGRAM int add_frame(void)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return WALK_FAILED;
	if (!php->frame.function) {
		if (is_placeholder(php))
			begin_delegators(php, php->frame.this, php->callee);
		return WALK_GOES_ON;
	}
	if (php->doubts_link && !php->is_suspended && !is_in_a_register(php->address))
		return fail_walk(&php->walk, PHP_GENERATOR_UNLINKED);
	if (!php->is_suspended)
		php->doubts_link = may_be_unlinked(php);
	if (!read_function(php, php->frame.function))
		return skip_if_freed(php);
	if (php->function.type == PHP_INTERNAL_FUNCTION)
		return add_internal_frame(php);
	return add_user_frame(php);
}

/* Takes the next frame: a waiting generator's, or else the list's. */
static __always_inline enum walk_state follow_frame(struct php_walk *php)
{
	uint64_t address = php->next;

	php->is_leaf = !php->address;
	php->follows_internal = php->function.type == PHP_INTERNAL_FUNCTION;
	php->is_suspended = php->delegator_count;
	if (php->is_suspended)
		address = take_delegator(php);

	const struct php_frame *frame = look(&php->walk, &php->frames, address, sizeof(*frame));

	if (!frame)
		return WALK_FAILED;
	php->frame = *frame;
	php->callee = php->address;
	php->address = address;
	if (!php->is_suspended)
		php->next = php->frame.previous;
	return add_frame();
}

static __always_inline enum walk_state decoder_step(struct walk *walk)
{
	struct php_walk *php = (void *)walk;

	if (php->delegator)
		return list_delegator(php);
	if (!php->next && !php->delegator_count && !php->has_frameless_call)
		return WALK_DONE;
	if (cut_if_full(walk))
		return WALK_DONE;
	if (!php->has_frameless_call)
		return follow_frame(php);
	php->has_frameless_call = false;
	return read_function(php, php->frame.function) ? push_user_frame(php) : WALK_FAILED;
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct php_walk *php = (void *)walk;

	php->next = read_pointer(file_address(walk, layout_of(php)->current_frame));
	php->address = php->delegator = php->delegator_count = 0;
	php->has_frameless_call = php->doubts_link = false;
	forget_heap(php);
}

WALKER_PROGRAM(walk_php)
