#include "profile/combiner.h"

#include "base/id_map.h"
#include "profile/process_matcher.h"
#include "profile/row_copier.h"

/* Pooling starts at this many rows of threads or of processes. */
#define MOST_ROWS 65536
/* Even then a name keeps this many rows, so that a service that restarts late is not pooled. */
#define LEAST_ROWS_A_NAME 64

#define HASH_SHAPE ((struct table_shape){ sizeof(uint64_t), sizeof(uint64_t) })
#define THREAD_SHAPE ((struct table_shape){ sizeof(struct profile_thread), sizeof(struct profile_thread) })

/* A process of the file at hand, whose ids are already those of the combined profile. */
struct keyed_process {
	uint64_t key; /* the same for all its rows, whatever their names */
	struct profile_process row;
};

struct combiner {
	struct profile *combined;
	struct combiner_options options;
	struct process_matcher *matcher;
	struct row_copier *runs; /* from the survey */

	bool is_pooling;
	bool has_pooled;
	struct id_map *first_rows;  /* of processes, by key */
	struct id_map *rows_a_name; /* how many processes of each name have rows */
	struct id_map *pools;       /* by pool_key() */
	struct table pooled;        /* a pooled_hash() for each process in a pool, so that it counts once */
	struct table own_threads;   /* the threads that have rows of their own, if they may be pooled */

	/* These are of the file at hand. The arrays are indexed by its ids. */
	struct combiner_file file;
	struct row_copier *copier;
	uint64_t *process_keys;
	profile_id *thread_names;   /* 0 until combiner_thread_names() has been asked */
	profile_id *runtime_stacks; /* if callers are dropped: the copy of each stack's runtime frames */
};

struct combiner *combiner_create(struct profile *combined, const struct profile *survey,
				 struct combiner_options options)
{
	struct combiner *combiner = g_new0(struct combiner, 1);

	combiner->combined = combined;
	combiner->options = options;
	combiner->matcher = process_matcher_create(survey, !options.is_lossless);
	combiner->first_rows = id_map_create();
	combiner->rows_a_name = id_map_create();
	combiner->pools = id_map_create();
	table_init(&combiner->pooled, HASH_SHAPE);
	table_init(&combiner->own_threads, THREAD_SHAPE);
	combiner->runs = row_copier_create(survey, combined, LOCATIONS_SHARED);
	return combiner;
}

void combiner_destroy(struct combiner *combiner)
{
	process_matcher_destroy(combiner->matcher);
	id_map_destroy(combiner->first_rows);
	id_map_destroy(combiner->rows_a_name);
	id_map_destroy(combiner->pools);
	table_deinit(&combiner->pooled);
	table_deinit(&combiner->own_threads);
	row_copier_destroy(combiner->runs);
	g_free(combiner);
}

bool combiner_needs_order(const struct combiner *combiner)
{
	return combiner->matcher->machines;
}

void combiner_start_pooling(struct combiner *combiner)
{
	combiner->is_pooling = true;
}

bool combiner_has_pooled(const struct combiner *combiner)
{
	return combiner->has_pooled;
}

static profile_id copy_string(struct combiner *combiner, profile_id string)
{
	return row_copier_copy(combiner->copier, RECORD_STRINGS, string);
}

profile_id combiner_run(struct combiner *combiner, profile_id run)
{
	return row_copier_copy(combiner->runs, RECORD_RUNS, combiner->file.surveyed_runs[run]);
}

profile_id combiner_event(struct combiner *combiner, profile_id event)
{
	return row_copier_copy(combiner->copier, RECORD_EVENTS, event);
}

static void copy_runs(struct combiner *combiner)
{
	const struct profile *file = combiner->file.profile;

	for (profile_id id = 1; id < profile_run_end(file); id++) {
		if (!combiner->file.counts[id])
			continue;
		row_copier_pair(combiner->copier, RECORD_RUNS, id, combiner_run(combiner, id));
		profile_update_run(combiner->combined, combiner_run(combiner, id),
				   profile_run(file, id)->duration_ns, profile_run(file, id)->counters);
	}
	for (profile_id id = 1; id < profile_event_end(file); id++) {
		const struct profile_event *event = profile_event(file, id);
		const char *wanted = combiner->options.event;

		if (combiner->file.counts[event->run] &&
		    (!wanted || g_str_equal(wanted, profile_string(file, event->name))))
			combiner_event(combiner, id);
	}
}

static bool is_runtime_frame(const struct profile *file, profile_id stack)
{
	profile_id function = profile_location(file, profile_stack(file, stack)->location)->function;

	return profile_library(file, profile_function(file, function)->library)->kind == CODE_JIT;
}

