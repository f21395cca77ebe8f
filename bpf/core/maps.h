/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory that the core shares with the walkers. User space sizes the maps with an entry for each CPU. */
#pragma once

#include "core/kernel.h"
#include "known_file.h"
#include "settings.h"
#include "walker.h"

/* Here this is bpf/core/arch; in the shared headers it is include/arch. */
#include ARCH_HEADER

#define CACHED_RULE_BITS 12
#define MAX_FRAME_BYTES ((MAX_KERNEL_FRAMES + 1 + MAX_USER_FRAMES) * 8)

/* The part of the user stack that the walk is in. */
struct stack_memory {
	uint64_t start;
	uint64_t size;
	uint8_t bytes[STACK_PAGE_BYTES + 8];
};

struct cached_rule {
	uint64_t address;
	uint32_t generation;
	struct unwind_rule rule;
};

/*
 * Where one CPU builds a sample. It is too large for a per-CPU array. The walk keeps all its state here and
 * none on the BPF stack, because the 6.1 verifier assumes that a bpf_loop callback runs once, and drops
 * branches accordingly.
 */
struct workspace {
	struct cached_rule cache[1 << CACHED_RULE_BITS];
	/* A sample is being built. No other may touch the rest, or this CPU's overflow table. */
	bool is_busy;
	/* The user stack is still to be walked with the uploaded rules. */
	bool awaits_walk;
	/* User space could upload something that would have finished this stack. */
	bool wants_upload;
	/* A native frame lies in the range of code that the runtime's settings give. */
	bool in_runtime;
	uint32_t frame_count;
	uint32_t search_index;
	/* How many records of SAMPLE_IS_OUTER_COPY the stack copy may take, and how far up the stack goes. */
	uint32_t outer_copies;
	uint64_t stack_height;
	/* Where the task was interrupted. */
	uint64_t ip;
	uint64_t last_doorbell;
	/* For the recognizer: where the process has its program's code, and that program's key. */
	uint64_t program_start, program_key;
	/* The part of its block that follows the struct process_info. */
	struct block process;
	struct saved_registers saved;
	struct registers registers;
	/* The rule for the frame at hand, if its code has a fixed frame. */
	struct unwind_rule fitted_rule;
	struct stack_memory stack;
	union {
		struct walker_input walker;
		uint8_t walker_memory[WALKER_MEMORY_BYTES];
	};
	union {
		struct sample sample;
		/* Larger than any record, by the slack that the verifier's bounds need. */
		uint8_t record[sizeof(struct sample) + MAX_FRAME_BYTES + sizeof(struct stack_copy) + 65536 +
			       STACK_PAGE_BYTES];
	} __attribute__((aligned(8)));
} __attribute__((aligned(64)));

#define ARRAY(name, value_bytes, flags)                                                                      \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                            \
		__uint(map_flags, flags);                                                                    \
		__uint(max_entries, 1);                                                                      \
		__uint(key_size, sizeof(uint32_t));                                                          \
		__uint(value_size, value_bytes);                                                             \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

#define BLOCK_INDEX(name, blocks)                                                                            \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_HASH);                                                             \
		__uint(max_entries, blocks);                                                                 \
		__uint(key_size, sizeof(uint64_t));                                                          \
		__uint(value_size, sizeof(struct block));                                                    \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

#define PROGRAM_TABLE(name)                                                                                  \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                                       \
		__uint(max_entries, RECOGNIZER_SLOT + 1);                                                    \
		__uint(key_size, sizeof(uint32_t));                                                          \
		__uint(value_size, sizeof(uint32_t));                                                        \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

ARRAY(workspaces, sizeof(struct workspace), 0);
ARRAY(reports, sizeof(struct cpu_report), BPF_F_MMAPABLE);
ARRAY(targets, sizeof(uint64_t), BPF_F_MMAPABLE);
ARRAY(process_arena, PROCESS_ARENA_WORDS * sizeof(uint32_t), BPF_F_MMAPABLE);
ARRAY(rule_arena, RULE_ARENA_WORDS * sizeof(uint32_t), BPF_F_MMAPABLE);
BLOCK_INDEX(process_index, MAX_PROCESS_BLOCKS);
BLOCK_INDEX(rule_index, MAX_RULE_BLOCKS);

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} samples SEC(".maps");

/* Wakes the capture thread ahead of its next drain. Its size, one page, is set by user space. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} doorbell SEC(".maps");

static __always_inline void *array_entry(void *map, uint32_t index)
{
	return bpf_map_lookup_elem(map, &index);
}

static __always_inline void *this_cpu(void *map)
{
	return array_entry(map, bpf_get_smp_processor_id());
}

static __always_inline void push_frame(struct workspace *space, uint64_t address)
{
	uint64_t index = space->frame_count++;

	OPAQUE(index);
	if (index < MAX_FRAME_BYTES / 8)
		space->sample.frames[index] = address;
	space->sample.user_frames++;
}
