/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * V8's decoder. V8's frames are on the native stack, linked by frame pointers, so it follows that chain and
 * reports what each frame holds. Where the innermost code is C that has used the frame pointer for something
 * else, it searches the stack for a frame that looks like V8's.
 *
 * It cannot tell V8's frames from those of C++, or from stale ones. User space can: it believes only those
 * that the native stack has at the same address, in V8's generated code or builtins.
 */
#include "runtime/v8/frames.h"
#include "runtime/v8/function.h"
#include "stop_reason.h"

#define BLOCK_BYTES 2048
#define SLOTS_BYTES ((SLOT_END - SLOT_LOWEST) * 8)
#define MAX_FRAME_SIZE (8 << 20)
#define MAX_EXIT_FRAME_SIZE 1024
#define MAX_SEARCHED_BYTES (64 << 10)
#define CANDIDATES_IN_A_STEP 16
/* The most entries that one frame has. */
#define FRAME_ENTRIES 5
/* How much code is looked at, on each side of the leaf's instruction. */
#define CODE_BEFORE 32
#define CODE_AFTER 48
#define NOT_FOUND 1000
#define LOWEST_ADDRESS (4 << 20)

struct v8_walk {
	struct heap_reader heap;
	bool has_seen_leaf, is_innermost;
	/* The frame that is next, or 0 while one is sought; and its address in the code, or 0. */
	uint64_t fp, pc;
	/* The last address that the search has tried, and how many of the native frames it has. */
	uint64_t searched, searched_frames;
	/* Slots below this have not been written yet, and hold what some earlier frame left. */
	uint64_t filled_from;
	struct window witnesses;
	/* A copy of some of the stack, and of the slots of one frame in it. */
	uint64_t block_start, block_size;
	uint64_t block[(BLOCK_BYTES + SLOTS_BYTES) / 8];
	uint8_t code[CODE_BEFORE + CODE_AFTER + 8];
};

