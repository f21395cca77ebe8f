#include "collect/capture/descendants.h"

#include "collect/process/procfs.h"

/* Returns whether it found any. */
static bool add_children(struct program *program, const struct target *target, GArray *added)
{
	g_autoptr(GArray) pids = procfs_list_ids("/proc");
	size_t before = added->len;

	for (size_t i = 0; i < pids->len; i++) {
		uint32_t pid = g_array_index(pids, uint32_t, i), parent;

		if (pid == target->own_pid || program_has_target(program, pid, TARGET_PROCESS) ||
		    !procfs_status_number(pid, "PPid:", &parent) ||
		    !program_has_target(program, parent, TARGET_PROCESS))
			continue;
		program_add_target(program, pid, TARGET_PROCESS);
		g_array_append_val(added, pid);
	}
	return added->len > before;
}

/*
 * A child is in /proc before the fork tracepoint runs. So one that the BPF program passed over, because its
 * parent was no target yet, is seen by the next pass, and a pass that adds nothing proves that none is
 * missing.
 */
GArray *descendants_add(struct program *program, const struct target *target)
{
	GArray *added = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	bool may_have_any = target->pids->len && !target->command_pid && !target->no_inherit;

	while (may_have_any && add_children(program, target, added))
		continue;
	return added;
}
