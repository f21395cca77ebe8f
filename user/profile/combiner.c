#include "profile/combiner.h"

#include "profile/id_map.h"
#include "profile/row_copier.h"

struct combiner {
	struct profile *combined;
	const struct profile *survey;
	struct combiner_options options;
	struct process_matcher *matcher;
	struct task_rows *tasks;
	struct id_map *runs; /* from the survey's ids */

	/* Of the file at hand. The arrays go by its ids, and are 0 where a row has not been copied. */
	struct combiner_file file;
	struct row_copier *copier;
	uint64_t *process_keys;
	profile_id *lines;
	profile_id *locations;
	profile_id *stacks;
	profile_id *threads;
	profile_id *thread_names;
	GArray *uncopied_frames;
};

struct combiner *combiner_create(struct profile *combined, const struct profile *survey,
				 struct combiner_options options)
{
	struct combiner *combiner = g_new0(struct combiner, 1);

	combiner->combined = combined;
	combiner->survey = survey;
	combiner->options = options;
	combiner->matcher = process_matcher_create(survey, !options.is_lossless);
	combiner->tasks = task_rows_create(combined, options.tasks);
	combiner->runs = id_map_create();
	combiner->uncopied_frames = g_array_new(FALSE, FALSE, sizeof(profile_id));
	return combiner;
}

void combiner_destroy(struct combiner *combiner)
{
	process_matcher_destroy(combiner->matcher);
	task_rows_destroy(combiner->tasks);
	id_map_destroy(combiner->runs);
	g_array_unref(combiner->uncopied_frames);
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
	if (!run)
		return 0;

	struct id_entry *entry = id_map_add(combiner->runs, combiner->file.surveyed_runs[run]);

	if (!entry->value) {
		struct profile_run row = copy_run_row(combiner->combined, combiner->survey, entry->id);

		entry->value = profile_add_run(combiner->combined, &row);
	}
	return entry->value;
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

/* What is left of a line without addresses is its chain of inlined calls. That is at most 1,024 deep. */
static profile_id copy_line(struct combiner *combiner, profile_id id)
{
	if (combiner->options.keeps_addresses)
		return row_copier_copy(combiner->copier, RECORD_LINES, id);
	if (id && !combiner->lines[id]) {
		const struct profile_line *line = profile_line(combiner->file.profile, id);
		struct profile_line row = { .caller = copy_line(combiner, line->caller) };

		row.name = copy_string(combiner, line->name);
		combiner->lines[id] = profile_add_line(combiner->combined, &row);
	}
	return combiner->lines[id];
}

static profile_id copy_location(struct combiner *combiner, profile_id id)
{
	if (id && !combiner->locations[id]) {
		struct profile_location row = *profile_location(combiner->file.profile, id);

		row.function = row_copier_copy(combiner->copier, RECORD_FUNCTIONS, row.function);
		row.line = copy_line(combiner, row.line);
		row.offset = combiner->options.keeps_addresses ? row.offset : 0;
		combiner->locations[id] = profile_add_location(combiner->combined, &row);
	}
	return combiner->locations[id];
}

/* Annotation also needs the locations that are in no stack. */
static void copy_code(struct combiner *combiner)
{
	const struct profile *file = combiner->file.profile;

	for (profile_id id = 1; id < profile_location_end(file); id++)
		copy_location(combiner, id);
	for (profile_id id = 1; id < profile_code_end(file); id++) {
		struct profile_code code = *profile_code(file, id);

		code.function = row_copier_copy(combiner->copier, RECORD_FUNCTIONS, code.function);
		profile_add_code(combiner->combined, &code);
	}
}

void combiner_begin(struct combiner *combiner, struct combiner_file file)
{
	combiner->file = file;
	combiner->copier = row_copier_create(file.profile, 0, combiner->combined, 0);
	combiner->process_keys = process_matcher_match(combiner->matcher, file.profile, file.surveyed_runs);
	combiner->lines = g_new0(profile_id, profile_line_end(file.profile));
	combiner->locations = g_new0(profile_id, profile_location_end(file.profile));
	combiner->stacks = g_new0(profile_id, profile_stack_end(file.profile));
	combiner->threads = g_new0(profile_id, profile_thread_end(file.profile));
	combiner->thread_names = g_new0(profile_id, profile_thread_end(file.profile));
	copy_runs(combiner);
	/* Views name and match code by all that is known of it, whichever ticks pass the filters. */
	for (profile_id id = 1; id < profile_library_end(file.profile); id++)
		row_copier_copy(combiner->copier, RECORD_LIBRARIES, id);
	for (profile_id id = 1; id < profile_function_end(file.profile); id++)
		row_copier_copy(combiner->copier, RECORD_FUNCTIONS, id);
	if (combiner->options.keeps_addresses)
		copy_code(combiner);
}

/* A stack may be too tall to copy by recursion. */
profile_id combiner_stack(struct combiner *combiner, profile_id stack)
{
	const struct profile *file = combiner->file.profile;
	GArray *frames = combiner->uncopied_frames;

	if (!stack || combiner->stacks[stack])
		return combiner->stacks[stack];
	g_array_set_size(frames, 0);
	for (profile_id at = stack; at && !combiner->stacks[at]; at = profile_stack(file, at)->caller)
		g_array_append_val(frames, at);
	for (unsigned int i = frames->len; i--;) {
		profile_id id = g_array_index(frames, profile_id, i);
		struct profile_stack row = { combiner->stacks[profile_stack(file, id)->caller],
					     copy_location(combiner, profile_stack(file, id)->location) };

		combiner->stacks[id] = profile_add_stack(combiner->combined, &row);
	}
	return combiner->stacks[stack];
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
	else if (run->flags & RUN_IMPORTED)
		process.key = hash_add(hash_seed, process.row.name);
	return process;
}

profile_id combiner_thread(struct combiner *combiner, profile_id thread)
{
	if (thread && !combiner->threads[thread]) {
		struct profile_thread row = *profile_thread(combiner->file.profile, thread);
		struct keyed_process process = copy_process(combiner, row.process);

		row.name = copy_string(combiner, row.name);
		row.cgroup = row_copier_copy(combiner->copier, RECORD_CGROUPS, row.cgroup);
		combiner->threads[thread] = task_rows_add_thread(combiner->tasks, &process, row);
	}
	return combiner->threads[thread];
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
	g_free(combiner->lines);
	g_free(combiner->locations);
	g_free(combiner->stacks);
	g_free(combiner->threads);
	g_free(combiner->thread_names);
}
