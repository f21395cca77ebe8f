#include "profile/task_rows.h"

#include "base/id_map.h"

/* Pooling starts at this many rows of threads or of processes. */
#define MOST_ROWS 65536
/* Even then a name keeps this many rows, so that a service that restarts late is not pooled. */
#define LEAST_ROWS_A_NAME 64

#define HASH_SHAPE ((struct table_shape){ sizeof(uint64_t), sizeof(uint64_t) })
#define THREAD_SHAPE ((struct table_shape){ sizeof(struct profile_thread), sizeof(struct profile_thread) })

struct task_rows {
	struct profile *profile;
	struct task_options options;
	bool is_pooling;
	bool has_pooled;
	struct id_map *first_rows; /* by key */
	struct id_map *rows_a_name;
	struct id_map *pools; /* by pool_key() */
	struct table
		pooled; /* a hash of the key and name of each process in a pool, so that it counts once */
	struct table own_threads; /* the threads that have rows of their own, if they may be pooled */
};

struct task_rows *task_rows_create(struct profile *profile, struct task_options options)
{
	struct task_rows *tasks = g_new0(struct task_rows, 1);

	tasks->profile = profile;
	tasks->options = options;
	tasks->first_rows = id_map_create();
	tasks->rows_a_name = id_map_create();
	tasks->pools = id_map_create();
	table_init(&tasks->pooled, HASH_SHAPE);
	table_init(&tasks->own_threads, THREAD_SHAPE);
	return tasks;
}

void task_rows_destroy(struct task_rows *tasks)
{
	id_map_destroy(tasks->first_rows);
	id_map_destroy(tasks->rows_a_name);
	id_map_destroy(tasks->pools);
	table_deinit(&tasks->pooled);
	table_deinit(&tasks->own_threads);
	g_free(tasks);
}

static bool is_full(const struct task_rows *tasks)
{
	return tasks->is_pooling || profile_process_end(tasks->profile) > MOST_ROWS ||
	       profile_thread_end(tasks->profile) > MOST_ROWS;
}

/* Views treat the names in folded stacks differently, so those have pools of their own. */
static uint64_t pool_key(const struct task_rows *tasks, const struct profile_process *process)
{
	return (uint64_t)process->name << 1 | !run_has(tasks->profile, process->run, RUN_TASKS);
}

static profile_id pool_of(struct task_rows *tasks, const struct profile_process *process)
{
	struct id_entry *pool = id_map_add(tasks->pools, pool_key(tasks, process));

	/* Serials count up from 1, so those from the top are free. */
	if (!pool->value)
		pool->value = profile_add_process(tasks->profile,
						  &(struct profile_process){ .run = process->run,
									     .is_pool = true,
									     .serial = ~process->name,
									     .name = process->name });
	return pool->value;
}

static uint64_t pooled_hash(const struct keyed_process *process)
{
	return hash_add(process->key, process->row.name);
}

static bool is_pooled(const struct task_rows *tasks, const struct keyed_process *process)
{
	return *table_slot(&tasks->pooled, HASH_SHAPE, &(uint64_t){ pooled_hash(process) });
}

/* All the rows of a process that renames itself have the run and serial of its first. */
static profile_id own_row(struct task_rows *tasks, const struct keyed_process *process)
{
	struct id_entry *first = id_map_add(tasks->first_rows, process->key);
	struct profile_process row =
		first->value ? *profile_process(tasks->profile, first->value) : process->row;

	row.name = process->row.name;

	profile_id id = profile_add_process(tasks->profile, &row);

	if (!first->value) {
		first->value = id;
		id_map_add(tasks->rows_a_name, row.name)->value++;
	}
	return id;
}

static profile_id add_process(struct task_rows *tasks, const struct keyed_process *process)
{
	if (is_pooled(tasks, process))
		return pool_of(tasks, &process->row);
	if (!tasks->options.may_pool || !is_full(tasks) || id_map_find(tasks->first_rows, process->key) ||
	    id_map_value(tasks->rows_a_name, process->row.name) < LEAST_ROWS_A_NAME)
		return own_row(tasks, process);

	profile_id pool = pool_of(tasks, &process->row);

	table_intern(&tasks->pooled, HASH_SHAPE, &(uint64_t){ pooled_hash(process) });
	profile_grow_pool(tasks->profile, pool);
	tasks->has_pooled = true;
	return pool;
}

/* A server may start a thread for each request. The main thread always has a row. */
static bool has_own_row(struct task_rows *tasks, const struct profile_thread *thread)
{
	const struct profile_process *process = profile_process(tasks->profile, thread->process);

	if (!tasks->options.may_pool || thread->tid == process->pid)
		return true;
	if (!process->is_pool && !is_full(tasks))
		table_intern(&tasks->own_threads, THREAD_SHAPE, thread);
	return *table_slot(&tasks->own_threads, THREAD_SHAPE, thread);
}

profile_id task_rows_add_thread(struct task_rows *tasks, const struct keyed_process *process,
				struct profile_thread thread)
{
	thread.process = add_process(tasks, process);
	if (!tasks->options.keeps_threads) {
		thread.tid = thread.name = 0;
	} else if (!has_own_row(tasks, &thread)) {
		thread.tid = 0;
		tasks->has_pooled = true;
	}
	return profile_add_thread(tasks->profile, &thread);
}

profile_id task_rows_for_note(struct task_rows *tasks, const struct keyed_process *process)
{
	if (is_pooled(tasks, process))
		return pool_of(tasks, &process->row);
	return !is_full(tasks) || id_map_find(tasks->first_rows, process->key) ? own_row(tasks, process) : 0;
}

profile_id task_rows_by_names(struct task_rows *tasks, const struct profile_process *process,
			      profile_id thread_name)
{
	return profile_add_thread(
		tasks->profile,
		&(struct profile_thread){ .process = pool_of(tasks, process), .name = thread_name });
}

void task_rows_start_pooling(struct task_rows *tasks)
{
	tasks->is_pooling = true;
}

bool task_rows_have_pooled(const struct task_rows *tasks)
{
	return tasks->has_pooled;
}
