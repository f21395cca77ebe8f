/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * CPython's decoder. It first searches the interpreters' lists for the running thread's state, and then
 * follows that thread's frames. Each frame points to a code object, which is what a fingerprint stands for.
 * If the thread is running a greenlet, the frames of that greenlet's parents follow.
 */
#include "runtime/common/window.h"
#include "runtime/python/greenlet.h"

/* Most names fit, with their object's head. */
#define USUAL_STRING_BYTES 80
#define USUAL_NAME_LENGTH 32
#define FUNCTION_PARTS (1 << PYTHON_HEAD | 1 << PYTHON_NAME | 1 << PYTHON_FILE | 1 << PYTHON_LINES)
/* In 3.11, a value of the byte after @frame_entry. */
#define OWNED_BY_GENERATOR 1

enum stage {
	STAGE_SEARCHING,
	STAGE_FOLLOWING,
	/* The thread's own frames have ended, or those of a greenlet's parent. */
	STAGE_GREENLET,
	STAGE_PARENT,
	/* The last frame is not linked to its caller. Ending takes a step, so that its pieces are sent first.
	 */
	STAGE_UNLINKED,
};

struct python_walk {
	struct walk walk;
	enum stage stage;
	/* The frames are a parent's, and so have no native frames on the stack. */
	bool is_in_parent;
	bool callee_is_generator;
	/* The next of each to be read. */
	uint64_t interpreter, thread, cframe, frame, parent;
	uint64_t outer_cframe, base_frame;
	struct thread_greenlets greenlets;
	/* The last file name that was hashed, its hash, and the hash that hash_contents() adds to. */
	uint64_t file, file_hash, hash;
	/* The frame that was read last. */
	uint64_t callee;
	/* @codes holds the current function's code object, without its bytecode. */
	struct window frames, codes, names;
};

_Static_assert(sizeof(struct python_walk) <= WALKER_MEMORY_BYTES, "it must fit in the walkers' memory");
_Static_assert(PYTHON_HEAD_BYTES <= WINDOW_OBJECT_BYTES, "any structure must fit in a window");

static __always_inline const struct python_layout *layout_of(const struct python_walk *python)
{
	return WALKER_LAYOUT(&python->walk);
}

/* Mixes the start of a part's contents into python->hash. One that is not in memory adds nothing. */
SUBPROGRAM int hash_contents(uint64_t address, uint32_t part)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return 0;

	uint8_t *scratch = python->walk.scratch;
	uint64_t head = python_part_head(layout_of(python), part);
	uint64_t size = lower(STACK_PAGE_BYTES - address % STACK_PAGE_BYTES, USUAL_STRING_BYTES);

	if (size < head)
		size = head;
	if (!read_bytes(scratch, address, size, SCRATCH_BYTES))
		return 0;

	struct python_contents text = python_part_contents(layout_of(python), part, scratch);
	uint64_t end = lower(text.end, SCRATCH_BYTES);

	/* Cached forms of the string come before its characters, and may change. */
	if (end <= size || read_bytes(scratch, address, end, SCRATCH_BYTES))
		python->hash = mix_scratch(python->hash, &python->walk, text.start, end);
	return 0;
}

/* As hash_contents(), but with no call if the name is short, in ASCII and in the window. */
static __always_inline void hash_name(struct python_walk *python, uint64_t address)
{
	const struct python_layout *layout = layout_of(python);
	const uint8_t *head = look(&python->walk, &python->names, address, USUAL_STRING_BYTES);

	if (head && python_is_ascii(layout, head)) {
		uint64_t start = layout->string_ascii_data & 0x78,
			 length = python_word(head, layout->string_length);

		if (length <= USUAL_NAME_LENGTH && start + length <= USUAL_STRING_BYTES) {
			python->hash = mix_text(python->hash, (const uint64_t *)&head[start], length,
						USUAL_NAME_LENGTH);
			return;
		}
	}
	hash_contents(address, PYTHON_NAME);
}

static __always_inline uint64_t hash_strings(struct python_walk *python, const uint8_t *head)
{
	uint64_t file = python_word(head, layout_of(python)->code_file);

	if (file != python->file) {
		python->hash = 0;
		hash_contents(file, PYTHON_FILE);
		python->file = file;
		python->file_hash = python->hash;
	}
	python->hash = python->file_hash;
	hash_name(python, python_word(head, layout_of(python)->code_name));
	/* The head does not even have the bytecode's size then, to tell two texts of one function apart. */
	if (layout_of(python)->frames_are_objects)
		hash_contents(python_word(head, layout_of(python)->code_lines), PYTHON_LINES);
	return python->hash;
}

