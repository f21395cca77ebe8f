/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Identifies the running task, decides whether it is a target, and follows the targets' children. */
#pragma once

#include "core/cgroups.h"

/* For kernels that cannot be asked where a task's registers are. */
#define USUAL_KERNEL_STACK_BYTES 16384

/* A field of the current task, or of what it points to. A plain load costs far less than a helper call. */
#define READ(pointer, field) (settings.typed_task ? (pointer)->field : BPF_CORE_READ(pointer, field))

const volatile struct settings settings SEC(".rodata.settings") = {};

/* The recorder, as the kernel sees it. With a section of its own, it is shared by name, as maps are. */
struct {
	struct pid_namespace *pid_namespace;
	uint64_t pid_level;
	uint64_t exec_id;
} recorder SEC(".data.recorder");

static __always_inline struct task_struct *current_task(void)
{
	return settings.typed_task ? bpf_get_current_task_btf()
				   : (struct task_struct *)bpf_get_current_task();
}

/* Where the task's user registers are: at the top of its kernel stack. */
static __always_inline uint64_t user_registers_address(struct task_struct *task)
{
	if (settings.typed_task)
		return bpf_task_pt_regs(task);
	return (uint64_t)BPF_CORE_READ(task, stack) + USUAL_KERNEL_STACK_BYTES -
	       bpf_core_type_size(struct pt_regs);
}

/* Interrupts, and the softirqs that follow them, run on a stack of their own. */
static __always_inline bool on_own_stack(struct task_struct *task, uint64_t sp)
{
	return sp >= (uint64_t)BPF_CORE_READ(task, stack) && sp <= user_registers_address(task);
}

static __always_inline struct upid upid_at(struct pid *pid, uint64_t level)
{
	struct upid *upid = (void *)pid + bpf_core_field_offset(struct pid, numbers) +
			    level * bpf_core_type_size(struct upid);

	return (struct upid){ BPF_CORE_READ(upid, nr), BPF_CORE_READ(upid, ns) };
}

/* A task's number in the recorder's PID namespace, or 0. */
static __always_inline uint32_t local_id(struct pid *pid)
{
	if (!pid || BPF_CORE_READ(pid, level) < recorder.pid_level)
		return 0;

	struct upid upid = upid_at(pid, recorder.pid_level);

	return upid.ns == recorder.pid_namespace ? upid.nr : 0;
}

static __always_inline uint32_t thread_id(struct task_struct *task)
{
	return recorder.pid_level ? local_id(BPF_CORE_READ(task, thread_pid))
				  : (uint32_t)BPF_CORE_READ(task, pid);
}

static __always_inline uint32_t process_id(struct task_struct *task)
{
	if (recorder.pid_level)
		return local_id(BPF_CORE_READ(task, signal, pids[PIDTYPE_TGID]));
	return BPF_CORE_READ(task, tgid);
}

/* The effective user, as ps shows it. The other credentials change during some system calls. */
static __always_inline uint32_t user_id(struct task_struct *task)
{
	struct cred *cred = READ(task, real_cred);

	return READ(cred, euid.val);
}

/* The lowest bit that is set in the result is the top bit of the first zero byte of @word. */
static __always_inline uint64_t first_nul(uint64_t word)
{
	return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

/* Older kernels leave the end of an earlier name after the NUL. */
static __always_inline void read_name(char *name, struct task_struct *task)
{
	if (!settings.typed_task) {
		bpf_core_read_str(name, TASK_NAME_BYTES, &task->comm);
		return;
	}

	const uint64_t *from = (const void *)task->comm;
	uint64_t *to = (void *)name, low = from[0], high = first_nul(low) ? 0 : from[1];

	to[0] = low & (first_nul(low) ^ (first_nul(low) - 1));
	to[1] = high & (first_nul(high) ^ (first_nul(high) - 1));
}

static __always_inline void identify(struct sampled_task *who, struct task_struct *task, uint64_t global_ids)
{
	struct task_struct *leader = READ(task, group_leader);

	who->pid = recorder.pid_level ? process_id(task) : global_ids >> 32;
	who->tid = recorder.pid_level ? thread_id(task) : (uint32_t)global_ids;
	who->identity.start_time = READ(leader, start_time);
	who->identity.exec_id = READ(task, self_exec_id);
	who->cgroup = bpf_get_current_cgroup_id();
	who->uid = user_id(task);
	read_name(who->process_name, leader);
	read_name(who->thread_name, task);
}

static __always_inline bool in_target_map(uint32_t id, uint64_t kind)
{
	uint64_t *word = array_entry(&targets, id / TARGET_IDS_PER_WORD);

	return word && (*word & TARGET_BIT(id, kind));
}

/* Only a task's creator changes the bits of its id, so an atomic add is enough, which every kernel has. */
static __always_inline void set_target(uint32_t id, uint64_t kind, bool wanted)
{
	uint64_t *word = array_entry(&targets, id / TARGET_IDS_PER_WORD);
	uint64_t bit = TARGET_BIT(id, kind);

	if (word && id && wanted != !!(*word & bit))
		ATOMIC_ADD(word, wanted ? bit : -bit);
}

static __always_inline bool same_name(const char *name, const volatile char *wanted)
{
	const uint64_t *left = (const void *)name;
	const volatile uint64_t *right = (const volatile void *)wanted;

	return left[0] == right[0] && left[1] == right[1];
}

static __always_inline bool is_selected(const struct sampled_task *who)
{
	if (who->pid == settings.command_pid && who->pid && who->identity.exec_id == recorder.exec_id)
		return false;
	if (!settings.select_tasks || in_target_map(who->pid, TARGET_PROCESS) ||
	    in_target_map(who->tid, TARGET_THREAD))
		return true;
	for (uint32_t i = 0; i < MAX_TARGET_NAMES && i < settings.name_count; i++)
		if (same_name(who->process_name, settings.names[i]) ||
		    same_name(who->thread_name, settings.names[i]))
			return true;
	return false;
}

static __always_inline bool is_of_target_user(const struct sampled_task *who)
{
	for (uint32_t i = 0; i < MAX_TARGET_USERS && i < settings.user_count; i++)
		if (who->uid == settings.users[i])
			return true;
	return !settings.user_count;
}

/* @who describes @task, which need not be the current one. */
static __always_inline bool is_target(const struct sampled_task *who, struct task_struct *task)
{
	return is_selected(who) && is_of_target_user(who) &&
	       (!settings.cgroup ||
		is_at_or_below(cgroup_in_hierarchy(task, settings.cgroup_hierarchy), settings.cgroup)) &&
	       (!settings.group_count || in_chosen_cgroup(task, settings.has_cgroup_v1));
}

/* Run once, by the recorder, in its own context. */
SEC("raw_tp")
int identify_recorder(void *context __attribute__((unused)))
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	recorder.pid_level = BPF_CORE_READ(pid, level);
	recorder.pid_namespace = upid_at(pid, recorder.pid_level).ns;
	recorder.exec_id = BPF_CORE_READ(task, self_exec_id);
	return 0;
}

/* The child has not run yet. Its id may have been a target's, so its bits are cleared as well as set. */
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (struct task_struct *)context->args[0];
	struct task_struct *child = (struct task_struct *)context->args[1];
	uint32_t id = thread_id(child);

	set_target(id, TARGET_THREAD, false);
	set_target(id, TARGET_PROCESS,
		   !settings.no_inherit && id == process_id(child) &&
			   in_target_map(process_id(parent), TARGET_PROCESS));
	return 0;
}
