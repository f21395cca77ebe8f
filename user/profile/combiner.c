#include "profile/combiner.h"

#include "base/hash.h"
#include "profile/row_copier.h"

struct combiner {
	struct profile *combined;
	struct combiner_options options;
	struct process_matcher *matcher;
	struct task_rows *tasks;
	struct row_copier *runs; /* from the survey */

	/* Of the file at hand. The arrays are indexed by its ids. */
	struct combiner_file file;
	struct row_copier *copier;
	uint64_t *process_keys;
	profile_id *thread_names; /* 0 until combiner_thread_names() has been asked */
};

struct combiner *combiner_create(struct profile *combined, const struct profile *survey,
				 struct combiner_options options)
{
	struct combiner *combiner = g_new0(struct combiner, 1);

	combiner->combined = combined;
	combiner->options = options;
	combiner->matcher = process_matcher_create(survey, !options.is_lossless);
	combiner->tasks = task_rows_create(combined, options.tasks);
	combiner->runs = row_copier_create(survey, combined, LOCATIONS_SHARED);
	return combiner;
}

void combiner_destroy(struct combiner *combiner)
{
	process_matcher_destroy(combiner->matcher);
	task_rows_destroy(combiner->tasks);
	row_copier_destroy(combiner->runs);
	g_free(combiner);
}

bool combiner_needs_order(const struct combiner *combiner)
{
	return process_matcher_needs_order(combiner->matcher);
}

struct task_rows *combiner_tasks(struct combiner *combiner)
{
	return combiner->tasks;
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
		if (combiner->file.counts[profile_event(file, id)->run])
			combiner_event(combiner, id);
	}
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
	row_copier_copy_table(combiner->copier, RECORD_FUNCTIONS);
	if (keeps_addresses) {
		/* Annotation also needs the locations that are in no stack. */
		row_copier_copy_table(combiner->copier, RECORD_LOCATIONS);
		row_copier_copy_code(combiner->copier);
	}
}

profile_id combiner_stack(struct combiner *combiner, profile_id stack)
{
	return row_copier_copy(combiner->copier, RECORD_STACKS, stack);
}

static struct keyed_process copy_process(struct combiner *combiner, profile_id id)
{
	struct keyed_process process = { combiner->process_keys[id],
					 *profile_process(combiner->file.profile, id) };

	process.row.run = combiner_run(combiner, process.row.run);
	process.row.name = copy_string(combiner, process.row.name);

	const struct profile_run *run = profile_run(combiner->combined, process.row.run);

	/* In a file, readers take a process's labels and unwind method from the run in its row. */
	if (combiner->options.is_lossless)
		process.key = hash_add(hash_add(hash_add(process.key, run->labels), run->unwind), run->agent);
	/* Folded stacks know a process only by its name. */
	else if (run->lacks & RUN_TASKS)
		process.key = hash_add(hash_seed, process.row.name);
	return process;
}

profile_id combiner_thread(struct combiner *combiner, profile_id thread)
{
	profile_id copy = row_copier_find(combiner->copier, RECORD_THREADS, thread);

	if (thread && !copy) {
		struct profile_thread row = *profile_thread(combiner->file.profile, thread);
		struct keyed_process process = copy_process(combiner, row.process);

		row.name = copy_string(combiner, row.name);
		row.cgroup = row_copier_copy(combiner->copier, RECORD_CGROUPS, row.cgroup);
		copy = task_rows_add_thread(combiner->tasks, &process, row);
		row_copier_pair(combiner->copier, RECORD_THREADS, thread, copy);
	}
	return copy;
}

profile_id combiner_thread_names(struct combiner *combiner, profile_id thread)
{
	if (thread && !combiner->thread_names[thread]) {
		const struct profile_thread *row = profile_thread(combiner->file.profile, thread);
		struct keyed_process process = copy_process(combiner, row->process);

		combiner->thread_names[thread] =
			task_rows_by_names(combiner->tasks, &process.row, copy_string(combiner, row->name));
	}
	return combiner->thread_names[thread];
}

/* Every window of an agent may repeat a note, and views need it only once. */
static void copy_note(struct combiner *combiner, struct profile_note note)
{
	if (note.process) {
		struct keyed_process process = copy_process(combiner, note.process);

		note.process = task_rows_for_note(combiner->tasks, &process);
		if (!note.process)
			return;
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
}
