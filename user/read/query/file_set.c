#include "read/query/file_set.h"

#include "base/error.h"
#include "base/text.h"
#include "profile/row_copier.h"
#include "read/import/importer.h"
#include "read/query/read_ahead.h"

#define SAMPLES_BETWEEN_PROGRESS 65536
/* A warning names so many files, and counts the rest. */
#define MOST_NAMED 10
#define INCOMPLETE "%s is incomplete: it was cut off, or is still being written. "

/*
 * Two files hold the same run if all that was fixed at its start is equal. That includes the host, the agent,
 * and the time to the nanosecond. The copy that counts is the longest, then a complete one, then the first.
 */
struct known_run {
	struct profile_run row;
	profile_id id;             /* in the survey */
	struct input_file *holder; /* of the copy that counts */
	bool is_complete;          /* that file is */
	bool is_omitted;
};

#define KNOWN_SHAPE                                                                                          \
	((struct table_shape){ sizeof(struct known_run), offsetof(struct profile_run, duration_ns) })

static struct input_file *file_at(const struct file_set *set, unsigned int index)
{
	return set->files->pdata[index];
}

/* Takes ownership of @failure. Returns whether the other files can still be read. */
static bool leave_out(struct input_file *file, GError *failure, GError **error)
{
	input_file_close(file);
	file->is_surveyed = false;
	if (file->is_named) {
		g_propagate_error(error, failure);
		return false;
	}
	if (!input_file_is_gone(file))
		file->failure = g_strdup(failure->message);
	g_error_free(failure);
	return true;
}

static bool load_tables(struct input_file *file, bool runs_only, GError **error)
{
	file->profile = profile_create();
	file->recording = recording_open_file(file->path, file->profile, runs_only, error);
	if (file->recording && file->is_window && !file->is_named && !recording_facts(file->recording)->major)
		return fail(error, "%s has a window's name, but holds text. Copy it again", file->path);
	return file->recording;
}

static void tell_progress(struct file_set *set, const struct file_progress *progress)
{
	if (set->inputs.on_progress)
		set->inputs.on_progress(set->inputs.context, progress);
}

static void start_file(struct file_set *set, bool is_survey, unsigned int index, unsigned int files)
{
	set->progress = (struct file_progress){ is_survey, index, files, 0 };
	tell_progress(set, &set->progress);
}

/* The survey */

/* Adds the run to the survey if it is new. The result lasts until the next call. */
static struct known_run *find_run(struct file_set *set, const struct input_file *file, profile_id own_id)
{
	struct known_run key = { .row = copy_run_row(set->survey, file->profile, own_id) };
	struct known_run *known = table_intern_row(&set->runs, KNOWN_SHAPE, &key);

	known->id = known->id ?: profile_add_run(set->survey, &key.row);
	return known;
}

/* Returns the survey's id of the run. */
static profile_id survey_run(struct file_set *set, struct input_file *file, profile_id own_id)
{
	const struct profile_run *run = profile_run(file->profile, own_id);
	struct known_run *known = find_run(set, file, own_id);
	uint64_t longest_ns = profile_run(set->survey, known->id)->duration_ns;
	bool is_complete = recording_facts(file->recording)->complete;

	if (known->holder && !set->repeated_runs++)
		set->first_repeater = file->path;
	if (!known->holder || run->duration_ns > longest_ns ||
	    (run->duration_ns == longest_ns && is_complete && !known->is_complete)) {
		known->holder = file;
		known->is_complete = is_complete;
		profile_update_run(set->survey, known->id, run->duration_ns, run->counters);
	}
	file->span.since = own_id == 1 ? run->start_ns : MIN(file->span.since, run->start_ns);
	return known->id;
}

static bool load_for_survey(struct input_file *file, GError **error)
{
	return load_tables(file, !file->stays_open, error);
}

