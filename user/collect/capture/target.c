#include "collect/capture/target.h"

#include <fcntl.h>
#include <linux/binfmts.h>

#include "base/error.h"
#include "base/fd.h"
#include "collect/capture/groups.h"
#include "collect/capture/machine.h"
#include "collect/capture/program.h"
#include "collect/process/cgroups.h"
#include "collect/process/procfs.h"
#include "collect/process/users.h"
#include "io/file.h"

struct watched {
	/* Its status file, which stays this task's even if the id is reused. */
	int fd;
	bool whole_process;
};

struct target_watch {
	GArray *alive;
	bool can_end;
};

void target_init(struct target *target)
{
	*target = (struct target){
		.pids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.tids = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.cpus = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.names = g_ptr_array_new(),
		.groups = g_ptr_array_new_with_free_func(g_free),
		.users = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
		.own_pid = getpid(),
	};
}

void target_deinit(struct target *target)
{
	g_array_unref(target->pids);
	g_array_unref(target->tids);
	g_array_unref(target->cpus);
	g_ptr_array_unref(target->names);
	g_ptr_array_unref(target->groups);
	g_array_unref(target->users);
}

bool target_selects_tasks(const struct target *target)
{
	return target->pids->len || target->tids->len || target->names->len;
}

bool target_selects_owners(const struct target *target)
{
	return target->groups->len || target->users->len;
}

bool target_add_user(struct target *target, const char *name, GError **error)
{
	uint32_t uid;

	if (!user_find(name, &uid))
		return fail(error, "there is no user '%s'; give a name from `getent passwd`, or a number",
			    name);
	if (target->users->len == MAX_TARGET_USERS)
		return fail(error, "at most %d users can be recorded at once", MAX_TARGET_USERS);
	g_array_append_val(target->users, uid);
	return true;
}

static bool check_ids(const GArray *ids, bool processes, GError **error)
{
	for (size_t i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i), pid;

		if (!procfs_status_number(id, "Tgid:", &pid))
			return fail(error, "there is no %s %u; find its id with %s%s",
				    processes ? "process" : "thread", id, processes ? "pgrep" : "ps -eL",
				    machine_check_pid_namespace(NULL)
					    ? ""
					    : ". Processes outside sysprof's PID namespace have none here");
		if (processes && pid != id)
			return fail(error, "%u is a thread of process %u; use -t %u or -p %u", id, pid, id,
				    pid);
	}
	return true;
}

bool target_configure(const struct target *target, struct settings *settings, GError **error)
{
	settings->select_tasks = target_selects_tasks(target);
	settings->command_pid = target->command_pid;
	settings->no_inherit = target->no_inherit;
	settings->name_count = MIN(target->names->len, MAX_TARGET_NAMES);
	/* The kernel cuts a name to 15 bytes, and so does this. */
	for (size_t i = 0; i < settings->name_count; i++)
		g_strlcpy(settings->names[i], target->names->pdata[i], TASK_NAME_BYTES);
	settings->group_count = target->groups->len;
	settings->has_cgroup_v1 = target->groups->len && cgroups_include_v1();
	settings->user_count = MIN(target->users->len, MAX_TARGET_USERS);
	for (size_t i = 0; i < settings->user_count; i++)
		settings->users[i] = g_array_index(target->users, uint32_t, i);
	return check_ids(target->pids, true, error) && check_ids(target->tids, false, error) &&
	       (!target->cgroup ||
		cgroup_resolve(target->cgroup, &settings->cgroup, &settings->cgroup_hierarchy, error));
}

/*
 * A child is in /proc before the fork tracepoint runs. So one that the BPF program passed over, because its
 * parent was no target yet, is seen by the next pass, and a pass that adds nothing proves that none is
 * missing.
 */
static GArray *add_descendants(const struct target *target, struct program *program)
{
	GArray *added = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	bool needs_pass = target->pids->len && !target->command_pid && !target->no_inherit;

	while (needs_pass) {
		g_autoptr(GArray) pids = procfs_list_ids("/proc");

		needs_pass = false;
		for (size_t i = 0; i < pids->len; i++) {
			uint32_t pid = g_array_index(pids, uint32_t, i), parent;

			if (pid == target->own_pid || program_has_target(program, pid, TARGET_PROCESS) ||
			    !procfs_status_number(pid, "PPid:", &parent) ||
			    !program_has_target(program, parent, TARGET_PROCESS))
				continue;
			program_add_target(program, pid, TARGET_PROCESS);
			g_array_append_val(added, pid);
			needs_pass = true;
		}
	}
	return added;
}

static bool runs_as_one_of(uint32_t pid, const GArray *users)
{
	uint32_t uid;

	/* The last of a process's four user ids follows the effective one. */
	if (!procfs_status_number(pid, "Uid:", &uid))
		return false;
	for (size_t i = 0; i < users->len; i++)
		if (g_array_index(users, uint32_t, i) == uid)
			return true;
	return false;
}

