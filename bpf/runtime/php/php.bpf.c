/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * PHP's decoder. It follows the list of frames from executor_globals. A frame that native code called ends a
 * run, which one call of execute_ex() is running.
 *
 * Without opcache all functions are freed after each request, and the next request puts others at the same
 * addresses. A closure has a copy of its function in each object. So a fingerprint has no address in it: it
 * is a hash of the function's name, class, file and first line. Each frame's line is read during the sample.
 */
#include "runtime/common/walk.h"
#include "runtime/php/objects.h"

/* Most names and paths fit, with their string's head. */
#define USUAL_STRING_BYTES 128
#define FRAME_BLOCK_BYTES 2048
/* A longer chain overwrites its outer end, where the stack is cut anyway. */
#define MAX_DELEGATORS MAX_WALKER_FRAMES

/* What became of reading a string. The worst of several is the greatest. */
enum string_state {
	STRING_HASHED,
	/* A worker has no page of opcache's shared memory until it touches that page. */
	STRING_ABSENT,
	STRING_UNSOUND,
};

struct hashed_string {
	/* The object that it was found through, which tells whether it must be read again. */
	uint64_t owner;
	uint64_t address, hash, size, state;
};

struct php_walk {
	struct walk walk;
	/* The addresses of the frame at hand, of the one before it and of the next in the list. */
	uint64_t address, callee, next;
	struct php_frame frame;
	/* The frame at hand is the innermost one; or it is suspended, in a yield from. */
	bool is_leaf, is_suspended;
	/* Its callee is an internal function. */
	bool follows_internal;
	/* The frameless call of the frame at hand has been added, and its own function is next. */
	bool has_frameless_call;
	/* The link to the next frame may be left from the last time that a generator ran. */
	bool doubts_link;
	/* The instruction of the frame at hand, and the flags for its line. The line is 0 if it is unknown.
	 */
	struct php_op op;
	uint64_t line_flags;
	/* The function that was read last, and its address. It is the current one if @is_named. */
	union php_function function;
	uint64_t function_address, is_named;
	/* Indexed by enum php_part. They are kept from one function to the next. */
	struct hashed_string strings[PHP_PART_COUNT];
	/* A copy of the memory from @block_start up to the frame at hand. */
	uint64_t block_start;
	uint8_t block[FRAME_BLOCK_BYTES + sizeof(struct php_frame)];
	/* The frames of generators that wait in a yield from, outermost first; and the next one to list. */
	uint64_t delegator_count, delegator;
	uint64_t delegators[MAX_DELEGATORS];
};