static void prepare_survey(struct file_set *set, struct input_file *file)
{
	/* A pipe cannot be read twice, and a file that is alone need not be. */
	file->stays_open = set->files->len == 1 || !g_file_test(file->path, G_FILE_TEST_IS_REGULAR);
	if (set->inputs.on_file)
		set->inputs.on_file(file->path);
}

/* Takes ownership of @failure, which is NULL if @file was loaded. */
static bool survey_file(struct file_set *set, struct input_file *file, GError *failure, GError **error)
{
	struct recording_facts *all = &set->result->input.files;

	if (failure)
		return leave_out(file, failure, error);

	struct row_copier *copier = row_copier_create(file->profile, set->survey, LOCATIONS_SHARED);

	for (profile_id run = 1; run < profile_run_end(file->profile); run++)
		row_copier_pair(copier, RECORD_RUNS, run, survey_run(set, file, run));
	for (profile_id event = 1; event < profile_event_end(file->profile); event++) {
		profile_id copy = row_copier_copy(copier, RECORD_EVENTS, event);

		file->first_event = file->first_event ?: profile_event(set->survey, copy)->name;
	}
	row_copier_destroy(copier);
	file->is_surveyed = true;
	if (set->inputs.audience)
		audience_add_input(set->inputs.audience, file->path);
	all->minor = MAX(all->minor, recording_facts(file->recording)->minor);
	if (!file->stays_open)
		input_file_close(file);
	return true;
}

static bool is_in_range(const struct file_set *set, const struct input_file *window)
{
	struct span range = set->filters.span;

	return !set->filters.has_span ||
	       (window->span.since < range.until && range.since < window->span.until);
}

/* Windows' names give their times, so those outside the range are never opened. */
static bool survey_some(struct file_set *set, bool windows, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new();

	for (unsigned int i = 0; i < set->files->len; i++) {
		struct input_file *file = file_at(set, i);

		if (file->is_window != windows || (windows && !is_in_range(set, file)))
			continue;
		prepare_survey(set, file);
		g_ptr_array_add(files, file);
	}

	g_autoptr(ReadAhead) ahead = read_ahead_create(files, load_for_survey);

	for (unsigned int i = 0; i < files->len; i++) {
		GError *failure = NULL;

		start_file(set, true, i, files->len);
		read_ahead_take(ahead, &failure);
		if (!survey_file(set, files->pdata[i], failure, error))
			return false;
	}
	return true;
}

/* By now the survey has the runs of all the files other than windows. */
static struct time_context find_time_context(const struct file_set *set)
{
	struct time_context context = { .source = TIMES_OF_RECORDINGS, .now = set->query->now };
	unsigned int windows = 0;

	for (profile_id id = 1; id < profile_run_end(set->survey); id++) {
		const struct profile_run *run = profile_run(set->survey, id);

		context.lacks_dates |= run_has(set->survey, id, RUN_TIMES) && run->lacks & RUN_DATE;
		if (run_has(set->survey, id, RUN_TIMES))
			time_context_add(&context,
					 (struct span){ run->start_ns, run->start_ns + run->duration_ns });
	}
	for (unsigned int i = 0; i < set->files->len; i++) {
		const struct input_file *file = file_at(set, i);

		if (!file->is_window)
			continue;
		time_context_add(&context, file->span);
		windows++;
		if (!file->is_named)
			context.source = TIMES_OF_AGENT;
	}
	if (windows > 1 && context.source != TIMES_OF_AGENT)
		context.source = TIMES_OF_WINDOWS;
	return context;
}

static bool choose_range(struct file_set *set, GError **error)
{
	set->times = find_time_context(set);
	set->result->input.lacks_dates = set->times.lacks_dates;
	/* With no times to count from, the range is refused later, once the events are known. */
	if (!set->times.recorded.until && !set->times.future_runs)
		return true;
	if (!query_resolve_range(set->query, &set->times, &set->range, set->result, error))
		return false;
	set->filters.span = set->range.span;
	set->filters.has_span = set->result->input.has_range;
	return true;
}

