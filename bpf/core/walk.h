/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Walks a native user stack with the rules that user space has uploaded (see rule_cache.h). A rule is sought
 * in this CPU's cache, by address, and else through the process's mappings in its file's blocks. At the first
 * address that has none the walk stops, and user space finishes it from a copy of the stack.
 */
#pragma once

#include "core/maps.h"
#include "fixed_frame.h"

/* In this CPU's cache, the kind of a rule that must be fitted to the frame at each step. */
#define RULE_TO_BE_FITTED 127

/* A refill starts this far below the word that is wanted, where the frame's other saved registers are. */
#define REFILL_MARGIN 64

__noinline int refill_stack(uint64_t address)
{
	struct workspace *space = this_cpu(&workspaces);
	uint64_t skipped = address % STACK_PAGE_BYTES;

	if (!space)
		return false;
	space->stack.start = address - (skipped < REFILL_MARGIN ? skipped : REFILL_MARGIN);

	uint64_t size = STACK_PAGE_BYTES - space->stack.start % STACK_PAGE_BYTES;

	OPAQUE(size);
	if (size > STACK_PAGE_BYTES ||
	    bpf_probe_read_user(space->stack.bytes, size, (void *)space->stack.start))
		size = 0;
	space->stack.size = size;
	return size && skipped <= STACK_PAGE_BYTES - 8;
}

static __always_inline bool stack_read(struct stack_memory *stack, uint64_t address, uint64_t *word)
{
	if ((address - stack->start >= stack->size || address % 8) && !refill_stack(address))
		return false;
	*word = *(uint64_t *)&stack->bytes[(address - stack->start) % STACK_PAGE_BYTES];
	return true;
}

static __always_inline bool stack_read_block(struct stack_memory *stack __attribute__((unused)),
					     uint64_t address, void *buffer, uint32_t size)
{
	return !bpf_probe_read_user(buffer, size, (void *)address);
}

#include "unwind_step.h"

static __always_inline const void *process_words(uint64_t word, uint64_t bytes)
{
	const uint32_t *arena = array_entry(&process_arena, 0);

	OPAQUE(word);
	if (!arena || word > PROCESS_ARENA_WORDS - bytes / sizeof(*arena))
		return NULL;
	OPAQUE(word);
	return &arena[word];
}

/* Whether user space has uploaded this very process's mappings. */
static __always_inline bool find_process(struct workspace *space)
{
	const struct sampled_task *who = &space->sample.task;
	uint64_t key = who->pid;
	const struct block *block = bpf_map_lookup_elem(&process_index, &key);
	struct runtime_settings *runtime = &space->walker.settings;

	runtime->walker = 0;
	__builtin_memset(runtime->watched, 0, sizeof(runtime->watched));
	if (!block)
		return false;
	space->process = *block;

	const struct process_info *process = process_words(space->process.word, SHORT_PROCESS_INFO_BYTES);

	if (!process || process->identity.start_time != who->identity.start_time ||
	    process->identity.exec_id != who->identity.exec_id)
		return false;
	space->sample.generation = process->generation;
	__builtin_memcpy(runtime, &process->runtime, __builtin_offsetof(struct runtime_settings, opaque));
	space->process.word += SHORT_PROCESS_INFO_BYTES / sizeof(uint32_t);

	const uint64_t *opaque =
		runtime->walker ? process_words(space->process.word, RUNTIME_OPAQUE_BYTES) : NULL;

	if (opaque) {
		__builtin_memcpy(runtime->opaque, opaque, RUNTIME_OPAQUE_BYTES);
		space->process.word += RUNTIME_OPAQUE_BYTES / sizeof(uint32_t);
	}
	return true;
}

static __always_inline const struct mapping_info *mapping_at(const struct workspace *space, uint64_t index)
{
	return process_words(space->process.word + index * WORDS_OF(struct mapping_info),
			     sizeof(struct mapping_info));
}

