/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Ruby's decoder. It finds the thread's execution context in thread-local storage, and then reads its control
 * frames (see objects.h). A method and its blocks are known by the serial number of its definition, which
 * outlasts compaction. Other code, such as a class body or an evaluated string, is known by the contents of
 * its name and path.
 *
 * Getting to a serial number takes two reads, which would be most of a tick's cost. But while no method is
 * being defined, a method that is running now was already there at earlier ticks, and so was its code, which
 * never moves. So until the count of definitions changes, a pc that was in one method cannot be in another.
 */
#include "runtime/common/thread_local.h"
#include "runtime/ruby/parts.h"

#define ALL_PARTS ((1 << RUBY_PART_COUNT) - 1)
#define MAX_STACK_WORDS (1UL << 32)
#define MAX_NESTED_BLOCKS 32
/* More than this lies between the used parts of any two fibers' native stacks. */
#define MAX_BYTES_BELOW_TAG (256 << 10)
/* In YJIT's code on x86-64, r12 points to the context. */
#define CONTEXT_REGISTER 12

/* Returns whether @variable points to a context, which has a stack with a whole number of frames at its end.
 */
SUBPROGRAM int try_context(uint64_t variable)
{
	struct ruby_walk *ruby = this_ruby();
	uint64_t address = variable ? read_pointer(variable) : 0;

	if (!ruby || !is_object(address) || !walker_read(&ruby->context, address, sizeof(ruby->context)))
		return false;

	const struct ruby_context *context = &ruby->context;
	uint64_t end = context->stack + 8 * context->stack_words;

	if (!is_object(context->stack) || context->stack_words > MAX_STACK_WORDS ||
	    context->frame <= context->stack || context->frame >= end ||
	    (end - context->frame) % layout_of(ruby)->frame_size)
		return false;
	ruby->value = address;
	ruby->frame = context->frame;
	ruby->frames_end = end;
	*thread_guess(&ruby->walk) = variable;
	return true;
}

/*
 * Whether the thread is in YJIT's code, between making a control frame the current one and storing its
 * environment. That store is `mov [r13+32], rax` for a Ruby method and `mov [rcx+32], rax` for a C function,
 * each after `sub rax, 8`. Until then the frame is what an earlier call left there.
 */
SUBPROGRAM int is_pushing(void)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return false;

	const struct registers *registers = &ruby->walk.input.registers;
	uint8_t *code = ruby->walk.scratch;

	if (registers->value[CONTEXT_REGISTER] != ruby->value || is_in_text(&ruby->walk, registers->ip) ||
	    !walker_read(code, registers->ip - 4, 48))
		return false;
	for (int ahead = 0; ahead <= 40; ahead++) {
		uint64_t bytes = *(unaligned_word *)&code[ahead];

		if (bytes == 0x2041894808e88348 || (ahead <= 26 && bytes == 0x2045894908e88348))
			return true;
	}
	return false;
}

/* The count of definitions has no symbol, so this takes in each word that may be it. */
SUBPROGRAM int read_epoch(void)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return 0;

	struct walk *walk = &ruby->walk;
	const struct ruby_layout *layout = layout_of(ruby);

	ruby->epoch = mix(mix(walk->owner, walk->input.settings.salt), walk->losses);
	ruby->most_serial = 0;
	if (!layout->counters ||
	    !walker_read(walk->scratch, file_address(walk, layout->counters), 8 * RUBY_COUNTER_WORDS))
		return 0;
	for (int i = 0; i < RUBY_COUNTERS; i++) {
		uint64_t count =
			*(uint32_t *)&walk->scratch[layout->counter_words[i] % RUBY_COUNTER_WORDS * 8];

		ruby->epoch = mix(ruby->epoch, count);
		ruby->most_serial += (count - ruby->most_serial) * one_if_below(ruby->most_serial, count);
	}
	return 0;
}

static __always_inline bool find_context(struct ruby_walk *ruby, uint64_t variable)
{
	if (!try_context(variable))
		return false;
	if (layout_of(ruby)->pushes_early && is_pushing())
		ruby->frame += layout_of(ruby)->frame_size;
	read_epoch();
	return true;
}