GArray *target_add_existing(const struct target *target, struct program *program, GError **error)
{
	g_autoptr(GArray) descendants = add_descendants(target, program);
	g_autoptr(GArray) in_groups = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	if (target->groups->len && !groups_upload(target->groups, program, in_groups, error))
		return NULL;
	if (target_selects_tasks(target) && !target->names->len)
		return g_steal_pointer(&descendants);

	GArray *pids = target->groups->len ? g_steal_pointer(&in_groups) : procfs_list_ids("/proc");

	for (size_t i = pids->len; target->users->len && i-- > 0;)
		if (!runs_as_one_of(g_array_index(pids, uint32_t, i), target->users))
			g_array_remove_index(pids, i);
	return pids;
}

char *target_command_text(const struct target *target, struct io_context *io)
{
	g_autofree char *words = g_strjoinv(" ", target->command);
	auto_fd fd = open_in_folders(io, g_getenv("PATH"), target->command[0]);
	char start[BINPRM_BUF_SIZE + 1] = "";

	if (fd >= 0)
		file_read(io, fd, start, BINPRM_BUF_SIZE, 0);
	start[strcspn(start, "\n")] = '\0';
	return g_strconcat(words, " ", g_str_has_prefix(start, "#!") ? start : "", NULL);
}

static void describe_ids(GString *text, const char *what, const GArray *ids)
{
	for (size_t i = 0; i < ids->len; i++)
		g_string_append_printf(text, "%s%u", i ? "," : what, g_array_index(ids, uint32_t, i));
}

static void describe_owners(GString *text, const struct target *target)
{
	for (size_t i = 0; i < target->groups->len; i++) {
		const char *group = target->groups->pdata[i];

		g_string_append_printf(text, group_is_container(group) ? " container %.12s" : " unit %s",
				       group);
	}
	for (size_t i = 0; i < target->users->len; i++) {
		g_autofree char *name = user_name(g_array_index(target->users, uint32_t, i));

		g_string_append_printf(text, "%s%s", i ? "," : " user ", name);
	}
}

char *target_describe(const struct target *target)
{
	bool is_narrowed = target_selects_tasks(target) || target_selects_owners(target) || target->cgroup;
	GString *text = g_string_new(is_narrowed ? "" : "the whole machine");

	describe_ids(text, target->command_pid ? " the command with pid " : " pid ", target->pids);
	describe_ids(text, " thread ", target->tids);
	for (size_t i = 0; i < target->names->len; i++)
		g_string_append_printf(text, "%s%s", i ? "," : " tasks named ",
				       (char *)target->names->pdata[i]);
	describe_owners(text, target);
	if (target->cgroup)
		g_string_append_printf(text, " cgroup %s", target->cgroup);
	describe_ids(text, " on CPU ", target->cpus);
	return g_strchug(g_string_free(text, FALSE));
}

static void watch_ids(struct target_watch *watch, const GArray *ids, bool processes)
{
	for (size_t i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		g_autofree char *name =
			processes ? g_strdup("status") : g_strdup_printf("task/%u/status", id);
		struct watched task = { procfs_open(NULL, id, name, O_RDONLY), processes };

		g_array_append_val(watch->alive, task);
	}
}

static void clear_watched(void *task)
{
	close_fd(&((struct watched *)task)->fd);
}

struct target_watch *target_watch_create(const struct target *target)
{
	struct target_watch *watch = g_new0(struct target_watch, 1);

	watch->alive = g_array_new(FALSE, FALSE, sizeof(struct watched));
	g_array_set_clear_func(watch->alive, clear_watched);
	watch->can_end = target_selects_tasks(target) && !target->names->len && !target->command_pid;
	if (watch->can_end) {
		watch_ids(watch, target->pids, true);
		watch_ids(watch, target->tids, false);
	}
	return watch;
}

void target_watch_destroy(struct target_watch *watch)
{
	g_array_unref(watch->alive);
	g_free(watch);
}

/* A main thread that exits stays a zombie while the others run, and until its parent reaps it. */
static bool has_ended(const struct watched *task)
{
	/* Unlike stat, status needs no lock that a process on a hung mount may hold. */
	char text[4096] = "";

	if (pread(task->fd, text, sizeof(text) - 1, 0) <= 0)
		return true;

	const char *threads = strstr(text, "\nThreads:");

	return (strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX")) &&
	       (!task->whole_process || !threads || strtol(threads + strlen("\nThreads:"), NULL, 10) <= 1);
}

bool target_watch_ended(struct target_watch *watch)
{
	while (watch->alive->len && has_ended(&g_array_index(watch->alive, struct watched, 0)))
		g_array_remove_index_fast(watch->alive, 0);
	return watch->can_end && !watch->alive->len;
}