static const struct input_file *first_failure(const struct file_set *set)
{
	for (unsigned int i = 0; i < set->files->len; i++) {
		if (file_at(set, i)->failure)
			return file_at(set, i);
	}
	return NULL;
}

static bool has_any_file(const struct file_set *set)
{
	for (unsigned int i = 0; i < set->files->len; i++) {
		if (file_at(set, i)->is_surveyed)
			return true;
	}
	return false;
}

/* A report on an empty range still names the event and its rate, and takes them from any window. */
static bool survey_any_window(struct file_set *set, GError **error)
{
	for (unsigned int i = set->files->len; i--;) {
		struct input_file *file = file_at(set, i);
		GError *failure = NULL;

		prepare_survey(set, file);
		load_for_survey(file, &failure);
		if (!survey_file(set, file, failure, error))
			return false;
		g_clear_pointer(&file->failure, g_free);
		if (file->is_surveyed)
			break;
	}
	return true;
}

static bool check_failures(const struct file_set *set, GError **error)
{
	const struct input_file *failed = first_failure(set);

	if (failed && set->query->strict)
		return fail(error, "%s", failed->failure);
	return has_any_file(set) || fail(error, "none of the files can be read. %s",
					 failed ? failed->failure : "They are damaged or gone");
}

static bool spares_input(const struct file_set *set, GError **error)
{
	const char *output = set->inputs.output;

	for (unsigned int i = 0; output && g_file_test(output, G_FILE_TEST_IS_REGULAR) && i < set->files->len;
	     i++) {
		if (is_same_path_target(output, file_at(set, i)->path))
			return fail(error, "cannot write %s: it is %s. Choose another place with -o", output,
				    is_recording(output) ? "a recording" : "one of the inputs");
	}
	return true;
}

static bool omit_other_runs(struct file_set *set, GError **error)
{
	g_autoptr(Filter) filter = filter_create(set->survey, &set->filters, set->query->naming);
	bool has_any = false;

	for (unsigned int i = 0; i < set->files->len; i++)
		file_at(set, i)->is_omitted = true;
	for (uint32_t number = 1; number < set->runs.end; number++) {
		struct known_run *known = table_row(&set->runs, KNOWN_SHAPE, number);

		known->is_omitted = !filter_cover(filter, known->id).chosen;
		known->holder->is_omitted &= known->is_omitted;
		has_any |= !known->is_omitted;
	}
	if (has_any)
		return true;
	if (set->filters.labels || set->filters.hosts)
		return fail(error, "no run%s has those labels and hosts. `sysprof info` lists the runs",
			    set->filters.has_span ? " in that time" : "");

	const struct input_facts *input = &set->result->input;

	return fail(error, "nothing was recorded from %s to %s. The recordings are from %s to %s",
		    input_time_text(input, set->range.shown.since).text,
		    input_time_text(input, set->range.shown.until).text,
		    input_time_text(input, set->times.recorded.since).text,
		    input_time_text(input, set->times.recorded.until).text);
}

static bool survey(struct file_set *set, GError **error)
{
	if (!survey_some(set, false, error) || !choose_range(set, error) || !survey_some(set, true, error))
		return false;
	if (!has_any_file(set) && !first_failure(set) && !survey_any_window(set, error))
		return false;
	if (!check_failures(set, error) || !spares_input(set, error))
		return false;
	return !set->query->omits_other_runs ||
	       !(set->filters.has_span || set->filters.labels || set->filters.hosts) ||
	       omit_other_runs(set, error);
}

struct file_set *file_set_survey(struct file_inputs inputs, const struct query *query,
				 struct query_result *result, GError **error)
{
	GPtrArray *files = input_files_list(inputs.paths, error);

	if (!files)
		return NULL;

	g_autoptr(FileSet) set = g_new(struct file_set, 1);

	*set = (struct file_set){
		files,          profile_create(), .filters = query->filters, .inputs = inputs,
		.query = query, .result = result
	};
	table_init(&set->runs, KNOWN_SHAPE);
	result->profile = profile_create();
	result->input.files.complete = true;