/* A thread that Ruby did not start has no context. */
static __always_inline enum walk_state search_on(struct ruby_walk *ruby)
{
	if (!ruby->candidate || !ruby->candidates--)
		return WALK_DONE;
	find_context(ruby, ruby->candidate);
	ruby->candidate += 8;
	return WALK_GOES_ON;
}

static __always_inline bool holds(const struct window *window, uint64_t address, uint64_t size)
{
	return address >= window->extent.address &&
	       address - window->extent.address + size <= window->extent.size;
}

static __always_inline bool fill(struct window *window, uint64_t address, uint64_t size)
{
	bool is_read = read_bytes(window->bytes, address, size, BLOCK_BYTES);

	window->extent = (struct extent){ address, is_read ? size : 0 };
	return is_read;
}

static __always_inline const void *bytes_at(const struct window *window, uint64_t address)
{
	return &window->bytes[(address - window->extent.address) & (BLOCK_BYTES - 8)];
}

/* Sets @environment. It lies in the stack, just above its callers', unless a closure has moved it to the
 * heap. */
SUBPROGRAM int read_environment(uint64_t pointer)
{
	struct ruby_walk *ruby = this_ruby();
	uint64_t size = sizeof(ruby->environment), address = pointer + 8 - size;

	if (!ruby || !is_object(pointer))
		return false;
	if (!holds(&ruby->values, address, size)) {
		if (address < ruby->context.stack || address >= ruby->context.frame)
			return walker_read(&ruby->environment, address, size);

		uint64_t below = lower(lower(address % STACK_PAGE_BYTES, address - ruby->context.stack),
				       BLOCK_BYTES - size);

		if (!fill(&ruby->values, address - below, below + size))
			return false;
	}
	ruby->environment = *(const struct ruby_environment *)bytes_at(&ruby->values, address);
	return true;
}

/* Sets @method from the word of an environment that may lead to a method entry. */
SUBPROGRAM int read_method(uint64_t entry)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return false;

	struct method *known = &ruby->methods[slot_of(entry, KNOWN_BITS)];
	struct ruby_definition definition;

	if (entry && known->entry == entry) {
		ruby->method = *known;
		return true;
	}
	ruby->method = (struct method){ .entry = entry };

	int type = read_object(entry) & INTERNAL_TYPE_MASK;

	/* A method that has used $~ or $_ keeps those there, with its entry. */
	if (type == TYPE_SPECIAL_VARIABLES)
		type = read_object(ruby->object.special_entry) & INTERNAL_TYPE_MASK;
	if (type != TYPE_METHOD_ENTRY)
		return !ruby->is_moving;
	if (!walker_read(&definition, ruby->object.definition, sizeof(definition)))
		return false;
	*known = ruby->method =
		(struct method){ entry, ruby->object.defined_class, ruby->object.definition,
				 definition.serial,
				 (definition.type & DEFINITION_TYPE_MASK) == DEFINITION_IN_RUBY };
	return true;
}

/* Goes from @environment to that of the method, class body or file whose source holds its code. */
SUBPROGRAM int read_outermost(void)
{
	struct ruby_walk *ruby = this_ruby();

	for (int i = 0; ruby && i < MAX_NESTED_BLOCKS; i++) {
		if (ruby->environment.flags & ENVIRONMENT_IS_OUTERMOST)
			return true;
		ruby->is_evaluated |= (ruby->environment.flags & FRAME_KIND_MASK) == FRAME_OF_EVAL;
		if (!read_environment(ruby->environment.outer & ~3UL))
			break;
	}
	return false;
}

/* Sets @hash from the end of @text, where similar paths differ. Only a file's constants can be unreadable. */
SUBPROGRAM int hash_text(void)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return 0;

	struct extent text = ruby->text;
	uint64_t size = lower(text.size, SCRATCH_BYTES);
	bool is_read = read_bytes(ruby->walk.scratch, text.address + text.size - size, size, SCRATCH_BYTES);

	ruby->hash = is_read ? mix_scratch(text.size, &ruby->walk, 0, size) : mix(text.size, text.address);
	return 0;
}

