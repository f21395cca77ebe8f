/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells the BPF program before it is loaded. */
#pragma once

#include "sample.h"

enum unwind_method {
	UNWIND_AUTO,
	UNWIND_COPY,
	UNWIND_FP,
	UNWIND_NONE,
};

#define MAX_EVENTS 8
#define MAX_OUTER_COPIES 12

/* What decides when an event is sampled, and so its weight. */
enum event_pacing {
	PACED_BY_CLOCK,
	PACED_BY_KERNEL,
	/* The program runs at every event, and keeps some. */
	PACED_BY_CHANCE,
};

/* By how many ticks a CPU's clock may be ahead of the time that has passed, or behind it. */
#define MOST_CLOCK_DRIFT 6

#define MAX_TARGET_NAMES 8
#define MAX_TARGET_USERS 8
#define MAX_TASK_ID (4 * 1024 * 1024)

/* The target map has two bits for each task id. */
#define TARGET_PROCESS 1ULL
#define TARGET_THREAD 2ULL
#define TARGET_IDS_PER_WORD 32
#define TARGET_WORDS (MAX_TASK_ID / TARGET_IDS_PER_WORD)
#define TARGET_BIT(id, kind) ((kind) << (id) % TARGET_IDS_PER_WORD * 2)

#define CONTAINER_ID_DIGITS 64
#define CGROUP_NAME_BYTES 256
/* How many cgroups the units and containers that are being recorded may have at once. */
#define MAX_CHOSEN_CGROUPS 16384

struct cgroup_key {
	uint64_t id;
	uint64_t hierarchy; /* 0 for cgroup v2 */
};

struct settings {
	uint64_t period_ns;
	/* If not 0, only tasks in this cgroup or below it. */
	uint64_t cgroup;
	/* Its hierarchy: 0 for cgroup v2. */
	uint32_t cgroup_hierarchy;
	uint32_t unwind;
	uint32_t max_kernel_frames;
	/* The command's process, which is no target until it has called exec. */
	uint32_t command_pid;
	uint32_t name_count;
	/* How many records of SAMPLE_IS_OUTER_COPY a tick may send. */
	uint32_t outer_copies;
	/* The children of a target process are not targets. */
	uint32_t no_inherit;
	/* If not 0, only tasks in the units and containers, of which there are this many. */
	uint32_t group_count;
	uint32_t has_cgroup_v1;
	/* If not 0, only tasks of @users. */
	uint32_t user_count;
	uint32_t users[MAX_TARGET_USERS];
	/* Only tasks that are in the target map or have one of @names. */
	bool select_tasks;
	/* The kernel has bpf_task_pt_regs, and lets a program read the current task directly. */
	bool typed_task;
	/* The kernel lets a program that calls subprograms make a tail call. */
	bool mixes_calls;
	/* The scheduler's programs are loaded, for the event whose index is @wall_event. */
	bool samples_waits;
	uint8_t wall_event;
	uint8_t event_count;
	uint8_t pacing[MAX_EVENTS];
	char names[MAX_TARGET_NAMES][TASK_NAME_BYTES] __attribute__((aligned(8)));
};
