/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What unwinding must know of x86-64. Registers have their DWARF numbers. */
#pragma once

#define REGISTER_COUNT 16
#define REGISTER_SP 7
#define REGISTER_FP 6
/* One more register that frames are found from: rbx, in the loader's lazy-binding trampoline. */
#define REGISTER_BASE 3
/* The registers that a call instruction itself writes, as a mask. */
#define OVERWRITTEN_BY_CALL 0U
/* Bytes below the stack pointer that a function may still be using. */
#define RED_ZONE 128
/* The frame pointer tells where the caller's stack pointer was. */
#define FRAME_RECORD_ENDS_FRAME 1
#define RETURN_ADDRESS_MASK UINT64_MAX
/* A thread sets its own thread pointer, and the kernel notes it only at the next context switch. */
#define THREAD_POINTER_CAN_BE_STALE 0

/* Where the kernel saves the registers and then the IP, above a signal trampoline's stack pointer. */
#define SIGNAL_CONTEXT_OFFSET 40
/* The order there is r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp: one hex digit a register. */
#define SIGNAL_CONTEXT_SLOT(reg) ((0x76543210fa89becdULL >> (4 * (reg))) & 15)
