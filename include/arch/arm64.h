/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What unwinding must know of arm64. See x86_64.h for the meaning of each name. */
#pragma once

#define REGISTER_COUNT 32
#define REGISTER_SP 31
#define REGISTER_FP 29
#define REGISTER_BASE 19
#define OVERWRITTEN_BY_CALL (1U << 30)
#define RED_ZONE 0
#define FRAME_RECORD_ENDS_FRAME 0
/* Pointer authentication signs a return address in its upper bits. */
#define RETURN_ADDRESS_MASK ((1ULL << 48) - 1)
#define THREAD_POINTER_CAN_BE_STALE 1

/* Past a siginfo (128), the head of a ucontext (176) and the fault address (8). */
#define SIGNAL_CONTEXT_OFFSET 312
#define SIGNAL_CONTEXT_SLOT(reg) (reg)