_Static_assert(sizeof(struct php_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");

static __always_inline const struct php_layout *layout_of(const struct php_walk *php)
{
	return WALKER_LAYOUT(&php->walk);
}

static __always_inline enum string_state hash_text(struct walk *walk, struct hashed_string *string)
{
	const struct php_string *head = (const void *)walk->scratch;
	uint64_t size = lower(STACK_PAGE_BYTES - string->address % STACK_PAGE_BYTES, USUAL_STRING_BYTES);
	uint64_t start = sizeof(*head);

	if (size < start)
		size = start;
	if (!read_bytes(walk->scratch, string->address, size, SCRATCH_BYTES))
		return STRING_ABSENT;
	if (!php_string_is_sound(head))
		return STRING_UNSOUND;

	uint64_t end = start + head->length;

	string->size = end;
	string->hash = mix(end, end > SCRATCH_BYTES ? head->hash : 0);
	/* Of a long string the end is hashed. That is where the files of nested evals differ. */
	if (end > size) {
		uint64_t skipped = end > SCRATCH_BYTES ? end - SCRATCH_BYTES : 0;

		end -= skipped;
		if (!read_bytes(walk->scratch, string->address + skipped, end, SCRATCH_BYTES))
			return STRING_ABSENT;
	}
	string->hash = mix_scratch(string->hash, walk, start, end);
	return STRING_HASHED;
}

/* Hashes the string that is @part of the function. @owner is that string, or the class. It may be 0. */
SUBPROGRAM int hash_string(uint32_t part, uint64_t owner)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return 0;

	struct hashed_string *string = &php->strings[part % PHP_PART_COUNT];

	*string = (struct hashed_string){ .owner = owner, .address = owner };
	if (owner && part == PHP_CLASS)
		string->address = read_pointer(owner + PHP_CLASS_NAME);
	if (owner)
		string->state = hash_text(&php->walk, string);
	return 0;
}

static __always_inline uint64_t add_string(struct php_walk *php, enum php_part part, uint64_t owner,
					   uint64_t hash, uint64_t *states)
{
	if (php->strings[part].owner != owner)
		hash_string(part, owner);
	*states |= php->strings[part].state;
	return mix(hash, php->strings[part].hash);
}

/* Makes the function that was read last the current one. Returns false if it makes no sense. */
SUBPROGRAM int name_function(void)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return false;
	if (php->is_named)
		return true;

	const union php_function *function = &php->function;
	uint64_t hash = mix(function->type, (uint64_t)php_first_line_of(layout_of(php), function) << 8);
	uint64_t states = 0, address = 0;

	hash = add_string(php, PHP_NAME, function->name, hash, &states);
	/* A file that a method includes has that method's class. */
	hash = add_string(php, PHP_CLASS, function->name ? function->class : 0, hash, &states);
	hash = add_string(php, PHP_FILE, php_file_of(layout_of(php), function), hash, &states);
	if (states >= STRING_UNSOUND)
		return false;
	/* User space reads what is absent. Nothing vouches for its content, so it serves this sample alone.
	 */
	if (states == STRING_ABSENT) {
		address = php->function_address;
		hash = mix(hash, walker_sample(&php->walk.input)->time);
	}
	set_function(&php->walk, address, hash, (1 << PHP_PART_COUNT) - 1);
	php->is_named = true;
	return true;
}

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	struct php_walk *php = (void *)walk;
	const struct hashed_string *string = &php->strings[part % PHP_PART_COUNT];

	*address = part == PHP_HEAD ? php->function_address : string->address;
	if (part != PHP_HEAD)
		return string->size;
	return php->function.type == PHP_INTERNAL_FUNCTION ? PHP_INTERNAL_BYTES
							   : php_function_bytes(layout_of(php));
}

/* Returns false if there is no function at @address. */
SUBPROGRAM int read_function(uint64_t address)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return false;

	union php_function *function = &php->function;

	if (address != php->function_address) {
		php->function_address = address;
		php->is_named = false;
		/* An internal function is smaller, and may be the last thing in its page. */
		if (!read_bytes(function, address, php_function_bytes(layout_of(php)), sizeof(*function)) &&
		    (!walker_read(function, address, PHP_INTERNAL_BYTES) ||
		     function->type != PHP_INTERNAL_FUNCTION))
			function->type = 0;
	}
	return function->type == PHP_INTERNAL_FUNCTION || function->type == PHP_USER_FUNCTION ||
	       function->type == PHP_EVAL_CODE;
}

static __always_inline bool is_own_op(const struct php_walk *php, uint64_t address)
{
	const struct php_layout *layout = layout_of(php);
	uint64_t offset = address - php->function.words[layout->function_ops / 8];

	return offset % sizeof(struct php_op) == 0 &&
	       offset / sizeof(struct php_op) < php->function.halves[layout->function_op_count / 4];
}

/* Returns false, and leaves no line, unless @address is an instruction of the function. */
SUBPROGRAM int read_op(uint64_t address)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return false;
	if (is_own_op(php, address) && walker_read(&php->op, address, sizeof(php->op)))
		return true;
	php->op.line = php->op.opcode = 0;
	return false;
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

	if (registers[PHP_FRAME_REGISTER] == php->address && read_op(registers[PHP_OP_REGISTER])) {
		php->line_flags = PHP_LINE_FROM_REGISTER;
		if (registers[PHP_OP_REGISTER] != php->frame.op)
			php->op.opcode = 0;
	} else if (!layout_of(php)->frameless_functions || !read_op(php->frame.op) ||
		   !is_in_frameless_call(php)) {
		php->op.line = php->op.opcode = 0;
	}
}

