/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The registers as the arm64 kernel saves them. */
#pragma once

#include "core/kernel.h"
#include "unwind_rule.h"

#define PSTATE_EXCEPTION_LEVEL 0x0c
#define PSTATE_32_BIT 0x10
/* Past the registers, and the first value of x0. */
#define SYSTEM_CALL_NUMBER_OFFSET (sizeof(struct saved_registers) + 8)
/* It fires at the start of each interrupt that a CPU sends, which includes those for its deferred work. */
#define SELF_INTERRUPT_TRACEPOINT "ipi_entry"

struct saved_registers {
	uint64_t x[31], sp, ip, pstate;
};

static __always_inline bool saved_in_user_mode(const volatile struct saved_registers *saved)
{
	return !(saved->pstate & PSTATE_EXCEPTION_LEVEL);
}

static __always_inline bool saved_is_32_bit(const struct saved_registers *saved)
{
	return saved->pstate & PSTATE_32_BIT;
}

/* @original is where the kernel keeps a task's user registers. The number is -1 in an interrupt or fault. */
static __always_inline int32_t call_number(const void *original)
{
	int32_t number;

	bpf_probe_read_kernel(&number, sizeof(number), original + SYSTEM_CALL_NUMBER_OFFSET);
	return number;
}

static __always_inline bool has_call_number(const void *original)
{
	return call_number(original) >= 0;
}

/* The number outlasts an exec, which clears x8. */
static __always_inline bool in_system_call(const struct saved_registers *saved, const void *original)
{
	int32_t number = call_number(original);

	return number >= 0 && saved->x[8] == (uint64_t)number;
}

static __always_inline void load_registers(struct registers *registers, const struct saved_registers *saved,
					   const void *original, bool in_kernel)
{
	/* svc may be a function's last instruction, so point at it. */
	registers->ip = in_kernel && in_system_call(saved, original) ? saved->ip - 4 : saved->ip;
	for (int reg = 0; reg < REGISTER_SP; reg++)
		registers->value[reg] = saved->x[reg];
	registers->value[REGISTER_SP] = saved->sp;
}

static __always_inline uint64_t thread_pointer(struct task_struct *task)
{
	return BPF_CORE_READ(task, thread.uw.tp_value);
}
