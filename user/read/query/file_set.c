#include "read/query/file_set.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/memory_guard.h"
#include "profile/format/format.h"
#include "profile/input_facts.h"
#include "profile/row_copier.h"

#define SAMPLES_BETWEEN_PROGRESS 65536
/* A warning names so many files, and counts the rest. */
#define MOST_NAMED 10

static struct input_file *file_at(const struct reading *reading, unsigned int index)
{
	return reading->files->pdata[index];
}

/* An agent deletes its oldest windows while others read. */
static bool has_left_its_folder(const struct input_file *file)
{
	struct stat status;

	return lstat(file->path, &status) && errno == ENOENT;
}

/* Takes @failure. Returns whether the other files can still be read. */
static bool leave_out(struct input_file *file, GError *failure, GError **error)
{
	input_file_close(file);
	file->is_surveyed = false;
	if (file->is_named) {
		g_propagate_error(error, failure);
		return false;
	}
	if (!has_left_its_folder(file))
		file->failure = g_strdup(failure->message);
	g_error_free(failure);
	return true;
}

static bool load_tables(struct input_file *file, bool runs_only, GError **error)
{
	file->profile = profile_create();
	file->recording =
		(runs_only ? recording_open_runs : recording_open)(file->path, file->profile, error);
	if (file->recording && file->is_window && !file->is_named && !recording_facts(file->recording)->major)
		return fail(error, "%s has a window's name, but holds text. Copy it again", file->path);
	return file->recording;
}

/* The survey */

static profile_id register_run(struct reading *reading, const struct input_file *file, profile_id run)
{
	struct profile_run row = copy_run_row(reading->survey, file->profile, run);

	return run_register_add(reading->runs, reading->survey, &row);
}

static void survey_run(struct reading *reading, struct input_file *file, struct row_copier *copier,
		       profile_id own_id)
{
	const struct profile_run *run = profile_run(file->profile, own_id);
	profile_id id = register_run(reading, file, own_id);
	struct run_copy copy = { file, run->duration_ns, recording_facts(file->recording)->complete };

	if (run_register_holder(reading->runs, id) && !reading->facts.repeated_runs++)
		reading->first_repeater = file->path;
	if (run_register_offer(reading->runs, id, copy))
		profile_update_run(reading->survey, id, run->duration_ns, run->counters);
	row_copier_pair(copier, RECORD_RUNS, own_id, id);
	file->span.since = own_id == 1 ? run->start_ns : MIN(file->span.since, run->start_ns);
}

static bool survey_file(struct reading *reading, struct input_file *file, GError **error)
{
	/* A pipe cannot be read twice, and a file that is alone need not be. */
	bool stays_open = reading->files->len == 1 || !g_file_test(file->path, G_FILE_TEST_IS_REGULAR);
	GError *failure = NULL;

	if (!reading->unlimited)
		memory_guard_admit(file->path);
	if (!load_tables(file, !stays_open, &failure))
		return leave_out(file, failure, error);

	struct row_copier *copier = row_copier_create(file->profile, reading->survey, LOCATIONS_SHARED);

	for (profile_id run = 1; run < profile_run_end(file->profile); run++)
		survey_run(reading, file, copier, run);
	for (profile_id event = 1; event < profile_event_end(file->profile); event++) {
		profile_id copy = row_copier_copy(copier, RECORD_EVENTS, event);

		file->first_event = file->first_event ?: profile_event(reading->survey, copy)->name;
	}
	row_copier_destroy(copier);
	file->is_surveyed = true;
	audience_add_input(&reading->audience, file->path);
	reading->facts.minor = MAX(reading->facts.minor, recording_facts(file->recording)->minor);
	if (!stays_open)
		input_file_close(file);
	return true;
}

static bool is_in_range(const struct reading *reading, const struct input_file *window)
{
	struct span range = reading->filters.span;

	return !reading->filters.has_span ||
	       (window->span.since < range.until && range.since < window->span.until);
}

/* Windows' names give their times, so those outside the range are never opened. */
static bool survey_some(struct reading *reading, bool windows, GError **error)
{
	for (unsigned int i = 0; i < reading->files->len; i++) {
		struct input_file *file = file_at(reading, i);

		if (file->is_window != windows || (windows && !is_in_range(reading, file)))
			continue;
		reading_progress_at_file(reading->progress, "Finding the runs in", i);
		if (!survey_file(reading, file, error))
			return false;
	}
	return true;
}

/* By now the survey has the runs of all the files that are no windows. */
static struct time_context find_time_context(const struct reading *reading)
{
	struct time_context context = { .source = TIMES_OF_RECORDINGS, .now = reading->now };
	unsigned int windows = 0;