	bool surveyed = survey(set, error);

	tell_progress(set, NULL);
	return surveyed ? g_steal_pointer(&set) : NULL;
}

void file_set_destroy(struct file_set *set)
{
	g_ptr_array_unref(set->files);
	profile_destroy(set->survey);
	table_deinit(&set->runs);
	g_free(set);
}

bool file_set_adopt_lone_run(struct file_set *set)
{
	struct input_file *file = file_at(set, 0);

	if (set->files->len > 1 || profile_run_end(file->profile) > 2)
		return false;
	profile_destroy(set->result->profile);
	set->result->profile = g_steal_pointer(&file->profile);
	return true;
}

/* The second pass */

static int compare_starts(const void *left, const void *right)
{
	uint64_t a = (*(struct input_file *const *)left)->span.since;
	uint64_t b = (*(struct input_file *const *)right)->span.since;

	return (a > b) - (a < b);
}

/* The first event that is read orders the tables, so files whose first events differ are not sorted. */
static void sort_by_time(struct file_set *set)
{
	profile_id event = 0;

	for (unsigned int i = 0; i < set->files->len; i++) {
		profile_id own = file_at(set, i)->first_event;

		if (event && own && own != event)
			return;
		event = event ?: own;
	}
	g_ptr_array_sort(set->files, compare_starts);
}

static bool accept_sample(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const struct profile_sample *sample,
			  G_GNUC_UNUSED GError **error)
{
	return true;
}

/* A file that may be left out must show all its faults before any of it is counted. */
static bool load_whole(struct input_file *file, GError **error)
{
	return (file->recording || load_tables(file, false, error)) &&
	       (file->is_named || recording_read_samples(file->recording, accept_sample, NULL, error));
}

static bool visit_combined(struct file_set *set, struct input_file *file, struct combiner *combiner,
			   file_visitor *visit, void *context, GError **error)
{
	profile_id end = profile_run_end(file->profile);
	g_autofree profile_id *surveyed = g_new0(profile_id, end);
	g_autofree bool *counts = g_new(bool, end);
	struct loaded_file open = { set, file, { file->profile, surveyed, counts } };

	counts[0] = true;
	for (profile_id run = 1; run < end; run++) {
		struct known_run *known = find_run(set, file, run);

		/* A run has no holder if its file was replaced after the survey. */
		known->holder = known->holder ?: file;
		surveyed[run] = known->id;
		counts[run] = known->holder == file && !known->is_omitted;
	}
	combiner_begin(combiner, open.tables);

	bool visited = visit(context, &open, error);

	combiner_end(combiner);
	return visited;
}

static bool visit_file(struct file_set *set, struct input_file *file, struct combiner *combiner,
		       file_visitor *visit, void *context, GError **error)
{
	struct loaded_file adopted = {
		set, file, { .profile = set->result->profile, .counts = (bool[]){ true, true } }
	};

	recording_facts_add(&set->result->input.files, recording_facts(file->recording));
	file->is_cut_off = !recording_facts(file->recording)->complete;

	bool visited = combiner ? visit_combined(set, file, combiner, visit, context, error)
				: visit(context, &adopted, error);

	input_file_close(file);
	return visited;
}

/* These warnings say that the input is damaged, so a quiet query gets them too. */
static void report_failures(const struct file_set *set)
{
	GArray *skipped = set->result->input.skipped;

	for (unsigned int i = 0; i < set->files->len; i++) {
		const struct input_file *file = file_at(set, i);

		if (!file->failure)
			continue;

		struct skipped_file row = { g_strdup(file->path), g_strdup(file->failure) };

		g_array_append_val(skipped, row);
		if (skipped->len <= MOST_NAMED)
			query_note(set->result, NOTE_WARNING, "left out a file: %s", file->failure);
	}
	if (skipped->len > MOST_NAMED)
		query_note(set->result, NOTE_WARNING, "left out %u more. `sysprof info` lists them all",
			   skipped->len - MOST_NAMED);
}