_Static_assert(sizeof(struct v8_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");

static __always_inline const struct registers *registers_of(const struct v8_walk *v8)
{
	return &v8->heap.walk.input.registers;
}

/* Returns the frame's record, around which its slots can be read; or NULL. One read takes many frames. */
static __always_inline const uint64_t *read_slots(struct v8_walk *v8, uint64_t fp)
{
	uint64_t start = fp + SLOT_LOWEST * 8;

	if (fp % 8)
		return NULL;
	if (start < v8->block_start || start + SLOTS_BYTES > v8->block_start + v8->block_size) {
		uint64_t size =
			SLOTS_BYTES + lower(-(start + SLOTS_BYTES) % STACK_PAGE_BYTES, BLOCK_BYTES - 8);

		v8->block_size = 0;
		if (!read_bytes(v8->block, start, size, sizeof(v8->block)))
			return NULL;
		v8->block_start = start;
		v8->block_size = size;
	}
	return &v8->block[(start - v8->block_start) / 8 % (BLOCK_BYTES / 8) - SLOT_LOWEST];
}

static __always_inline bool is_marker(uint64_t word)
{
	return word && word < MAX_MARKER && word % 2 == 0;
}

/* A small integer may be odd too. */
static __always_inline bool is_in_heap(uint64_t word)
{
	return v8_is_object(word) && word >= LOWEST_ADDRESS;
}

static __always_inline bool may_be_caller(uint64_t caller, uint64_t fp)
{
	return caller - fp - V8_RECORD_BYTES < MAX_FRAME_SIZE && caller % 8 == 0;
}

/* Adds an address that the current function's frame may be at. Builtins in the file need no witness. */
static __always_inline void push_witness(struct v8_walk *v8, uint64_t address)
{
	struct walk *walk = &v8->heap.walk;
	const uint64_t *words =
		is_in_text(walk, address)
			? NULL
			: look(walk, &v8->witnesses, address & -V8_WITNESS_BYTES, V8_WITNESS_BYTES);

	if (words)
		push_entry(walk, (struct walker_entry){ .value = address,
							.offset = v8_witness(words),
							.kind = ENTRY_CODE_ANCHOR });
}

/* The innermost frame may have called code that has none, or has only begun to make one. */
static __always_inline void push_witnesses(struct v8_walk *v8)
{
	uint64_t words[2] = { 0 };

	if (v8->pc)
		push_witness(v8, v8->pc);
	if (!v8->is_innermost)
		return;
#ifdef LINK_REGISTER
	words[0] = registers_of(v8)->value[LINK_REGISTER] & RETURN_ADDRESS_MASK;
#else
	walker_read(words, registers_of(v8)->value[REGISTER_SP], sizeof(words));
#endif

	uint64_t address = words[0] == v8->fp ? words[1] : words[0];

	if (address > STACK_PAGE_BYTES && !v8_is_smi(address))
		push_witness(v8, address - 1);
}

static __always_inline enum walk_state push_record(struct walk *walk, uint64_t fp, uint32_t marker,
						   uint16_t flags)
{
	return push_entry(walk, (struct walker_entry){ fp, marker, ENTRY_STACK_ANCHOR, 0, flags });
}

/* Returns how far into the sequence the leaf's instruction is, if the frame is incomplete there. */
SUBPROGRAM int find_sequence(uint64_t bytes, uint64_t mask, int64_t before, int64_t after)
{
	struct v8_walk *v8 = (void *)this_walk();

	if (!v8)
		return NOT_FOUND;
	for (int at = 0; at <= CODE_BEFORE + CODE_AFTER - 8; at += INSTRUCTION_ALIGNMENT)
		if ((*(unaligned_word *)&v8->code[at] & mask) == bytes &&
		    (uint64_t)(CODE_BEFORE - at + before) <= (uint64_t)(before + after))
			return CODE_BEFORE - at;
	return NOT_FOUND;
}

static __always_inline int64_t position_in(struct v8_sequence sequence)
{
	return find_sequence(sequence.bytes, sequence.mask, sequence.before, sequence.after);
}

/* The closure of a frame that has just been freed is still below the stack pointer. Returns it, or 0. */
static __always_inline uint64_t freed_closure(struct v8_walk *v8, uint64_t record)
{
	const uint64_t *slots = read_slots(v8, record);
	uint64_t fp = registers_of(v8)->value[REGISTER_FP];

	return slots && (fp == record || fp == slots[SLOT_CALLER_FP]) && v8_is_object(slots[SLOT_MARKER])
		       ? slots[SLOT_CLOSURE]
		       : 0;
}

/* A small function spends much of its time in its prologue and its epilogue, where it has no frame to read.
 */
SUBPROGRAM int add_frameless_leaf(void)
{
	struct v8_walk *v8 = (void *)this_walk();

	if (!v8)
		return WALK_FAILED;

	struct walk *walk = &v8->heap.walk;
	const struct registers *registers = registers_of(v8);
	uint64_t closure = registers->value[CLOSURE_REGISTER], record;
	int64_t into;

	v8->has_seen_leaf = true;
	if ((!LOWERS_SP_FIRST && is_in_text(walk, registers->ip)) ||
	    !walker_read(v8->code, registers->ip - CODE_BEFORE, CODE_BEFORE + CODE_AFTER))
		return WALK_GOES_ON;
	if ((into = position_in(PROLOGUE)) != NOT_FOUND) {
		record = record_in_prologue(registers, into);
		if (LOWERS_SP_FIRST && into > 0)
			v8->filled_from = record;
	} else if (position_in(BASELINE_PROLOGUE) != NOT_FOUND) {
		record = record_in_prologue(registers, 0);
	} else if ((into = position_in(EPILOGUE)) != NOT_FOUND) {
		record = record_in_epilogue(registers, into);
		closure = freed_closure(v8, record);
	} else {
		return WALK_GOES_ON;
	}
	if (!read_closure(&v8->heap, closure))
		return WALK_GOES_ON;
	push_frame_of(walk, NO_OFFSET, TIER_UNKNOWN, V8_IS_FRAMELESS);
	push_witness(v8, registers->ip);
	return push_record(walk, record, 0, 0);
}

static __always_inline uint64_t slot_at(const struct v8_walk *v8, const uint64_t *slots, enum v8_slot slot)
{
	uint64_t word = slots[slot];

	return v8->fp + slot * 8 >= v8->filled_from ? word : 0;
}

/*
 * A handler keeps the offset of its bytecode in a register, and saves it only before it makes a call. One
 * that has made no frame has had nowhere else to put it.
 */
static __always_inline bool is_in_handler(struct v8_walk *v8, uint64_t bytecode)
{
	const struct registers *registers = registers_of(v8);

	return v8->is_innermost && !stack_of(&v8->heap.walk)->count &&
	       registers->value[BYTECODE_REGISTER] == bytecode &&
	       registers->value[BYTECODE_OFFSET_REGISTER] <= INT32_MAX;
}

/* Reports the frame at v8->fp. */
static __always_inline enum walk_state add_frame(struct v8_walk *v8, uint64_t marker, uint64_t closure,
						 uint64_t bytecode, uint64_t offset)
{
	struct walk *walk = &v8->heap.walk;
	bool has_bytecode = v8_is_object(bytecode) && offset && v8_is_smi(offset);

	if (!is_in_heap(closure))
		return push_record(walk, v8->fp, marker, 0);
	if (!read_closure(&v8->heap, closure))
		return push_record(walk, v8->fp, marker, V8_IS_UNREAD);
	if (has_bytecode && is_in_handler(v8, bytecode))
		push_frame_of(walk, registers_of(v8)->value[BYTECODE_OFFSET_REGISTER], TIER_UNKNOWN,
			      V8_HAS_BYTECODE | V8_IS_IN_HANDLER);
	else
		push_frame_of(walk, has_bytecode ? offset >> 32 : NO_OFFSET, TIER_UNKNOWN,
			      has_bytecode ? V8_HAS_BYTECODE : 0);
	push_witnesses(v8);
	return push_record(walk, v8->fp, marker, 0);
}

/* Returns the walk's next state. */
SUBPROGRAM int follow_frame(void)
{
	struct v8_walk *v8 = (void *)this_walk();

	if (!v8)
		return WALK_FAILED;

	uint64_t fp = v8->fp;
	const uint64_t *slots = read_slots(v8, fp);

	if (!slots) {
		v8->fp = 0;
		return WALK_GOES_ON;
	}

	uint64_t first = slot_at(v8, slots, SLOT_MARKER), marker = is_marker(first) ? first : 0;
	uint64_t closure = v8_is_object(first) ? slot_at(v8, slots, SLOT_CLOSURE) : 0;
	uint64_t caller = slots[SLOT_CALLER_FP], pc = (slots[SLOT_RETURN] & RETURN_ADDRESS_MASK) - 1;

	if (marker == layout_of(&v8->heap)->markers.builtin_exit)
		closure = slots[SLOT_BUILTIN_CLOSURE];
	else if (is_in_heap(first) && !is_in_heap(closure) && fp + SLOT_CLOSURE * 8 >= v8->filled_from)
		marker = V8_OBJECT_AS_MARKER;
	if (add_frame(v8, marker, closure, slot_at(v8, slots, SLOT_BYTECODE),
		      slot_at(v8, slots, SLOT_BYTECODE_OFFSET)) != WALK_GOES_ON)
		return WALK_FAILED;
	/*
	 * The C++ that called JavaScript may keep no frame pointers, and is skipped as V8 itself skips it.
	 * Below the first function are frames of C++, where a saved register may look like a marker.
	 */
	if (v8->heap.walk.frame_count && (marker == ENTRY_MARKER || marker == CONSTRUCT_ENTRY_MARKER)) {
		if (!slots[SLOT_OUTER_EXIT])
			return WALK_DONE;
		if (may_be_caller(slots[SLOT_OUTER_EXIT], fp)) {
			caller = slots[SLOT_OUTER_EXIT];
			pc = 0;
		}
	}
	v8->is_innermost = false;
	v8->fp = may_be_caller(caller, fp) ? caller : 0;
	v8->pc = pc;
	return WALK_GOES_ON;
}

/* The native frames that the kernel has walked say where their records are. Past those, any word may be one.
 */
static __always_inline uint64_t next_candidate(struct v8_walk *v8)
{
	struct walker_input *input = &v8->heap.walk.input;
	const struct sample *native = walker_sample(input);

	if (v8->searched_frames < native->user_frames)
		return native->frames[v8->searched_frames++ % MAX_USER_FRAMES] - V8_RECORD_BYTES;
	if ((native->user_frames && native->stop == STOP_ROOT) ||
	    v8->searched - input->registers.value[REGISTER_SP] + V8_RECORD_BYTES > MAX_SEARCHED_BYTES ||
	    v8->searched == input->thread_pointer)
		return 0;
	return v8->searched + 8;
}

/* Tries one address, and sets v8->fp if that looks like an exit frame or a function's. Returns false at the
 * end. */
SUBPROGRAM int try_candidate(void)
{
	struct v8_walk *v8 = (void *)this_walk();

	if (!v8)
		return false;

	uint64_t fp = v8->searched = next_candidate(v8);
	const uint64_t *slots = fp ? read_slots(v8, fp) : NULL;

	/* A large buffer on the stack may have pages that were never touched. */
	if (!slots) {
		v8->searched = fp | (STACK_PAGE_BYTES - 8);
		v8->searched -= SLOT_LOWEST * 8;
		return fp != 0;
	}
	if (may_be_caller(slots[SLOT_CALLER_FP], fp) &&
	    (is_marker(slots[SLOT_MARKER])
		     ? fp - slots[SLOT_EXIT_SP] < MAX_EXIT_FRAME_SIZE
		     : is_in_heap(slots[SLOT_MARKER]) && is_in_heap(slots[SLOT_CLOSURE]))) {
		v8->fp = fp;
		v8->pc = 0;
		v8->is_innermost = false;
	}
	return true;
}

static __always_inline enum walk_state decoder_step(struct walk *walk)
{
	struct v8_walk *v8 = (void *)walk;

	if (!v8->has_seen_leaf)
		return add_frameless_leaf();
	if (stack_of(walk)->count > MAX_WALKER_ENTRIES - FRAME_ENTRIES)
		return WALK_DONE;
	if (v8->fp)
		return follow_frame();
	for (int i = 0; i < CANDIDATES_IN_A_STEP && !v8->fp; i++)
		if (!try_candidate())
			return WALK_DONE;
	return WALK_GOES_ON;
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct v8_walk *v8 = (void *)walk;
	uint64_t sp = registers_of(v8)->value[REGISTER_SP], fp = registers_of(v8)->value[REGISTER_FP];

	heap_begin(&v8->heap);
	v8->has_seen_leaf = false;
	v8->is_innermost = true;
	v8->fp = may_be_caller(fp, sp - V8_RECORD_BYTES) ? fp : 0;
	v8->pc = registers_of(v8)->ip;
	v8->filled_from = sp;
	v8->searched = sp & -8;
	/* The leaf's stack pointer is the only one that no record lies below. */
	v8->searched_frames = 1;
	v8->block_start = v8->block_size = 0;
	close_window(&v8->witnesses);
}

WALKER_PROGRAM(walk_v8)