	for (profile_id id = 1; id < profile_run_end(reading->survey); id++) {
		const struct profile_run *run = profile_run(reading->survey, id);

		if (run_has(reading->survey, id, RUN_TIMES))
			time_context_add(&context,
					 (struct span){ run->start_ns, run->start_ns + run->duration_ns });
	}
	for (unsigned int i = 0; i < reading->files->len; i++) {
		const struct input_file *file = file_at(reading, i);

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

static void choose_range(struct reading *reading)
{
	reading->times = find_time_context(reading);
	/* Folded stacks have no times to count from, which is said once their events are known. */
	if (reading->times.recorded.until || reading->times.future_runs)
		reading_resolve_times(reading);
}

static const struct input_file *first_failure(const struct reading *reading)
{
	for (unsigned int i = 0; i < reading->files->len; i++) {
		if (file_at(reading, i)->failure)
			return file_at(reading, i);
	}
	return NULL;
}

static bool has_any_file(const struct reading *reading)
{
	for (unsigned int i = 0; i < reading->files->len; i++) {
		if (file_at(reading, i)->is_surveyed)
			return true;
	}
	return false;
}

/* A report on an empty range still names the event and its rate, and takes them from any window. */
static bool survey_any_window(struct reading *reading, GError **error)
{
	for (unsigned int i = reading->files->len; i--;) {
		struct input_file *file = file_at(reading, i);

		if (!survey_file(reading, file, error))
			return false;
		g_clear_pointer(&file->failure, g_free);
		if (file->is_surveyed)
			break;
	}
	return true;
}

static bool check_failures(const struct reading *reading, GError **error)
{
	const struct input_file *failed = first_failure(reading);

	if (failed && reading->strict)
		return fail(error, "%s", failed->failure);
	return has_any_file(reading) || fail(error, "none of the files can be read. %s",
					     failed ? failed->failure : "They are damaged or gone");
}

static bool spares_input(const struct reading *reading, GError **error)
{
	const char *output = reading->output;

	for (unsigned int i = 0;
	     output && g_file_test(output, G_FILE_TEST_IS_REGULAR) && i < reading->files->len; i++) {
		if (is_same_path_target(output, file_at(reading, i)->path))
			return fail(error, "cannot write %s: it is %s. Choose another place with -o", output,
				    is_recording(output) ? "a recording" : "one of the inputs");
	}
	return true;
}

static bool survey(struct reading *reading, GError **error)
{
	if (!survey_some(reading, false, error))
		return false;
	choose_range(reading);
	if (!survey_some(reading, true, error))
		return false;
	if (!has_any_file(reading) && !first_failure(reading) && !survey_any_window(reading, error))
		return false;
	return check_failures(reading, error) && spares_input(reading, error);
}

bool reading_survey(struct reading *reading, GError **error)
{
	reading->files = input_files_list(reading->paths, error);
	if (!reading->files)
		return false;
	reading->survey = profile_create();
	reading->runs = run_register_create();
	reading->profile = profile_create();
	reading->facts.complete = true;
	reading->progress = reading_progress_create(!reading->quiet, reading->files->len);

	bool surveyed = survey(reading, error);

	reading_progress_clear(reading->progress);
	return surveyed;
}

bool reading_adopt_lone_run(struct reading *reading)
{
	struct input_file *file = file_at(reading, 0);

	if (reading->files->len > 1 || profile_run_end(file->profile) > 2)
		return false;
	profile_destroy(reading->profile);
	reading->profile = g_steal_pointer(&file->profile);
	return true;
}

/* The second pass */

static int compare_starts(const void *left, const void *right)
{
	uint64_t a = (*(struct input_file *const *)left)->span.since;
	uint64_t b = (*(struct input_file *const *)right)->span.since;

	return (a > b) - (a < b);
}

/* The first event that is read orders the tables, so the files keep their order if it would change that. */
static void sort_by_time(struct reading *reading)
{
	profile_id event = 0;

	for (unsigned int i = 0; i < reading->files->len; i++) {
		profile_id own = file_at(reading, i)->first_event;

		if (event && own && own != event)
			return;
		event = event ?: own;
	}
	g_ptr_array_sort(reading->files, compare_starts);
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

static void add_facts(struct reading *reading, struct input_file *file)
{
	const struct recording_facts *facts = recording_facts(file->recording);

	reading->facts.major = MAX(reading->facts.major, facts->major);
	reading->facts.complete &= facts->complete;
	reading->facts.file_bytes += facts->file_bytes;
	reading->facts.folded_bytes += facts->folded_bytes;
	reading->facts.unknown_records += facts->unknown_records;
	encoding_add(&reading->facts.encoding, &facts->encoding);
	file->is_cut_off = !facts->complete;
}

static bool visit_combined(struct reading *reading, struct input_file *file, struct combiner *combiner,
			   file_visitor *visit, void *context, GError **error)
{
	profile_id end = profile_run_end(file->profile);
	g_autofree profile_id *surveyed = g_new0(profile_id, end);
	g_autofree bool *counts = g_new(bool, end);
	struct open_file open = { reading, file, { file->profile, surveyed, counts } };

	counts[0] = true;
	for (profile_id run = 1; run < end; run++) {
		surveyed[run] = register_run(reading, file, run);
		/* A run has no holder if its file was replaced after the survey. */
		if (!run_register_holder(reading->runs, surveyed[run]))
			run_register_offer(reading->runs, surveyed[run], (struct run_copy){ .holder = file });
		counts[run] = run_register_holder(reading->runs, surveyed[run]) == file;
	}
	combiner_begin(combiner, open.tables);

	bool visited = visit(context, &open, error);

	combiner_end(combiner);
	return visited;
}

static bool visit_file(struct reading *reading, struct input_file *file, struct combiner *combiner,
		       file_visitor *visit, void *context, GError **error)
{
	struct open_file adopted = { reading,
				     file,
				     { .profile = reading->profile, .counts = (bool[]){ true, true } } };
	GError *failure = NULL;

	if (!load_whole(file, &failure))
		return leave_out(file, failure, error);
	add_facts(reading, file);

	bool visited = combiner ? visit_combined(reading, file, combiner, visit, context, error)
				: visit(context, &adopted, error);

	input_file_close(file);
	return visited;
}

/* That part of the input is missing is no mere hint, so -q does not hide it. */
static void report_failures(struct reading *reading)
{
	struct input_facts *input = profile_edit_input(reading->profile);

	for (unsigned int i = 0; i < reading->files->len; i++) {
		const struct input_file *file = file_at(reading, i);

		if (file->failure)
			input_facts_skip(input, file->path, file->failure);
		if (file->failure && input->skipped->len <= MOST_NAMED)
			cli_note("sysprof: warning: left out a file: %s", file->failure);
	}
	if (input->skipped->len > MOST_NAMED)
		cli_note("sysprof: warning: left out %u more. `sysprof info` lists them all",
			 input->skipped->len - MOST_NAMED);
}

/* An agent names a window only when it is whole. So in its folder a cut is damage, which -q does not hide. */
static bool report_cut_files(const struct reading *reading, GError **error)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < reading->files->len; i++) {
		const struct input_file *file = file_at(reading, i);

		if (!file->is_cut_off)
			continue;
		if (reading->strict)
			return fail(error,
				    "%s is incomplete: it was cut off, or is still being written. Without "
				    "--strict it is read up to its last whole chunk",
				    file->path);
		g_ptr_array_add(profile_edit_input(reading->profile)->cut_off, g_strdup(file->path));
		if ((!reading->quiet || (file->is_window && !file->is_named)) && ++count <= MOST_NAMED)
			cli_note("sysprof: warning: %s is incomplete: it was cut off, or is still being "
				 "written. Reading up to its last whole chunk",
				 file->path);
	}
	if (count > MOST_NAMED)
		cli_note("sysprof: warning: so %s %u more", count - MOST_NAMED == 1 ? "is" : "are",
			 count - MOST_NAMED);
	return true;
}

bool reading_visit_files(struct reading *reading, struct combiner *combiner, file_visitor *visit,
			 void *context, GError **error)
{
	bool visited = true;

	if (combiner && combiner_needs_order(combiner))
		sort_by_time(reading);
	for (unsigned int i = 0; visited && i < reading->files->len; i++) {
		if (!file_at(reading, i)->is_surveyed)
			continue;
		reading_progress_at_file(reading->progress, "Reading", i);
		visited = visit_file(reading, file_at(reading, i), combiner, visit, context, error);
	}
	reading_progress_clear(reading->progress);
	if (!visited || !check_failures(reading, error) || !report_cut_files(reading, error))
		return false;
	report_failures(reading);
	if (reading->first_repeater && !reading->quiet)
		cli_note("sysprof: warning: the files repeat %u run%s, first in %s. Each is counted once",
			 reading->facts.repeated_runs, plural(reading->facts.repeated_runs),
			 reading->first_repeater);
	return true;
}

struct visiting {
	const struct open_file *file;
	sample_visitor *visit;
	void *context;
	uint64_t samples;
};

static bool visit_if_it_counts(void *context, const struct profile_sample *sample, GError **error)
{
	struct visiting *visiting = context;
	const struct open_file *file = visiting->file;

	if (++visiting->samples % SAMPLES_BETWEEN_PROGRESS == 0)
		reading_progress_in_file(
			file->reading->progress, visiting->samples,
			recording_facts(file->input->recording)->encoding.kinds[RECORD_SAMPLES].rows);
	if (!file->tables.counts[profile_event(file->tables.profile, sample->event)->run])
		return true;
	file->reading->file_ticks += sample->ticks;
	if (file->reading->file_ticks > MAX_TICKS)
		return fail(error,
			    "the files' ticks add up to more than the limit of 2^48. Read fewer at once");
	return visiting->visit(visiting->context, sample, error);
}

bool open_file_visit_samples(const struct open_file *file, sample_visitor *visit, void *context,
			     GError **error)
{
	struct visiting visiting = { file, visit, context, 0 };

	return recording_read_samples(file->input->recording, visit_if_it_counts, &visiting, error);
}
