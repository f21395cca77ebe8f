/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The registers as the x86-64 kernel saves them. */
#pragma once

#include "core/kernel.h"
#include "unwind_rule.h"

#define USER_32_BIT_CS 0x23
/* It fires at the start of the interrupt by which a CPU runs the work that it has deferred. */
#define SELF_INTERRUPT_TRACEPOINT "irq_work_entry"

struct saved_registers {
	uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp,
		ss;
};

static __always_inline bool saved_in_user_mode(const volatile struct saved_registers *saved)
{
	return saved->cs & 3;
}

static __always_inline bool saved_is_32_bit(const struct saved_registers *saved)
{
	return (uint16_t)saved->cs == USER_32_BIT_CS;
}

/* Whether the task whose user registers the kernel keeps at @original is in a system call. */
static __always_inline bool has_call_number(const void *original)
{
	int64_t number;

	bpf_probe_read_kernel(&number, sizeof(number), &((const struct saved_registers *)original)->orig_ax);
	return number >= 0;
}

static __always_inline void load_registers(struct registers *registers, const struct saved_registers *saved,
					   const void *original __attribute__((unused)), bool in_kernel)
{
	uint64_t *value = registers->value;

	/*
	 * syscall leaves its return address in rcx. It may be a function's last instruction, so point at it.
	 * A fault or an interrupt just after `call *%rcx` looks the same, but has no call number.
	 */
	bool in_call = in_kernel && saved->cx == saved->ip && (int64_t)saved->orig_ax >= 0;

	registers->ip = in_call ? saved->ip - 2 : saved->ip;
	value[0] = saved->ax;
	value[1] = saved->dx;
	value[2] = saved->cx;
	value[3] = saved->bx;
	value[4] = saved->si;
	value[5] = saved->di;
	value[6] = saved->bp;
	value[7] = saved->sp;
	value[8] = saved->r8;
	value[9] = saved->r9;
	value[10] = saved->r10;
	value[11] = saved->r11;
	value[12] = saved->r12;
	value[13] = saved->r13;
	value[14] = saved->r14;
	value[15] = saved->r15;
}

static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.fsbase);
}