/* Most versions have stepped past the yield from, perhaps to the next line. */
static __always_inline void find_suspended_op(struct php_walk *php)
{
	if (!read_op(php->frame.op - sizeof(struct php_op)) || php->op.opcode != PHP_OP_YIELD_FROM)
		read_op(php->frame.op);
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

	if (!read_function(read_pointer(table + sizeof(uint64_t) * php->op.extended_value)) ||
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

/* Adds the frame at hand, whose instruction has been found. Returns the walk's next state. */
SUBPROGRAM int push_user_frame(void)
{
	struct php_walk *php = (void *)this_walk();

	if (!php)
		return WALK_FAILED;
	if (!read_function(php->frame.function) || !name_function())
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
		read_op(php->frame.op);
	/* An observer, such as a tracing extension, gives such a call a frame of its own. */
	if (!php->follows_internal && is_in_frameless_call(php))
		return push_frameless_call(php);
	return push_user_frame();
}

static __always_inline enum walk_state add_internal_frame(struct php_walk *php)
{
	struct walk *walk = &php->walk;
	uint32_t offset = php->frame.call_info & PHP_CALL_TOP ? PHP_CALLED_NATIVELY : NO_OFFSET;

	if (php->function.name)
		return name_function() ? push_function(walk, offset) : WALK_FAILED;
	if (php->function_address == file_address(walk, layout_of(php)->pass_function))
		return WALK_GOES_ON;
	/* The only other one with no name is at the bottom of a fiber, whose native stack is its own. */
	return php->next ? push_stack_end(walk, UINT64_MAX) : fail_walk(walk, PHP_FIBER_UNLINKED);
}

/*
 * A caller's frame lies just below its callee's, unless one is a generator's. A read costs more than the
 * bytes that it copies, so one read takes many frames.
 */
SUBPROGRAM int read_frame(uint64_t address)
{
	struct php_walk *php = (void *)this_walk();

	if (!php || address % 8)
		return false;

	uint64_t callee = php->callee = php->address;

	php->address = address;
	if (address < php->block_start || address >= callee) {
		uint64_t below = callee - address < FRAME_BLOCK_BYTES / 2
					 ? lower(address % STACK_PAGE_BYTES, FRAME_BLOCK_BYTES - 8)
					 : 0;

		php->block_start = address - below;
		if (!read_bytes(php->block, address - below, below + sizeof(php->frame), sizeof(php->block)))
			return false;
	}
	php->frame = *(struct php_frame *)&php->block[(address - php->block_start) & (FRAME_BLOCK_BYTES - 8)];
	return true;
}

/*
 * Only the innermost generator of a chain of yield from has its frame in the list. A placeholder stands for
 * the rest, and points to the outermost. Each of them points inwards, so they are listed and then reversed.
 */
static __always_inline enum walk_state list_delegator(struct php_walk *php)
{
	uint64_t delegate = read_pointer(php->delegator + PHP_GENERATOR_DELEGATE);
	uint64_t frame = read_pointer(php->delegator + PHP_GENERATOR_FRAME);

	/* The running one has a delegate too, as it begins a yield from. */
	if (frame == php->callee)
		delegate = 0;
	if (delegate)
		php->delegators[php->delegator_count++ % MAX_DELEGATORS] = frame;
	php->delegator = delegate;
	return WALK_GOES_ON;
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
		if ((uint8_t)php->frame.call_info == PHP_TYPE_OBJECT)
			php->delegator = php->frame.this;
		return WALK_GOES_ON;
	}
	if (php->doubts_link && !php->is_suspended && !is_in_a_register(php->address))
		return fail_walk(&php->walk, PHP_GENERATOR_UNLINKED);
	if (!php->is_suspended)
		php->doubts_link = may_be_unlinked(php);
	if (!read_function(php->frame.function))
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
		address = php->delegators[--php->delegator_count % MAX_DELEGATORS];
	if (!read_frame(address))
		return WALK_FAILED;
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
	return push_user_frame();
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct php_walk *php = (void *)walk;

	php->next = read_pointer(file_address(walk, layout_of(php)->current_frame));
	php->address = php->function_address = php->delegator = php->delegator_count = 0;
	php->function.type = 0;
	php->has_frameless_call = php->doubts_link = false;
	__builtin_memset(php->strings, 0, sizeof(php->strings));
}

WALKER_PROGRAM(walk_php)