/* An agent names a window only when it is whole. So a cut window in its folder is damaged, and a quiet query
 * is warned too. */
static bool report_cut_files(const struct file_set *set, GError **error)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < set->files->len; i++) {
		const struct input_file *file = file_at(set, i);

		if (!file->is_cut_off)
			continue;
		if (set->query->strict)
			return fail(error,
				    INCOMPLETE "Without --strict it is read up to its last whole chunk",
				    file->path);
		g_ptr_array_add(set->result->input.cut_off, g_strdup(file->path));
		if ((!set->query->quiet || (file->is_window && !file->is_named)) && ++count <= MOST_NAMED)
			query_note(set->result, NOTE_WARNING, INCOMPLETE "Reading up to its last whole chunk",
				   file->path);
	}
	if (count > MOST_NAMED)
		query_note(set->result, NOTE_WARNING, "so %s %u more", count - MOST_NAMED == 1 ? "is" : "are",
			   count - MOST_NAMED);
	return true;
}

static bool visit_files(struct file_set *set, struct combiner *combiner, file_visitor *visit, void *context,
			GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new();
	bool visited = true;

	for (unsigned int i = 0; i < set->files->len; i++) {
		if (file_at(set, i)->is_surveyed && !file_at(set, i)->is_omitted)
			g_ptr_array_add(files, file_at(set, i));
	}

	g_autoptr(ReadAhead) ahead = read_ahead_create(files, load_whole);

	for (unsigned int i = 0; visited && i < files->len; i++) {
		GError *failure = NULL;

		start_file(set, false, i, files->len);
		visited = read_ahead_take(ahead, &failure)
				  ? visit_file(set, files->pdata[i], combiner, visit, context, error)
				  : leave_out(files->pdata[i], failure, error);
	}
	return visited;
}

bool file_set_visit(struct file_set *set, struct combiner *combiner, file_visitor *visit, void *context,
		    GError **error)
{
	if (combiner && (combiner_needs_order(combiner) || set->query->wants_timeline))
		sort_by_time(set);

	bool visited = visit_files(set, combiner, visit, context, error);

	tell_progress(set, NULL);
	if (!visited || !check_failures(set, error) || !report_cut_files(set, error))
		return false;
	report_failures(set);
	if (set->first_repeater && !set->query->quiet)
		query_note(set->result, NOTE_WARNING,
			   "the files repeat %u run%s, first in %s. Each is counted once", set->repeated_runs,
			   plural(set->repeated_runs), set->first_repeater);
	return true;
}

struct visiting {
	const struct loaded_file *file;
	sample_visitor *visit;
	void *context;
	uint64_t samples;
};

static bool visit_if_it_counts(void *context, const struct profile_sample *sample, GError **error)
{
	struct visiting *visiting = context;
	const struct loaded_file *file = visiting->file;
	struct file_set *set = file->set;

	if (++visiting->samples % SAMPLES_BETWEEN_PROGRESS == 0) {
		uint64_t all = recording_facts(file->input->recording)->encoding.kinds[RECORD_SAMPLES].rows;

		set->progress.fraction = (double)visiting->samples / (double)MAX(all, 1);
		tell_progress(set, &set->progress);
	}
	if (!file->tables.counts[profile_event(file->tables.profile, sample->event)->run])
		return true;
	set->result->input.ticks += sample->ticks;
	if (set->result->input.ticks > MAX_TICKS)
		return fail(error,
			    "the files' ticks add up to more than the limit of 2^48. Read fewer at once");
	return visiting->visit(visiting->context, sample, error);
}

bool loaded_file_visit_samples(const struct loaded_file *file, sample_visitor *visit, void *context,
			       GError **error)
{
	struct visiting visiting = { file, visit, context, 0 };

	return recording_read_samples(file->input->recording, visit_if_it_counts, &visiting, error);
}
