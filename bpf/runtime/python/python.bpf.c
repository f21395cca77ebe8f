/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * CPython's decoder. It first searches the interpreters' lists for the running thread's state, and then
 * follows that thread's frames. Each frame points to a code object, which is what a fingerprint stands for.
 */
#include "runtime/common/walk.h"
#include "runtime/python/objects.h"

/* Most names fit, with their object's head. */
#define USUAL_STRING_BYTES 80
#define FRAME_BLOCK_BYTES 2048
#define FUNCTION_PARTS (1 << PYTHON_HEAD | 1 << PYTHON_NAME | 1 << PYTHON_FILE | 1 << PYTHON_LINES)
/* In 3.11, a value of the byte after @frame_entry. */
#define OWNED_BY_GENERATOR 1

struct python_walk {
	struct walk walk;
	bool is_searching;
	/* The next of each to be read. */
	uint64_t interpreter, thread, cframe, frame;
	uint64_t outer_cframe;
	/* The last file name that was hashed, its hash, and the hash that hash_string() adds to. */
	uint64_t file, file_hash, hash;
	/* The frame that was read last, and a copy of the memory from @block_start up to a frame. */
	uint64_t callee, block_start;
	uint8_t block[FRAME_BLOCK_BYTES + PYTHON_HEAD_BYTES];
	/* The current function's code object, without its bytecode. */
	uint8_t head[PYTHON_HEAD_BYTES];
};

_Static_assert(sizeof(struct python_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");

static __always_inline const struct python_layout *layout_of(const struct python_walk *python)
{
	return WALKER_LAYOUT(&python->walk);
}

/* Mixes a string's characters into python->hash. One that is not in memory adds nothing. */
SUBPROGRAM int hash_string(uint64_t address)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return 0;

	uint8_t *scratch = python->walk.scratch;
	uint64_t head = layout_of(python)->string_ascii_data;
	uint64_t size = lower(STACK_PAGE_BYTES - address % STACK_PAGE_BYTES, USUAL_STRING_BYTES);

	if (size < head)
		size = head;
	if (!read_bytes(scratch, address, size, SCRATCH_BYTES))
		return 0;

	struct python_contents text = python_part_contents(layout_of(python), PYTHON_NAME, scratch);
	uint64_t end = lower(text.end, SCRATCH_BYTES);

	/* Cached forms of the string come before its characters, and may change. */
	if (end <= size || read_bytes(scratch, address, end, SCRATCH_BYTES))
		python->hash = mix_scratch(python->hash, &python->walk, text.start, end);
	return 0;
}

static __always_inline uint64_t hash_strings(struct python_walk *python)
{
	uint64_t file = python_word(python->head, layout_of(python)->code_file);

	if (file != python->file) {
		python->hash = 0;
		hash_string(file);
		python->file = file;
		python->file_hash = python->hash;
	}
	python->hash = python->file_hash;
	hash_string(python_word(python->head, layout_of(python)->code_name));
	return python->hash;
}

/* Makes @code the current function. Returns false if it cannot be read. */
SUBPROGRAM int read_code(uint64_t code)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return false;

	struct walk *walk = &python->walk;
	const struct python_layout *layout = layout_of(python);

	if (code == walk->function)
		return code != 0;
	if (!read_bytes(python->head, code, layout->code_bytecode, PYTHON_HEAD_BYTES))
		return false;

	uint64_t hash = mix(0, python_word(python->head, layout->object_size));

#pragma GCC unroll 16
	for (int i = 0; i < PYTHON_IDENTITY_WORDS; i++)
		hash = mix(hash, python_word(python->head, layout->code_lines - 8 * i));
	if (layout->lacks_versions)
		hash = mix(hash, hash_strings(python));
	set_function(walk, code, hash, FUNCTION_PARTS);
	/* Only the innermost function's instruction is of interest. */
	if (!walk->frame_count)
		describe_once(walk, ~walk->fingerprint, 1 << PYTHON_BYTECODE);
	return true;
}

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	struct python_walk *python = (void *)walk;
	const struct python_layout *layout = layout_of(python);

	*address = python_part_address(layout, part, walk->function, python->head);
	if (!read_bytes(walk->scratch, *address, python_part_head(layout, part), PYTHON_HEAD_BYTES))
		return 0;
	return python_part_contents(layout, part, walk->scratch).end;
}

/* Returns the current frame of @cframe, or 0. */
static __always_inline uint64_t enter_cframe(struct python_walk *python, uint64_t cframe)
{
	const struct python_layout *layout = layout_of(python);
	uint8_t *scratch = python->walk.scratch;

	if (!cframe || !read_bytes(scratch, cframe, layout->cframe_previous + 8, PYTHON_HEAD_BYTES))
		return 0;
	python->cframe = cframe;
	python->outer_cframe = python_word(scratch, layout->cframe_previous);
	return python_word(scratch, layout->cframe_frame);
}

/*
 * Ends the search if @thread is the running thread's state, and has frames. The first releases of 3.11 leave
 * the parent's id in it after a fork, but on x86-64 its pthread is the thread pointer.
 */