static profile_id copy_frame(struct combiner *combiner, profile_id stack)
{
	const struct profile_stack *row = profile_stack(combiner->file.profile, stack);
	struct profile_stack copy = { combiner->runtime_stacks[row->caller],
				      row_copier_copy(combiner->copier, RECORD_LOCATIONS, row->location) };

	return profile_add_stack(combiner->combined, &copy);
}

static void copy_runtime_stacks(struct combiner *combiner)
{
	const struct profile *file = combiner->file.profile;
	profile_id *copies = combiner->runtime_stacks = g_new0(profile_id, profile_stack_end(file));

	/* A caller's id is lower than its callees'. */
	for (profile_id id = 1; id < profile_stack_end(file); id++)
		copies[id] = is_runtime_frame(file, id) ? copy_frame(combiner, id)
							: copies[profile_stack(file, id)->caller];
}

void combiner_begin(struct combiner *combiner, struct combiner_file file)
{
	bool keeps_addresses = combiner->options.keeps_addresses;

	combiner->file = file;
	combiner->copier =
		row_copier_create(file.profile, combiner->combined,
				  keeps_addresses ? LOCATIONS_SHARED : LOCATIONS_WITHOUT_ADDRESSES);
	combiner->process_keys = process_matcher_match(combiner->matcher, file.profile, file.surveyed_runs);
	combiner->thread_names = g_new0(profile_id, profile_thread_end(file.profile));
	copy_runs(combiner);
	/* Views name and match code by all that is known of it, whichever ticks pass the filters. */
	row_copier_copy_table(combiner->copier, RECORD_LIBRARIES);
	if (combiner->options.drops_callers)
		copy_runtime_stacks(combiner);
	else
		row_copier_copy_table(combiner->copier, RECORD_FUNCTIONS);
	if (keeps_addresses) {
		/* Annotation also needs the locations that are in no stack. */
		row_copier_copy_table(combiner->copier, RECORD_LOCATIONS);
		row_copier_copy_code(combiner->copier);
	}
}

profile_id combiner_stack(struct combiner *combiner, profile_id stack)
{
	return combiner->runtime_stacks && stack ? copy_frame(combiner, stack)
						 : row_copier_copy(combiner->copier, RECORD_STACKS, stack);
}

static bool is_full(const struct combiner *combiner)
{
	return combiner->is_pooling || profile_process_end(combiner->combined) > MOST_ROWS ||
	       profile_thread_end(combiner->combined) > MOST_ROWS;
}

/* Views treat the names in folded stacks differently, so those have pools of their own. */
static uint64_t pool_key(const struct combiner *combiner, const struct profile_process *process)
{
	return (uint64_t)process->name << 2 |
	       !run_has(combiner->combined, process->run, RUN_TASK_NAMES) << 1 |
	       !run_has(combiner->combined, process->run, RUN_TASKS);
}

