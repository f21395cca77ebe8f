/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* Why a stack ends where it does. Recordings store these numbers: add to the end, never renumber. */
enum stop_reason {
	/* Whole: the thread's first function was reached, or the task has no user stack at all. */
	STOP_ROOT = 0,
	STOP_DEPTH_LIMIT = 1,
	/* Nothing says, or proves, where the code's caller is. */
	STOP_NO_RULE = 2,
	STOP_UNREADABLE = 3,
	/* Other code was mapped at an address before the kernel's rules for it were withdrawn. */
	STOP_MAPPING_CHANGED = 4,
	/* The stack went on past the end of its copy. */
	STOP_COPY_ENDED = 5,
	/* A CPU's buffer had no room for the callers. */
	STOP_BUFFER_FULL = 6,
	/* An address lies in no known executable mapping. */
	STOP_UNMAPPED = 7,
	/* The user asked for no unwinding. */
	STOP_NOT_UNWOUND = 8,
	/* The kernel's part of the stack is deeper than kernel.perf_event_max_stack. */
	STOP_KERNEL_DEPTH = 9,
	/* The process has used up its share of the time for unwinding. */
	STOP_TOO_COSTLY = 10,
	/* The stack was in a damaged part of an agent's window. */
	STOP_DAMAGED = 11,
	/* The thread was waiting throughout, and its memory could not be read in time. */
	STOP_NOT_READ = 12,
	/* A thread that had waited was running its own code again before its stack could be taken. */
	STOP_LEFT_SCHEDULER = 13,
	STOP_REASON_COUNT
};
