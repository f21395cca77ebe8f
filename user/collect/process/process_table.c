#include "collect/process/process_table.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "collect/process/procfs.h"

#define FEW_MAPPINGS 512
#define MAX_ANCESTORS 4

struct process_table {
	GHashTable *by_pid;
	struct file_table *files;
	uint32_t last_serial;
	/* Up to this time, events may be missing. */
	uint64_t lossy_until;
	process_ender *on_end;
	void *context;
};

struct process_table *process_table_create(struct file_table *files, process_ender *on_end, void *context)
{
	struct process_table *table = g_new0(struct process_table, 1);

	table->by_pid = g_hash_table_new(NULL, NULL);
	table->files = files;
	table->on_end = on_end;
	table->context = context;
	return table;
}

static void end_process(struct process_table *table, struct process *process)
{
	table->on_end(process, table->context);
	address_space_deinit(&process->space);
	g_clear_pointer(&process->v1_cgroup, g_ref_string_release);
	g_free(process);
}

void process_table_destroy(struct process_table *table)
{
	GHashTableIter each;
	void *process;

	for (g_hash_table_iter_init(&each, table->by_pid); g_hash_table_iter_next(&each, NULL, &process);)
		end_process(table, process);
	g_hash_table_destroy(table->by_pid);
	g_free(table);
}

struct process *process_table_lookup(const struct process_table *table, uint32_t pid)
{
	return g_hash_table_lookup(table->by_pid, GUINT_TO_POINTER(pid));
}

/* Replaces any process that had @pid. */
static struct process *begin_process(struct process_table *table, uint32_t pid, bool needs_reading)
{
	struct process *earlier = process_table_lookup(table, pid);
	struct process *process = g_new0(struct process, 1);

	if (earlier)
		end_process(table, earlier);
	process->io = table->files->finder.roots.io;
	process->pid = pid;
	process->serial = ++table->last_serial;
	process->needs_reading = needs_reading && pid;
	address_space_init(&process->space);
	g_hash_table_insert(table->by_pid, GUINT_TO_POINTER(pid), process);
	return process;
}

static void apply_fork(struct process_table *table, const struct task_event *event)
{
	const struct process *parent = event->parent ? process_table_lookup(table, event->parent) : NULL;
	bool inherits = parent && !parent->needs_reading && event->time > table->lossy_until;
	struct process *child = begin_process(table, event->pid, !inherits);

	child->parent = event->parent;
	if (inherits) {
		address_space_inherit(&child->space, &parent->space);
		memcpy(child->name, parent->name, sizeof(child->name));
	}
}

/* A process that has already exited most likely had the root of its nearest living ancestor. */
static void note_root(struct process_table *table, uint32_t pid)
{
	struct root_table *roots = &table->files->finder.roots;

	for (int i = 0; i <= MAX_ANCESTORS && pid && !root_table_note(roots, pid); i++) {
		const struct process *gone = process_table_lookup(table, pid);

		pid = gone ? gone->parent : 0;
	}
}

static void apply_exec(struct process_table *table, const struct task_event *event)
{
	const struct process *before = process_table_lookup(table, event->pid);
	uint32_t parent = before ? before->parent : 0;
	struct process *process = begin_process(table, event->pid, event->time <= table->lossy_until);

	process->parent = parent;
	g_strlcpy(process->name, event->path, sizeof(process->name));
	note_root(table, event->pid);
}

static void apply_loss(struct process_table *table, const struct task_event *event)
{
	GHashTableIter each;
	struct process *process;

	table->lossy_until = MAX(table->lossy_until, event->until);
	for (g_hash_table_iter_init(&each, table->by_pid);
	     g_hash_table_iter_next(&each, NULL, (void **)&process);)
		process->needs_reading = process->may_be_gone = process->pid != 0;
}

/* munmap is not reported, so mappings pile up in a program that keeps making new ones. */
static void apply_map(struct process *process, const struct task_event *event)
{
	size_t usual = MAX(process->mappings_read, FEW_MAPPINGS);

	if (process->space.mappings->len > 4 * usual)
		address_space_clear(&process->space);
	address_space_map(&process->space, event);
	process->needs_reading |= process->space.mappings->len > 2 * usual;
}