static __always_inline uint64_t hash_path(struct ruby_walk *ruby)
{
	struct known_path *known = &ruby->paths[slot_of(ruby->body.path, KNOWN_BITS)];

	if (known->object != ruby->body.path) {
		find_path(ruby->body.path);
		hash_text();
		*known = (struct known_path){ ruby->body.path, ruby->hash };
	}
	return known->hash;
}

static __always_inline uint64_t hash_method(const struct method *method)
{
	return mix(mix(0, method->serial), method->class);
}

/* Makes @iseq the current function, by its contents. */
static __always_inline bool set_other_code(struct ruby_walk *ruby)
{
	if (!read_body(ruby->iseq))
		return false;

	const struct ruby_body *body = &ruby->body;
	uint64_t hash = mix(mix(mix(hash_method(&ruby->method), body->code), body->words), hash_path(ruby));

	for (int i = 0; i < 4; i++)
		hash = mix(hash, body->rest[i]);
	find_text(ruby, body->label);
	hash_text();
	if (ruby->is_moving)
		return false;
	set_function(&ruby->walk, ruby->body_address, mix(hash, ruby->hash), ALL_PARTS);
	return true;
}

/* Makes @iseq the current function, or else @method. A block lives as long as its method, and has one body.
 */
static __always_inline bool set_method_or_block(struct ruby_walk *ruby)
{
	if (ruby->iseq ? (read_object(ruby->iseq) & INTERNAL_TYPE_MASK) != TYPE_ISEQ
		       : !ruby->method.definition)
		return false;
	set_function(&ruby->walk, ruby->iseq ? ruby->object.body : ruby->method.definition,
		     hash_method(&ruby->method), ALL_PARTS);
	return true;
}

static __always_inline uint64_t key_of_call(const struct ruby_walk *ruby, uint64_t key)
{
	return mix(mix(key, ruby->epoch), ruby->environment.entry);
}

/* Makes the method of @environment the current function, if an earlier walk has met this call in it. */
static __always_inline bool recall_method(struct ruby_walk *ruby, uint64_t key)
{
	uint64_t whole_key = key_of_call(ruby, key);
	const struct known_call *call = &ruby->calls[slot_of(whole_key, CALL_BITS)];

	if (call->key != whole_key)
		return false;
	ruby->walk.fingerprint = call->fingerprint;
	return true;
}

/*
 * Makes the code of @environment and @iseq the current function. @key stands for where it has made a call, or
 * is 0 if that is not known.
 */
SUBPROGRAM int set_code(uint64_t key)
{
	struct ruby_walk *ruby = this_ruby();

	if (!ruby)
		return false;
	ruby->is_evaluated = false;
	if (ruby->iseq && !read_outermost())
		return false;

	bool is_in_method =
		!ruby->is_evaluated && (ruby->environment.flags & FRAME_KIND_MASK) == FRAME_OF_METHOD;
	uint64_t whole_key = key_of_call(ruby, key);

	if (is_in_method && recall_method(ruby, key))
		return true;
	if (!read_method(ruby->environment.entry))
		return false;
	if (ruby->iseq && !ruby->method.is_in_ruby)
		ruby->method = (struct method){ 0 };
	if (ruby->iseq && !(is_in_method && ruby->method.is_in_ruby))
		return set_other_code(ruby);
	if (!set_method_or_block(ruby))
		return false;
	if (key && is_in_method && !ruby->walk.unsent && ruby->method.serial < ruby->most_serial)
		ruby->calls[slot_of(whole_key, CALL_BITS)] =
			(struct known_call){ whole_key, ruby->walk.fingerprint };
	return true;
}

static __always_inline enum walk_state give_up(struct ruby_walk *ruby)
{
	return ruby->is_moving ? fail_walk(&ruby->walk, RUBY_OBJECT_IS_MOVING) : WALK_FAILED;
}

/* Ruby makes another fiber's context the running one a little before it moves to that fiber's native stack.
 */
static __always_inline bool is_on_own_stack(const struct ruby_walk *ruby)
{
	return ruby->context.tag - ruby->walk.input.registers.value[REGISTER_SP] < MAX_BYTES_BELOW_TAG;
}