/* The index of the mapping that holds @address, or -1. */
__noinline int find_mapping(uint64_t address)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space || !space->process.count)
		return -1;

	/* Kept in the map: the verifier would follow each of its 2,048 possible values in a register. */
	volatile uint32_t *index = &space->search_index;
	const struct mapping_info *mapping;

	*index = 0;
#pragma unroll
	for (uint32_t step = MAX_UPLOADED_MAPPINGS / 2; step; step /= 2) {
		if (*index + step >= space->process.count)
			continue;
		mapping = mapping_at(space, *index + step);
		if (mapping && mapping->start <= address)
			*index += step;
	}
	mapping = mapping_at(space, *index);
	return mapping && address >= mapping->start && address < mapping->end ? (int)*index : -1;
}

static __always_inline struct cached_rule *cache_slot(struct workspace *space, uint64_t address)
{
	return &space->cache[slot_of(address + space->sample.generation, CACHED_RULE_BITS)];
}

/* Copies the rule at @file_offset in block @key into the cache slot of @address. Returns its kind, or -1. */
__noinline int load_rule(uint64_t key, uint64_t file_offset, uint64_t address)
{
	struct workspace *space = this_cpu(&workspaces);
	const uint32_t *arena = array_entry(&rule_arena, 0);
	const struct block *block = bpf_map_lookup_elem(&rule_index, &key);

	if (!space || !arena || !block)
		return -1;

	const struct unwind_rule *rule = rule_in_block(arena, *block, file_offset);

	if (!rule)
		return -1;
	cache_slot(space, address)->rule = *rule;
	return rule->kind;
}

/* Brings the rule for @address into this CPU's cache, if there is one. */
__noinline int cache_rule(uint64_t address)
{
	struct workspace *space = this_cpu(&workspaces);
	int index = find_mapping(address);

	if (!space)
		return false;

	const struct mapping_info *mapping = index < 0 ? NULL : mapping_at(space, index);
	struct cached_rule *slot = cache_slot(space, address);
	int kind = -1;

	slot->generation = 0;
	if (mapping && mapping->method == METHOD_RULES) {
		uint64_t offset = address - mapping->start + mapping->file_offset;

		kind = load_rule(rule_page_key(mapping->file, offset), offset, address);
		if (kind == RULE_NONE &&
		    load_rule(rule_address_key(mapping->file, offset), 0, address) > RULE_NONE)
			kind = slot->rule.kind;
	} else if (mapping && mapping->method == METHOD_FIXED_FRAME) {
		slot->rule.kind = kind = RULE_TO_BE_FITTED;
	} else if (mapping) {
		kind = mapping->method == METHOD_FRAME_POINTERS ? RULE_FRAME_POINTER : RULE_NONE;
		slot->rule.kind = kind;
	}
	space->wants_upload = kind < 0;
	if (kind <= RULE_NONE)
		return false;
	slot->address = address;
	slot->generation = space->sample.generation;
	return true;
}

/*
 * Interrupted in its prologue or epilogue, or having no frame at all, a function has its return address on
 * top of the stack, and the frame pointer is its caller's. User space can tell for sure.
 */
static __always_inline bool may_lack_frame(struct workspace *space)
{
	uint64_t sp = space->registers.value[REGISTER_SP];
	uint64_t top;

	if (!FRAME_RECORD_ENDS_FRAME || !stack_read(&space->stack, sp, &top))
		return true;
	if (top == space->registers.value[REGISTER_FP] && !stack_read(&space->stack, sp + 8, &top))
		return true;
	return find_mapping(top) >= 0;
}

static __always_inline const struct checked_frame *checked_frame_of(const struct workspace *space)
{
	return process_words(space->process.word +
				     (uint64_t)space->process.count * WORDS_OF(struct mapping_info),
			     sizeof(struct checked_frame));
}

enum fit {
	FIT_NOT_YET,
	FIT_FOUND,
	FIT_UNKNOWN
};

