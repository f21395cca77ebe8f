/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the programs assume of the kernel: its one atomic operation, and the few types that they read. libbpf
 * finds the real layout of those in the running kernel's BTF.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* From clang 20 on these also fetch, as does any ordering stronger than relaxed. That needs Linux 5.12. */
#pragma GCC poison __sync_fetch_and_add __sync_fetch_and_sub __sync_add_and_fetch __sync_sub_and_fetch

#define COMPILER_BARRIER() asm volatile("" ::: "memory")

/* Linux 5.10 has only an add that returns nothing. Earlier stores stay before it, so it can publish them. */
#define ATOMIC_ADD(pointer, amount)                                                                          \
	do {                                                                                                 \
		COMPILER_BARRIER();                                                                          \
		__atomic_fetch_add(pointer, amount, __ATOMIC_RELAXED);                                       \
	} while (0)

#define PF_KTHREAD 0x00200000
#define PIDTYPE_TGID 1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	struct pid *pids[4];
};

struct mm_struct {
	unsigned long start_code;
	unsigned long end_code;
	unsigned long start_data;
	unsigned long end_data;
	unsigned long start_stack;
};

struct cred {
	struct {
		uint32_t val;
	} euid;
};

struct kernfs_node {
	const char *name;
	uint64_t id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

/* Each architecture has one of these fields. */
struct thread_struct {
	unsigned long fsbase;
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct {
	void *stack;
	unsigned int flags;
	struct mm_struct *mm;
	int pid;
	int tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	uint64_t start_time;
	/* It is const in the kernel. BPF_CORE_READ() would then declare a const variable with no value. */
	struct cred *real_cred;
	char comm[16];
	struct signal_struct *signal;
	int *clear_child_tid;
	uint64_t self_exec_id;
	struct css_set *cgroups;
	struct thread_struct thread;
};

struct hrtimer {
	int64_t _softexpires;
};

struct hw_perf_event {
	struct hrtimer hrtimer;
};

struct perf_event {
	struct hw_perf_event hw;
};

/* What a perf_event program's context really points to. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct pt_regs {
	unsigned long sp;
};

#pragma clang attribute pop