static __always_inline bool is_other_code(uint64_t kind)
{
	return kind == FRAME_OF_BLOCK || kind == FRAME_OF_CLASS || kind == FRAME_OF_TOP ||
	       kind == FRAME_OF_EVAL || kind == FRAME_OF_RESCUE;
}

/* As read_environment(), but with no call if the window holds it. */
static __always_inline bool take_environment(struct ruby_walk *ruby, uint64_t pointer)
{
	uint64_t address = pointer + 8 - sizeof(ruby->environment);

	if (!is_object(pointer) || !holds(&ruby->values, address, sizeof(ruby->environment)))
		return read_environment(pointer);
	ruby->environment = *(const struct ruby_environment *)bytes_at(&ruby->values, address);
	return true;
}

static __always_inline enum walk_state follow_frame(struct ruby_walk *ruby)
{
	struct walk *walk = &ruby->walk;
	uint64_t address = ruby->frame, size = layout_of(ruby)->frame_size;

	if (!holds(&ruby->frames, address, size) &&
	    !fill(&ruby->frames, address, lower(ruby->frames_end - address, BLOCK_BYTES)))
		return WALK_FAILED;
	ruby->frame += size;

	const struct ruby_frame *frame = bytes_at(&ruby->frames, address);
	const uint64_t *jit_return = bytes_at(&ruby->frames, address + size - 8);

	if (!take_environment(ruby, frame->environment))
		return WALK_FAILED;

	uint64_t flags = ruby->environment.flags, kind = flags & FRAME_KIND_MASK;
	bool is_method = kind == FRAME_OF_METHOD || kind == FRAME_OF_C_METHOD;

	/* A top frame with no pc stands for an extension that is being loaded, and no interpreter runs it. */
	if (kind == FRAME_OF_C_BLOCK || kind == FRAME_OF_NOTHING || (kind == FRAME_OF_TOP && !frame->pc))
		return WALK_GOES_ON;
	if (!walk->frame_count && !is_on_own_stack(ruby))
		return fail_walk(walk, RUBY_FIBER_IS_SWITCHING);
	if (cut_if_full(walk))
		return WALK_DONE;
	ruby->iseq = is_method ? 0 : frame->iseq;

	/* JIT code leaves the innermost frame's pc stale. */
	bool is_innermost = address == ruby->context.frame;
	uint64_t key = is_innermost ? 0 : mix(mix(0, frame->pc), frame->iseq);
	bool is_known = kind == FRAME_OF_METHOD && recall_method(ruby, key);

	if (!is_known && (!(is_method || (is_other_code(kind) && frame->iseq)) || !set_code(key)))
		return give_up(ruby);
	ruby->owes_anchor = flags & FRAME_ENDS_RUN;
	return push_frame_of(walk, kind == FRAME_OF_C_METHOD ? NO_OFFSET : frame->pc, TIER_UNKNOWN,
			     (is_innermost ? RUBY_IS_INNERMOST : 0) | (*jit_return ? RUBY_WAS_COMPILED : 0));
}

static __always_inline enum walk_state decoder_step(struct walk *walk)
{
	struct ruby_walk *ruby = (void *)walk;

	if (!ruby->frame)
		return search_on(ruby);
	if (ruby->frame >= ruby->frames_end)
		return WALK_DONE;
	ruby->owes_anchor = false;

	enum walk_state state = follow_frame(ruby);

	if (state != WALK_GOES_ON)
		return state;
	if (walk->unsent && !locate_parts(ruby))
		return give_up(ruby);
	return ruby->owes_anchor ? push_counted_anchor(walk) : WALK_GOES_ON;
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct ruby_walk *ruby = (void *)walk;

	ruby->frame = ruby->frames.extent.size = ruby->values.extent.size = 0;
	ruby->is_moving = false;
	for (int i = 0; i < 1 << KNOWN_BITS; i++)
		ruby->methods[i].entry = ruby->paths[i].object = 0;
	if (find_context(ruby, *thread_guess(walk)))
		return;
	ruby->candidate = thread_local_address(walk, &layout_of(ruby)->context);
	ruby->candidates = layout_of(ruby)->context_words;
}

WALKER_PROGRAM(walk_ruby)