/* Makes @code the current function. Returns its head, or NULL if it cannot be read. */
static __always_inline const uint8_t *read_code(struct python_walk *python, uint64_t code)
{
	struct walk *walk = &python->walk;
	const struct python_layout *layout = layout_of(python);
	const uint8_t *head = look(walk, &python->codes, code, layout->code_size);

	if (!head || code == walk->function)
		return head;

	uint64_t hash = mix(mix(0, python_word(head, layout->object_size)),
			    python_word(head, layout->code_first_line));

#pragma GCC unroll 16
	for (int i = 0; i < PYTHON_IDENTITY_WORDS; i++)
		hash = mix(hash, python_word(head, layout->code_lines - 8 * i));
	if (layout->lacks_versions)
		hash = mix(hash, hash_strings(python, head));
	set_function(walk, code, hash, FUNCTION_PARTS | (layout->frames_are_objects & 1) << PYTHON_GLOBALS);
	/* Only the innermost function's instruction is of interest. */
	if (!walk->frame_count)
		describe_once(walk, ~walk->fingerprint, 1 << PYTHON_BYTECODE);
	return head;
}

static __always_inline uint64_t decoder_find_part(struct walk *walk, uint32_t part, uint64_t *address)
{
	struct python_walk *python = (void *)walk;
	const struct python_layout *layout = layout_of(python);

	if (part == PYTHON_GLOBALS) {
		*address = python->callee + layout->frame_globals;
		return sizeof(uint64_t);
	}
	*address = python_part_address(layout, part, walk->function,
				       window_object(&python->codes, walk->function));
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
 * Ends the search if @thread is the running thread's state, and has frames. Before 3.11 it has no
 * thread id, and the first releases of 3.11 leave the parent's in it after a fork.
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
	    !python_is_pthread_of(python_word(walk->scratch, layout->thread_pthread),
				  walk->input.thread_pointer))
		return 0;
	python->frame = python_word(walk->scratch, layout->thread_frame);
	python->base_frame =
		layout->thread_base_frame ? python_word(walk->scratch, layout->thread_base_frame) : 0;
	if (layout->has_cframes)
		python->frame = enter_cframe(python, python->frame);
	if (python->frame && python->frame != python->base_frame) {
		*thread_guess(walk) = thread;
		python->stage = STAGE_FOLLOWING;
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
		python->stage = STAGE_GREENLET;
	}
	return WALK_GOES_ON;
}

/* @instruction is the word of the frame that holds it. Returns the walk's next state. */
static __always_inline enum walk_state push_code(struct python_walk *python, uint64_t code,
						 uint64_t instruction)
{
	/* From 3.14 the pointer's low bits say how it is counted. */
	const uint8_t *head = read_code(python, code & ~7);

	if (!head)
		return WALK_FAILED;

	struct walk *walk = &python->walk;
	struct walker_stack *stack = stack_of(walk);
	const struct python_layout *layout = layout_of(python);
	uint64_t offset = instruction - walk->function - layout->code_size;
	bool is_inside = offset < 2 * python_word(head, layout->object_size);

	if (layout->frames_are_objects) {
		is_inside = (int32_t)instruction >= 0;
		offset = is_inside ? (uint32_t)instruction << (layout->instruction_shift & 1) : -2ULL;
		instruction = python_word(head, layout->code_bytecode) + layout->bytes_data + offset;
	}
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
 * Follows a frame of 3.8 to 3.10, which is a run by itself. But from 3.9 a generator that passes a throw() on
 * to another puts its frame in the list without running it, so it joins that other's run. In 3.9 it does not
 * link its frame to the thrower's either.
 */
static __always_inline enum walk_state follow_frame_object(struct python_walk *python, const uint8_t *frame)
{
	const struct python_layout *layout = layout_of(python);
	struct walk *walk = &python->walk;
	uint64_t stack = python_word(frame, layout->frame_stack);
	bool is_generator = python_word(frame, layout->frame_generator);
	bool is_idle = is_generator && (layout->stack_is_depth ? (int32_t)stack >= 0 : stack != 0);
	bool passes_throw = is_idle && python->callee_is_generator;

	python->callee_is_generator = is_generator;
	/* It may also be starting or yielding. Either way no function of it is running. */
	if (is_idle && !walk->frame_count)
		return python->frame ? WALK_GOES_ON : fail_walk(walk, PYTHON_IN_THROW);
	/* That takes back the anchor of the run before. */
	if (passes_throw && !python->is_in_parent)
		stack_of(walk)->count--;
	if (push_code(python, python_word(frame, layout->frame_code),
		      python_word(frame, layout->frame_instruction)) != WALK_GOES_ON ||
	    (!python->is_in_parent && push_counted_anchor(walk) != WALK_GOES_ON))
		return WALK_FAILED;
	if (passes_throw && !python->frame)
		python->stage = STAGE_UNLINKED;
	return WALK_GOES_ON;
}

/* Follows a frame of 3.11 or later. */
static __always_inline enum walk_state follow_inline_frame(struct python_walk *python, const uint8_t *frame)
{
	const struct python_layout *layout = layout_of(python);
	bool is_entry = frame[layout->frame_entry] >= layout->least_entry;
	bool is_generator = frame[layout->frame_entry + 1] == OWNED_BY_GENERATOR;

	/* A parent's dummy may have been overwritten. From 3.0.3 greenlet unlinks them at each switch. */
	if (is_entry && layout->entry_is_dummy)
		return python->is_in_parent ? end_early(&python->walk, PYTHON_LACKS_PARENTS)
					    : push_anchor(&python->walk, python->callee);
	if (cut_if_full(&python->walk))
		return WALK_DONE;
	if (push_code(python, python_word(frame, layout->frame_code),
		      python_word(frame, layout->frame_instruction)) != WALK_GOES_ON)
		return WALK_FAILED;
	return is_entry && !python->is_in_parent ? leave_cframe(python, is_generator) : WALK_GOES_ON;
}

static __always_inline enum walk_state follow_frame(struct python_walk *python)
{
	const struct python_layout *layout = layout_of(python);
	uint64_t frame = python->frame;

	/* The thread may have come from an older interpreter, where it has another state. */
	if (!frame || frame == python->base_frame) {
		python->thread = 0;
		python->callee_is_generator = false;
		python->stage = python->is_in_parent ? STAGE_PARENT : STAGE_SEARCHING;
		return WALK_GOES_ON;
	}

	const uint8_t *bytes = look(&python->walk, &python->frames, frame, layout->frame_size);

	if (!bytes)
		return WALK_FAILED;
	python->callee = frame;
	python->frame = python_word(bytes, layout->frame_previous);
	if (!layout->frames_are_objects)
		return follow_inline_frame(python, bytes);
	return cut_if_full(&python->walk) ? WALK_DONE : follow_frame_object(python, bytes);
}

/* Goes on to the parents if the thread is running a greenlet. Returns the walk's next state. */
SUBPROGRAM int leave_greenlet(void)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return WALK_FAILED;

	struct walk *walk = &python->walk;
	struct thread_greenlets *greenlets = &python->greenlets;
	struct greenlet running;

	if (!find_greenlets(walk, layout_of(python), greenlets) ||
	    !read_greenlet(walk, layout_of(python), greenlets->current, greenlets->main, &running))
		return walk->frame_count ? WALK_DONE : WALK_FAILED;
	/* The native stack, the frames and the current greenlet are exchanged one after another. */
	if (running.top_frame || !running.is_active)
		return fail_walk(walk, PYTHON_IN_SWITCH);
	if (!running.parent)
		return walk->frame_count ? WALK_DONE : WALK_FAILED;
	python->parent = running.parent;
	python->is_in_parent = true;
	python->stage = STAGE_PARENT;
	return push_stack_end(walk, running.stack_stop);
}

