#include "collect/runtime/python/threads.h"

#include "base/clock.h"
#include "collect/runtime/python/heap.h"

/* A name is read again for a sample that is this much later than the last reading. */
#define FRESH_NS (100 * NS_PER_MS)
/* Past this many, all threads are forgotten. Most have ended by then. */
#define MAX_THREADS 4096
#define MAX_INTERPRETERS 64
#define MAX_NAME_BYTES 128
/* What threading calls a thread that it did not start. */
#define FOREIGN_PREFIX "Dummy-"

struct thread {
	uint64_t pointer;
	/* A GRefString or NULL, and when it was read. */
	char *name;
	uint64_t read_at;
	/* The reading before had another name, so it is not known which one earlier samples had. */
	bool was_renamed;
};

struct python_threads {
	/* By thread id. */
	GHashTable *known;
	/* threading._active, or 0; and how many modules there were when it was last found to be missing. */
	uint64_t active, module_count;
};

static void destroy_thread(void *data)
{
	struct thread *thread = data;

	g_clear_pointer(&thread->name, g_ref_string_release);
	g_free(thread);
}

void python_threads_destroy(struct python_threads *threads)
{
	g_hash_table_unref(threads->known);
	g_free(threads);
}

/* sys.modules of the main interpreter, which is the oldest. */
static uint64_t find_modules(struct python_process *process)
{
	const struct python_build *build = python_build_of(&process->walked);
	uint64_t oldest = 0,
		 next = python_fetch_word(process, build->layout.interpreters + process->walked.bias);

	for (int i = 0; next && i < MAX_INTERPRETERS; i++) {
		oldest = next;
		next = python_fetch_word(process, oldest + build->layout.interpreter_next);
	}
	return python_fetch_word(process, oldest + build->heap.interpreter_modules);
}

static uint64_t item_named(struct python_process *process, uint64_t dict, const char *name)
{
	g_autoptr(GArray) entries = python_dict_entries(process, dict);

	return python_entry_named(process, entries, name);
}

static uint64_t find_active(struct python_process *process)
{
	struct python_threads *threads = process->threads;

	if (python_kind_of(process, threads->active) == KIND_DICT)
		return threads->active;

	uint64_t modules = find_modules(process), count = python_fetch_word(process, modules + DICT_USED);

	if (!count || count == threads->module_count)
		return 0;

	uint64_t module = item_named(process, modules, "threading");

	threads->active =
		module ? item_named(process, python_fetch_word(process, module + OBJECT_FIRST_FIELD),
				    "_active")
		       : 0;
	/* A search also fails because the thread ends, or because the module is still being imported. */
	if (!module && python_fetch_word(process, modules + DICT_USED))
		threads->module_count = count;
	return threads->active;
}

/* To be freed; or NULL. */
static char *read_name(struct python_process *process, uint64_t thread_pointer)
{
	g_autoptr(GArray) active = python_dict_entries(process, find_active(process));

	for (size_t i = 0; i < active->len; i++) {
		const struct python_entry *entry = &g_array_index(active, struct python_entry, i);

		if (!python_is_pthread_of(entry->hash, thread_pointer))
			continue;

		g_autoptr(GArray) attributes = python_attributes(process, entry->value);

		return python_string(process, python_entry_named(process, attributes, "_name"), PYTHON_NAME);
	}
	return NULL;
}

/* A thread that is ending has left threading._active, and keeps the name that it had. */
static void refresh(struct python_process *process, struct thread *thread)
{
	g_autofree char *name = read_name(process, thread->pointer);

	thread->read_at = monotonic_ns();
	thread->was_renamed = false;
	if (!name || !*name || g_str_has_prefix(name, FOREIGN_PREFIX))
		return;
	if (strlen(name) > MAX_NAME_BYTES)
		*g_utf8_find_prev_char(name, name + MAX_NAME_BYTES + 1) = 0;
	thread->was_renamed = thread->name && !g_str_equal(thread->name, name);
	g_clear_pointer(&thread->name, g_ref_string_release);
	thread->name = g_ref_string_new(name);
}

/*
 * The main thread goes by its process's name. A thread that has been given a name in the kernel keeps that,
 * since it is the one that other tools show and that a recording's targets are chosen by.
 */
static bool wants_name(const struct sampled_task *task)
{
	return task->tid != task->pid && !strncmp(task->thread_name, task->process_name, TASK_NAME_BYTES);
}

/* Only a sample that the walker has read says what its thread's pointer is. */
static struct thread *find_thread(struct python_process *process, const struct sample *record)
{
	void *key = GUINT_TO_POINTER(process->walked.code->tid);

	if (!process->threads) {
		process->threads = g_new0(struct python_threads, 1);
		process->threads->known = g_hash_table_new_full(NULL, NULL, NULL, destroy_thread);
	}

	GHashTable *known = process->threads->known;
	struct thread *thread = g_hash_table_lookup(known, key);

	if (!record)
		return thread;

	const struct walker_stack *stack = sample_tail(record);

	if (!wants_name(&record->task)) {
		g_hash_table_remove(known, key);
		return NULL;
	}
	if (thread && thread->pointer == stack->thread_pointer)
		return thread;
	if (g_hash_table_size(known) == MAX_THREADS)
		g_hash_table_remove_all(known);
	thread = g_new0(struct thread, 1);
	thread->pointer = stack->thread_pointer;
	g_hash_table_insert(known, key, thread);
	return thread;
}

char *python_thread_name(struct python_process *process)
{
	const struct process_code *code = process->walked.code;

	if (!python_build_of(&process->walked)->heap.interpreter_modules || code->tid == code->process->pid)
		return NULL;

	struct thread *thread = find_thread(process, walked_record(&process->walked));

	if (!thread)
		return NULL;
	if (code->time > thread->read_at + (thread->name && !thread->was_renamed ? FRESH_NS : 0) &&
	    !process_code_is_overdrawn(code))
		refresh(process, thread);
	if (!thread->name || (thread->was_renamed && code->time < thread->read_at))
		return NULL;
	return thread->name;
}
