/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Decides whether a task is in the cgroup, the units or the containers that are being recorded.
 *
 * A unit or a container gets a new cgroup each time it starts, so it is known by that cgroup's name. Names
 * are compared only when a cgroup is made, which is before any task can enter it. A sample then needs just a
 * lookup in the map of chosen cgroups. User space adds those that existed already.
 */
#pragma once

#include "core/maps.h"

#define MAX_CGROUP_HIERARCHIES 20
#define MAX_CGROUP_DEPTH 32

/* User space sets the sizes of these. */
#define SET(name, key_bytes)                                                                                 \
	struct {                                                                                             \
		__uint(type, BPF_MAP_TYPE_HASH);                                                             \
		__uint(max_entries, 1);                                                                      \
		__uint(key_size, key_bytes);                                                                 \
		__uint(value_size, sizeof(bool));                                                            \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */

SET(group_names, CGROUP_NAME_BYTES);
SET(chosen_cgroups, sizeof(struct cgroup_key));

/* A task's cgroups, one in each hierarchy, are on a circular list. */
static __always_inline struct list_head *cgroup_list(struct css_set *set)
{
	return (void *)set + bpf_core_field_offset(struct css_set, cgrp_links);
}

static __always_inline struct cgroup *cgroup_at(struct list_head *node)
{
	struct cgrp_cset_link *link = (void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);

	return BPF_CORE_READ(link, cgrp);
}

static __always_inline uint32_t hierarchy_of(struct cgroup *cgroup)
{
	return BPF_CORE_READ(cgroup, root, hierarchy_id);
}

static __always_inline struct cgroup *cgroup_in_hierarchy(struct task_struct *task, uint32_t hierarchy)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (!hierarchy)
		return BPF_CORE_READ(set, dfl_cgrp);

	struct list_head *head = cgroup_list(set), *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < MAX_CGROUP_HIERARCHIES && node != head; i++) {
		struct cgroup *cgroup = cgroup_at(node);

		if (hierarchy_of(cgroup) == hierarchy)
			return cgroup;
		node = BPF_CORE_READ(node, next);
	}
	return NULL;
}

static __always_inline bool is_at_or_below(struct cgroup *cgroup, uint64_t id)
{
	for (int i = 0; i < MAX_CGROUP_DEPTH && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline struct cgroup_key key_of_cgroup(struct cgroup *cgroup)
{
	return (struct cgroup_key){ BPF_CORE_READ(cgroup, kn, id), hierarchy_of(cgroup) };
}

static __always_inline bool is_chosen_cgroup(struct cgroup *cgroup)
{
	struct cgroup_key key = key_of_cgroup(cgroup);

	return bpf_map_lookup_elem(&chosen_cgroups, &key);
}

/* With cgroup v1, systemd and a container's runtime may each use only some of the hierarchies. */
static __always_inline bool in_chosen_cgroup(struct task_struct *task, bool has_v1)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (!has_v1)
		return is_chosen_cgroup(BPF_CORE_READ(set, dfl_cgrp));

	struct list_head *head = cgroup_list(set), *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < MAX_CGROUP_HIERARCHIES && node != head; i++) {
		if (is_chosen_cgroup(cgroup_at(node)))
			return true;
		node = BPF_CORE_READ(node, next);
	}
	return false;
}

static __always_inline bool text_is(const char *text, const char *literal, uint32_t length)
{
	uint64_t found = 0, wanted = 0;

	__builtin_memcpy(&wanted, literal, length);
	bpf_probe_read_kernel(&found, length, text);
	return found == wanted;
}

/* The name is a unit's, or ends in a container's id, as container_in() of process/cgroups.c has it. */
static __always_inline bool names_a_group(const char *name)
{
	char key[CGROUP_NAME_BYTES] __attribute__((aligned(8))) = { 0 };
	long length = bpf_probe_read_kernel_str(key, sizeof(key), name) - 1;

	if (bpf_map_lookup_elem(&group_names, key))
		return true;
	if (length >= CONTAINER_ID_DIGITS && text_is(name + length - 6, ".scope", 6))
		length -= 6;

	long start = length - CONTAINER_ID_DIGITS;

	if (start < 0 || (start >= 8 && text_is(name + start - 8, "-conmon-", 8)))
		return false;
	__builtin_memset(key, 0, sizeof(key));
	bpf_probe_read_kernel(key, CONTAINER_ID_DIGITS, name + start);
	return bpf_map_lookup_elem(&group_names, key);
}

SEC("raw_tp/cgroup_mkdir")
int follow_mkdir(struct bpf_raw_tracepoint_args *context)
{
	struct cgroup *cgroup = (struct cgroup *)context->args[0];
	struct cgroup_key key = key_of_cgroup(cgroup);
	bool chosen = is_chosen_cgroup(BPF_CORE_READ(cgroup, self.parent, cgroup)) ||
		      names_a_group(BPF_CORE_READ(cgroup, kn, name));

	if (chosen)
		bpf_map_update_elem(&chosen_cgroups, &key, &chosen, BPF_ANY);
	return 0;
}

SEC("raw_tp/cgroup_rmdir")
int follow_rmdir(struct bpf_raw_tracepoint_args *context)
{
	struct cgroup_key key = key_of_cgroup((struct cgroup *)context->args[0]);

	bpf_map_delete_elem(&chosen_cgroups, &key);
	return 0;
}