/* Tries one size of the process's fixed frame (see fixed_frame.h), which is @tries above the least. */
__noinline int try_frame_size(int tries)
{
	struct workspace *space = this_cpu(&workspaces);
	const struct checked_frame *checked = space ? checked_frame_of(space) : NULL;
	uint64_t base, address;

	if (!checked)
		return FIT_UNKNOWN;

	const struct fixed_frame *frame = &checked->frame;
	int size = fixed_frame_least(frame, &space->registers) + tries;

	if (size > frame->words_over || !register_read(&space->registers, frame->rule.cfa_register, &base) ||
	    !stack_read(&space->stack, fixed_frame_return_slot(frame, size, base), &address))
		return FIT_UNKNOWN;
	for (int i = 0; i < MAX_FIXED_FRAME_CALLERS && checked->callers[i]; i++) {
		if (checked->callers[i] == (address & RETURN_ADDRESS_MASK)) {
			fixed_frame_resize(frame, size, &space->fitted_rule);
			return FIT_FOUND;
		}
	}
	/* It may be a return address that user space has yet to meet, and a larger size would skip it. */
	return size >= 0 && find_mapping(address) >= 0 ? FIT_UNKNOWN : FIT_NOT_YET;
}

/* Returns whether it has set the workspace's @fitted_rule. */
__noinline int fit_rule(void)
{
	int fit = FIT_NOT_YET;

	for (int tries = 0; tries < MAX_FIXED_FRAME_SIZES && fit == FIT_NOT_YET; tries++)
		fit = try_frame_size(tries);
	return fit == FIT_FOUND;
}

/* User space places a runtime's frames among the native ones by their stack pointers. */
static __always_inline void note_frame_for_runtime(struct workspace *space, uint64_t address)
{
	struct walker_input *input = &space->walker;

	walker_sample(input)->frames[space->sample.user_frames % MAX_USER_FRAMES] =
		space->registers.value[REGISTER_SP];
	space->in_runtime |= address - input->settings.text_start < input->settings.text_size;
}

/*
 * A chain of calls may use 512 bytes of stack, and arm64's signal context takes half of them. In a function
 * of its own, it does not add to the depth of the calls that find a rule.
 */
__noinline int cross_signal_frame(void)
{
	struct workspace *space = this_cpu(&workspaces);

	return space ? step_over_signal(&space->registers, &space->stack) : STOP_UNREADABLE;
}

struct loop_context {
	struct workspace *space;
};

/* Returns 1 at the end of the walk, with SAMPLE_HAS_COPY set if user space must go on from here. */
static long walk_frame(uint32_t depth __attribute__((unused)), const struct loop_context *loop)
{
	struct workspace *space = loop->space;
	struct registers *registers = &space->registers;
	uint64_t address = frame_address(registers);
	const struct cached_rule *slot = cache_slot(space, address);
	bool known = slot->address == address && slot->generation == space->sample.generation;

	if ((!known && !cache_rule(address)) || (slot->rule.kind == RULE_TO_BE_FITTED && !fit_rule()) ||
	    (slot->rule.kind == RULE_FRAME_POINTER && registers->interrupted && may_lack_frame(space))) {
		space->sample.flags |= SAMPLE_HAS_COPY;
		return 1;
	}

	const struct unwind_rule *rule =
		slot->rule.kind == RULE_TO_BE_FITTED ? &space->fitted_rule : &slot->rule;

	note_frame_for_runtime(space, address);
	push_frame(space, frame_shown_address(registers, rule));

	int result = rule->kind == RULE_SIGNAL ? cross_signal_frame()
					       : unwind_step(rule, registers, &space->stack);

	if (result == STEP_TAKEN)
		return 0;
	space->sample.stop = result;
	return 1;
}

static __always_inline void walk_stack(struct workspace *space)
{
	struct loop_context loop = { space };

	space->stack.size = 0;
	space->sample.stop = STOP_DEPTH_LIMIT;
	bpf_loop(MAX_USER_FRAMES, walk_frame, &loop, 0);
}