/* One that has not started, or has ended, has no frames. Returns the walk's next state. */
SUBPROGRAM int enter_parent(void)
{
	struct python_walk *python = (void *)this_walk();

	if (!python)
		return WALK_FAILED;

	const struct python_layout *layout = layout_of(python);
	struct greenlet parent;

	if (!python->parent)
		return WALK_DONE;
	if (!read_greenlet(&python->walk, layout, python->parent, python->greenlets.main, &parent))
		return end_early(&python->walk, PYTHON_LACKS_PARENTS);
	python->parent = parent.parent;
	python->stage = STAGE_FOLLOWING;
	python->frame = parent.is_active ? parent.top_frame : 0;
	if (!python->frame || layout->frames_are_objects)
		return WALK_GOES_ON;
	/* From 3.11 a frame object has a link to its caller's, and then points to the frame itself. */
	python->frame = read_pointer(python->frame + layout->object_size + 8);
	return python->frame ? WALK_GOES_ON : end_early(&python->walk, PYTHON_LACKS_PARENTS);
}

static __always_inline enum walk_state decoder_step(struct walk *walk)
{
	struct python_walk *python = (void *)walk;

	if (python->stage == STAGE_FOLLOWING)
		return follow_frame(python);
	if (python->stage == STAGE_SEARCHING)
		return search_on(python);
	if (python->stage == STAGE_UNLINKED)
		return end_early(walk, PYTHON_IN_THROW);
	return python->stage == STAGE_GREENLET ? leave_greenlet() : enter_parent();
}

static __always_inline void decoder_begin(struct walk *walk)
{
	struct python_walk *python = (void *)walk;
	uint64_t newest = read_pointer(file_address(walk, layout_of(python)->interpreters));

	python->file = python->callee = python->base_frame = 0;
	python->is_in_parent = python->callee_is_generator = false;
	close_window(&python->frames);
	close_window(&python->codes);
	close_window(&python->names);
	python->stage = STAGE_SEARCHING;
	/* With several interpreters, the state that was found last time may not be the only one. */
	if (!read_pointer(newest + layout_of(python)->interpreter_next))
		try_thread(*thread_guess(walk));
	python->thread = 0;
	python->interpreter = python->stage == STAGE_SEARCHING ? newest : 0;
}

WALKER_PROGRAM(walk_python)