void process_table_apply(struct process_table *table, const struct task_event *event)
{
	struct process *process = event->pid ? process_table_lookup(table, event->pid) : NULL;

	if (event->kind == TASK_EVENTS_LOST) {
		apply_loss(table, event);
	} else if (event->kind == TASK_FORK && event->pid) {
		apply_fork(table, event);
	} else if (event->kind == TASK_EXEC && event->pid) {
		apply_exec(table, event);
	} else if (event->kind == TASK_MAP && process) {
		apply_map(process, event);
	} else if (event->kind == TASK_EXIT && process) {
		process->main_thread_exited |= event->tid == event->pid;
		process->may_be_gone = true;
	}
}

static void add_mapping(const struct task_event *event, void *space)
{
	address_space_map(space, event);
}

struct process *process_table_add_running(struct process_table *table, uint32_t pid)
{
	struct process *process = begin_process(table, pid, false);

	/* A kernel thread has no mappings, nor has a main thread that has exited. A later tick will name a
	 * thread that lives. */
	process->needs_reading = process->may_be_gone =
		!procfs_read_mappings(process->io, pid, true, add_mapping, &process->space);
	process->mappings_read = process->space.mappings->len;
	return process;
}

struct process *process_table_find(struct process_table *table, const struct sampled_task *task,
				   bool has_user_stack)
{
	struct process *process = process_table_lookup(table, task->pid);
	bool identifies = has_user_stack && task->pid;

	/* If its identity has changed, then its fork or exec was among events that were lost. */
	if (!process || (identifies && process->identity.start_time &&
			 memcmp(&process->identity, &task->identity, sizeof(task->identity)) != 0)) {
		process = begin_process(table, task->pid, true);
		process->may_be_gone = task->pid != 0;
	}
	if (identifies) {
		if (!process->identity.start_time)
			address_space_set_start(&process->space, task->identity.start_time);
		process->identity = task->identity;
		process->vouched_for |= !process->needs_reading;
	}
	return process;
}

void process_settle_name(struct process *process, struct sampled_task *task, bool in_exec)
{
	if (in_exec && process->pid && *process->name)
		memcpy(task->process_name, process->name, sizeof(process->name));
	else
		memcpy(process->name, task->process_name, sizeof(process->name));
}

void process_table_expire(struct process_table *table, uint64_t horizon)
{
	bool files_recovered = file_table_find_recovered(table->files);
	GHashTableIter each;
	struct process *process;

	for (g_hash_table_iter_init(&each, table->by_pid);
	     g_hash_table_iter_next(&each, NULL, (void **)&process);) {
		if (files_recovered && address_space_drop_recovered(&process->space)) {
			/* What its files said of its runtime is in doubt. */
			process->generator.class = NULL;
			process->generator.mappings_searched = 0;
		}
		if (process->gone_at && process->gone_at < horizon) {
			g_hash_table_iter_remove(&each);
			end_process(table, process);
		} else if ((process->may_be_gone || process->main_thread_exited) && !process->gone_at) {
			auto_fd folder = procfs_open(NULL, process->pid, "", O_PATH);

			if (folder < 0 && errno == ENOENT)
				process->gone_at = monotonic_ns();
			process->may_be_gone = false;
		}
	}
}

bool process_read_mappings(struct process *process, const struct sampled_task *task)
{
	uint32_t id = procfs_living_thread(process->io, task->pid, task->tid);
	struct address_space fresh;
	uint64_t layout;

	process->needs_reading = false;
	address_space_init(&fresh);
	if (procfs_read_mappings(process->io, id, true, add_mapping, &fresh) &&
	    procfs_layout(process->io, id, &layout) && layout == task->layout) {
		address_space_set_start(&fresh, task->identity.start_time);
		address_space_renew(&process->space, &fresh);
		process->mappings_read = process->space.mappings->len;
		process->vouched_for = true;
		return true;
	}
	address_space_deinit(&fresh);
	/* What is known may be of the program before an exec whose event was lost. */
	if (!process->vouched_for)
		address_space_clear(&process->space);
	return false;
}

void process_unread(struct process *process, const struct task_event *later)
{
	if (later->pid != process->pid)
		return;
	if (later->kind == TASK_EXEC || later->kind == TASK_FORK)
		address_space_clear(&process->space);
	else if (later->kind == TASK_MAP)
		address_space_unmap(&process->space, later->start, later->end);
}