static profile_id pool_of(struct combiner *combiner, const struct profile_process *process)
{
	struct id_entry *pool = id_map_add(combiner->pools, pool_key(combiner, process));

	/* Real serials count up from 1, so the highest numbers are free for pools. */
	if (!pool->value)
		pool->value = profile_add_process(combiner->combined,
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

static bool is_pooled(const struct combiner *combiner, const struct keyed_process *process)
{
	return *table_slot(&combiner->pooled, HASH_SHAPE, &(uint64_t){ pooled_hash(process) });
}

/* A process that renames itself has several rows, and all get the run and serial of its first one. */
static profile_id own_row(struct combiner *combiner, const struct keyed_process *process)
{
	struct id_entry *first = id_map_add(combiner->first_rows, process->key);
	struct profile_process row =
		first->value ? *profile_process(combiner->combined, first->value) : process->row;

	row.name = process->row.name;

	profile_id id = profile_add_process(combiner->combined, &row);

	if (!first->value) {
		first->value = id;
		id_map_add(combiner->rows_a_name, row.name)->value++;
	}
	return id;
}

static profile_id add_process(struct combiner *combiner, const struct keyed_process *process)
{
	if (is_pooled(combiner, process))
		return pool_of(combiner, &process->row);
	if (!combiner->options.may_pool || !is_full(combiner) ||
	    id_map_find(combiner->first_rows, process->key) ||
	    id_map_value(combiner->rows_a_name, process->row.name) < LEAST_ROWS_A_NAME)
		return own_row(combiner, process);

	profile_id pool = pool_of(combiner, &process->row);

	table_intern(&combiner->pooled, HASH_SHAPE, &(uint64_t){ pooled_hash(process) });
	profile_grow_pool(combiner->combined, pool);
	combiner->has_pooled = true;
	return pool;
}

/* Threads are pooled too, since a server may start one for each request. A main thread never is. */
static bool has_own_row(struct combiner *combiner, const struct profile_thread *thread)
{
	const struct profile_process *process = profile_process(combiner->combined, thread->process);

	if (!combiner->options.may_pool || thread->tid == process->pid)
		return true;
	if (!process->is_pool && !is_full(combiner))
		table_intern(&combiner->own_threads, THREAD_SHAPE, thread);
	return *table_slot(&combiner->own_threads, THREAD_SHAPE, thread);
}

static struct keyed_process copy_process(struct combiner *combiner, profile_id id)
{
	struct keyed_process process = { combiner->process_keys[id],
					 *profile_process(combiner->file.profile, id) };

	process.row.run = combiner_run(combiner, process.row.run);
	process.row.name = copy_string(combiner, process.row.name);

	const struct profile_run *run = profile_run(combiner->combined, process.row.run);

	/* A stored process gets its labels and unwind method from its run, so those must not differ. */
	if (combiner->options.is_lossless)
		process.key = hash_add(hash_add(hash_add(process.key, run->labels), run->unwind), run->agent);
	/* Folded stacks know a process only by its name. */
	else if (run->lacks & RUN_TASKS)
		process.key = hash_add(hash_add(hash_seed, process.row.name), run->lacks & RUN_TASK_NAMES);
	return process;
}

static profile_id copy_thread(struct combiner *combiner, struct profile_thread thread)
{
	struct keyed_process process = copy_process(combiner, thread.process);

	thread.name = copy_string(combiner, thread.name);
	thread.user = copy_string(combiner, thread.user);
	thread.cgroup = row_copier_copy(combiner->copier, RECORD_CGROUPS, thread.cgroup);
	thread.process = add_process(combiner, &process);
	if (!combiner->options.keeps_threads) {
		thread.tid = thread.name = 0;
	} else if (!has_own_row(combiner, &thread)) {
		thread.tid = 0;
		combiner->has_pooled = true;
	}
	return profile_add_thread(combiner->combined, &thread);
}

profile_id combiner_thread(struct combiner *combiner, profile_id thread)
{
	profile_id copy = row_copier_find(combiner->copier, RECORD_THREADS, thread);

	if (thread && !copy) {
		copy = copy_thread(combiner, *profile_thread(combiner->file.profile, thread));
		row_copier_pair(combiner->copier, RECORD_THREADS, thread, copy);
	}
	return copy;
}

profile_id combiner_thread_names(struct combiner *combiner, profile_id thread)
{
	if (thread && !combiner->thread_names[thread]) {
		const struct profile_thread *row = profile_thread(combiner->file.profile, thread);
		struct keyed_process process = copy_process(combiner, row->process);
		struct profile_thread names = { .process = pool_of(combiner, &process.row),
						.name = copy_string(combiner, row->name) };

		combiner->thread_names[thread] = profile_add_thread(combiner->combined, &names);
	}
	return combiner->thread_names[thread];
}

profile_id combiner_waker(struct combiner *combiner, profile_id waker)
{
	profile_id copy = row_copier_find(combiner->copier, RECORD_WAKERS, waker);

	if (waker && !copy) {
		struct profile_waker row = *profile_waker(combiner->file.profile, waker);

		row.thread = combiner->options.keeps_threads ? combiner_thread(combiner, row.thread)
							     : combiner_thread_names(combiner, row.thread);
		row.stack = combiner_stack(combiner, row.stack);
		copy = profile_add_waker(combiner->combined, &row);
		row_copier_pair(combiner->copier, RECORD_WAKERS, waker, copy);
	}
	return copy;
}

/* Every window of an agent may repeat a note. Views need it only once, so for them it loses its run. */
static void copy_note(struct combiner *combiner, struct profile_note note)
{
	if (note.process) {
		struct keyed_process process = copy_process(combiner, note.process);

		if (is_pooled(combiner, &process))
			note.process = pool_of(combiner, &process.row);
		else if (!is_full(combiner) || id_map_find(combiner->first_rows, process.key))
			note.process = own_row(combiner, &process);
		else
			return; /* The process has had no ticks, and there is no room for its row. */
	}
	note.run = combiner->options.is_lossless ? combiner_run(combiner, note.run) : 0;
	note.text = copy_string(combiner, note.text);
	note.library = row_copier_copy(combiner->copier, RECORD_LIBRARIES, note.library);
	profile_add_note(combiner->combined, &note);
}

void combiner_end(struct combiner *combiner)
{
	const struct profile *file = combiner->file.profile;

	for (profile_id id = 1; id < profile_note_end(file); id++) {
		if (combiner->file.counts[profile_note(file, id)->run])
			copy_note(combiner, *profile_note(file, id));
	}
	row_copier_destroy(combiner->copier);
	g_free(combiner->process_keys);
	g_free(combiner->thread_names);
	g_clear_pointer(&combiner->runtime_stacks, g_free);
}
