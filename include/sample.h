/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the BPF program hands to user space. */
#pragma once

#include "rule_cache.h"
#include "wait_ticks.h"

#define MAX_USER_FRAMES 1024
#define MAX_KERNEL_FRAMES 255
/* The default of kernel.perf_event_max_stack, which limits the walks that the kernel does itself. */
#define USUAL_PERF_FRAMES 127
/* A perf record's size has 16 bits. */
#define MAX_SAMPLE_BYTES (60 * 1024)
/* The smallest page that any kernel uses. User memory is read in these, since a read is all or nothing. */
#define STACK_PAGE_BYTES 4096
#define TASK_NAME_BYTES 16

enum sample_flags {
	/* The task has user registers and memory: it is no kernel thread, nor deep in exec or exit. */
	SAMPLE_HAS_USER_STACK = 1 << 0,
	/* A struct stack_copy follows the frames, and @stop means nothing. */
	SAMPLE_HAS_COPY = 1 << 1,
	SAMPLE_32_BIT = 1 << 2,
	/* The user frames are raw return addresses from the kernel's own frame-pointer walk. */
	SAMPLE_UNCHECKED = 1 << 3,
	/* The record is no sample. It holds more of the next sample's stack than that record has room for. */
	SAMPLE_IS_OUTER_COPY = 1 << 4,
	/* The record is no sample. It holds what a walker read for the next sample: see walker.h. */
	SAMPLE_IS_RUNTIME_DATA = 1 << 5,
	/* The task's old memory is gone, and the new program is not loaded yet. */
	SAMPLE_IN_EXEC = 1 << 6,
};

struct sampled_task {
	struct process_identity identity;
	/* mm->start_stack ^ mm->end_code, by which /proc/PID/stat shows whether it is still this program. */
	uint64_t layout;
	uint64_t cgroup;
	/* In the recorder's PID namespace; 0 outside it. */
	uint32_t pid;
	uint32_t tid;
	char process_name[TASK_NAME_BYTES];
	char thread_name[TASK_NAME_BYTES];
	uint32_t uid;
	uint32_t unused;
};

struct sample {
	uint64_t time;
	union {
		uint64_t weight;
		/* For SAMPLE_IS_RUNTIME_DATA: 0, or the start of the code that was guessed (see
		 * known_file.h). */
		uint64_t guessed_text;
	};
	struct sampled_task task;
	/* The generation of the mappings that the user frames were unwound with, or 0. */
	uint32_t generation;
	uint16_t user_frames;
	uint8_t kernel_frames;
	uint8_t flags;
	uint16_t stop;
	/* For SAMPLE_IS_RUNTIME_DATA, the id of the runtime whose walker sent it. */
	uint16_t runtime;
	union {
		struct {
			uint8_t event; /* its index in the settings */
			uint8_t role;  /* enum sample_role */
			uint8_t state; /* enum thread_state */
		};
		/* With @guessed_text, that of the known file. */
		uint32_t guessed_check;
	};
	union {
		/* @weight is that of each tick. */
		struct sampled_wait wait;
		/* For a waker: the thread that it woke, at @time. */
		uint32_t woken_tid;
	};
	/* Kernel frames and then user frames, each from the leaf outwards. */
	uint64_t frames[];
};

static inline __attribute__((always_inline)) uint64_t sample_ticks(const struct sample *sample)
{
	if (sample->role == ROLE_EVENT)
		return 1;
	return sample->role < ROLE_WAKER ? (uint64_t)sample->wait.blocked_ticks + sample->wait.runnable_ticks
					 : 0;
}

/* What follows its frames: a stack copy, or a runtime's data. */
static inline const void *sample_tail(const struct sample *sample)
{
	return &sample->frames[sample->kernel_frames + sample->user_frames];
}

/* The rest of a stack, from the first frame that had no rule. */
struct stack_copy {
	struct registers registers;
	uint64_t start;
	uint32_t size;
	/* Bit N is set if page N of the copy was not in memory, as with a buffer that was never touched. */
	uint16_t missing_pages;
	/* Bit N is set if @watched[N] was read, from the address that struct runtime_settings gives. */
	uint16_t has_watched;
	uint64_t watched[WATCHED_WORDS];
	uint8_t bytes[];
};

/*
 * Ticks at one IP that found their CPU's buffer full. BPF alone writes @ticks, and user space alone @taken.
 * While they are equal the slot is free.
 */
struct overflow_slot {
	struct sampled_task task;
	uint64_t ip;
	uint64_t weight; /* of each */
	uint64_t first_time;
	uint64_t last_time;
	uint32_t ticks;
	uint32_t taken;
	uint16_t flags;
	uint16_t in_kernel;
	uint16_t event;
	uint16_t state;
	/* Of a wait: the number of the last tick. */
	uint64_t last_tick;
};

#define OVERFLOW_SLOTS 1024

/* What each CPU publishes. Counts only grow. @overflowed and @lost count all events, the rest only ticks. */
struct cpu_report {
	uint64_t idle;
	uint64_t other_tasks;
	uint64_t overflowed;
	uint64_t lost;
	uint64_t timer_missed;
	/* The time up to which the clock's ticks are counted. User space clears it when a CPU starts. */
	uint64_t counted_until;
	/* When a clock's timer last ran more than a tick late. */
	uint64_t stall_end;
	uint64_t unused;
	struct overflow_slot overflow[OVERFLOW_SLOTS];
};

_Static_assert(sizeof(struct sample) == 136, "BPF and the host must agree");
_Static_assert(sizeof(struct stack_copy) == 48 + 8 * REGISTER_COUNT, "BPF and the host must agree");
_Static_assert(sizeof(struct cpu_report) % 64 == 0, "CPUs must not share a cache line");
_Static_assert(MAX_SAMPLE_BYTES / STACK_PAGE_BYTES < 16, "missing_pages has a bit for each page");