SUBPROGRAM int try_thread(uint64_t thread)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return 0;

	const struct python_layout *layout = layout_of(python);
	struct walk *walk = &python->walk;

	python->thread = 0;
	if (!thread || !read_bytes(walk->scratch, thread, layout->thread_size, PYTHON_HEAD_BYTES))
		return 0;
	python->thread = python_word(walk->scratch, layout->thread_next);
	if (python_word(walk->scratch, layout->thread_tid) != walk->input.own_tid &&
	    python_word(walk->scratch, layout->thread_pthread) != walk->input.thread_pointer)
		return 0;
	python->frame = python_word(walk->scratch, layout->thread_frame);
	if (layout->has_cframes)
		python->frame = enter_cframe(python, python->frame);
	if (python->frame) {
		*thread_guess(walk) = thread;
		python->is_searching = false;
	}
	return 0;
}

static __always_inline enum walk_state search_on(struct python_walk *python)
{
	if (python->thread) {
		try_thread(python->thread);
	} else if (python->interpreter) {
		python->thread = read_pointer(python->interpreter + layout_of(python)->interpreter_threads);
		python->interpreter = read_pointer(python->interpreter + layout_of(python)->interpreter_next);
	} else {
		return python->walk.frame_count ? WALK_DONE : WALK_FAILED;
	}
	return WALK_GOES_ON;
}

/* Returns the walk's next state. */
SUBPROGRAM int push_code(uint64_t code, uint64_t instruction)
{
	struct python_walk *python = (void *)this_walk();

	/* From 3.14 the pointer's low bits say how it is counted. */
	if (!python || !read_code(code & ~7))
		return WALK_FAILED;

	struct walk *walk = &python->walk;
	struct walker_stack *stack = stack_of(walk);
	uint64_t offset = instruction - walk->function - layout_of(python)->code_bytecode;
	bool is_inside = offset < 2 * python_word(python->head, layout_of(python)->object_size);

	if (!walk->frame_count && is_inside)
		stack->has_leaf_code =
			walker_read(stack->leaf_code, instruction + 2 - LEAF_CODE_BYTES, LEAF_CODE_BYTES);
	/* Before 3.13 a function that has not begun points just before its first instruction. */
	return push_function(walk, is_inside ? offset : offset + 2 ? NO_OFFSET : 0);
}

/* Follows a frame of 3.11 that is marked as the first of its _PyCFrame. */
static __always_inline enum walk_state leave_cframe(struct python_walk *python, bool is_generator)
{
	uint64_t cframe = python->cframe, outer = python->outer_cframe;

	if (enter_cframe(python, outer) == python->frame)
		return push_anchor(&python->walk, cframe);
	python->cframe = cframe;
	python->outer_cframe = outer;
	/*
	 * A generator that passes a throw() on is linked above the thrower, with the mark of its last run.
	 * Any other frame is stale: the interpreter links a _PyCFrame just before it fills it in.
	 */
	return is_generator ? WALK_GOES_ON : WALK_FAILED;
}

/*
 * Frames other than generators' lie in a stack of their own, each caller just below its callee. A read costs
 * more than the bytes that it copies, so one read takes many frames.
 */
static __always_inline const uint8_t *read_frame(struct python_walk *python, uint64_t frame)
{
	uint64_t callee = python->callee;

	python->callee = frame;
	if (frame < python->block_start || frame >= callee) {
		uint64_t below = callee - frame < FRAME_BLOCK_BYTES / 2
					 ? lower(frame % STACK_PAGE_BYTES, FRAME_BLOCK_BYTES - 8)
					 : 0;

		python->block_start = frame - below;
		if (!read_bytes(python->block, frame - below, below + layout_of(python)->frame_size,
				sizeof(python->block)))
			return NULL;
	}
	return &python->block[(frame - python->block_start) & (FRAME_BLOCK_BYTES - 8)];
}

/* Returns the walk's next state. */
SUBPROGRAM int follow_frame(void)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return WALK_FAILED;

	const struct python_layout *layout = layout_of(python);
	uint64_t frame = python->frame;

	/* The thread may have come from an older interpreter, where it has another state. */
	if (!frame) {
		python->thread = 0;
		python->is_searching = true;
		return python->interpreter ? WALK_GOES_ON : WALK_DONE;
	}

	const uint8_t *bytes = frame % 8 ? NULL : read_frame(python, frame);

	if (!bytes)
		return WALK_FAILED;

	bool is_entry = bytes[layout->frame_entry] >= layout->least_entry;
	bool is_generator = bytes[layout->frame_entry + 1] == OWNED_BY_GENERATOR;

	python->frame = python_word(bytes, layout->frame_previous);
	if (is_entry && layout->entry_is_dummy)
		return push_anchor(&python->walk, frame);
	if (cut_if_full(&python->walk))
		return WALK_DONE;
	if (push_code(python_word(bytes, layout->frame_code),
		      python_word(bytes, layout->frame_instruction)) != WALK_GOES_ON)
		return WALK_FAILED;
	return is_entry ? leave_cframe(python, is_generator) : WALK_GOES_ON;
}

static __always_inline enum walk_state decoder_step(struct walk *walk)
{
	struct python_walk *python = (void *)walk;

	return python->is_searching ? search_on(python) : (enum walk_state)follow_frame();
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct python_walk *python = (void *)walk;
	uint64_t newest = read_pointer(file_address(walk, layout_of(python)->interpreters));

	python->file = python->callee = 0;
	python->is_searching = true;
	/* With several interpreters, the state that was found last time may not be the only one. */
	if (!read_pointer(newest + layout_of(python)->interpreter_next))
		try_thread(*thread_guess(walk));
	python->thread = 0;
	python->interpreter = python->is_searching ? newest : 0;
}

WALKER_PROGRAM(walk_python)
