/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All of the program's memory. User space sizes the maps that have an entry for each CPU. */
#pragma once

#include "core/kernel.h"
#include "runtime/python/space.h"
#include "settings.h"

/* Here this is bpf/arch; in the shared headers it is include/arch. */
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

/* For weight_by_chance(). */
struct chance {
	uint64_t window_start;
	uint64_t seen;
	uint64_t stride;
	uint64_t next_doubling;
};

/*
 * One CPU's scratch space, too large for a per-CPU array. The walk keeps all its state here and none on the
 * BPF stack, because the 6.1 verifier assumes that a bpf_loop callback runs once, and drops branches
 * accordingly.
 */
struct workspace {
	struct cached_rule cache[1 << CACHED_RULE_BITS];
	struct chance chances[MAX_EVENTS];
	uint64_t last_doorbell;
	/* When a clock's timer last ran more than a tick late. */
	uint64_t stall_end;
	struct block process;
	uint64_t watched[WATCHED_WORDS];
	/* User space has something to teach that would have finished this stack. */
	uint32_t teachable;
	uint32_t frame_count;
	uint32_t search_index;
	struct saved_registers saved;
	struct registers registers;
	struct stack_memory stack;
	/* The stack goes through the code of a runtime whose frames are walked here. */
	uint64_t in_runtime;
	struct python_space python;
	/* perf puts a 4-byte size before the record. Sending 4 bytes more keeps the sample aligned. */
	uint32_t padding[2];
	union {
		struct sample sample;
		/* Larger than any record, by the slack that the verifier's bounds need. */
		uint8_t record[sizeof(struct sample) + MAX_FRAME_BYTES + sizeof(struct stack_copy) + 65536 +
			       STACK_PAGE_BYTES];
	} __attribute__((aligned(8)));
} __attribute__((aligned(64)));

const volatile struct settings settings SEC(".rodata.settings") = {};

/* The recorder, as the kernel sees it. */
struct {
	struct pid_namespace *pid_namespace;
	uint64_t pid_level;
	uint64_t exec_id;
} recorder;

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

/* Wakes the reader ahead of its next drain. Its size, one page, is set by user space. */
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

/* Spreads @value over a table of 2^@bits slots. */
static __always_inline uint64_t slot_of(uint64_t value, int bits)
{
	return value * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static __always_inline void push_frame(struct workspace *space, uint64_t address)
{
	uint64_t index = space->frame_count++;

	OPAQUE(index);
	if (index < MAX_FRAME_BYTES / 8)
		space->sample.frames[index] = address;
	space->sample.user_frames++;
}
