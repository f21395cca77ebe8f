#include "cli/reading.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/memory_guard.h"
#include "cli/reading_store.h"
#include "profile/expansion.h"
#include "profile/folded_import.h"
#include "profile/format.h"
#include "views/text.h"
#include "views/window_choice.h"

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void find_in_folder(const char *folder, GDir *dir, const char *suffix, GPtrArray *found)
{
	g_dir_rewind(dir);
	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		/* Hidden files are editors' and other systems' leavings, or are still being written. */
		if (name[0] != '.' && g_str_has_suffix(name, suffix) &&
		    g_file_test(path, G_FILE_TEST_IS_REGULAR))
			g_ptr_array_add(found, g_steal_pointer(&path));
	}
}

static bool list_folder(const char *folder, GPtrArray *files, GError **error)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, error);
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);

	if (!dir)
		return false;
	find_in_folder(folder, dir, ".sysprof", found);
	/* Beside recordings, folded stacks are most likely their exports. */
	if (!found->len)
		find_in_folder(folder, dir, ".folded", found);
	if (!found->len)
		return fail(error,
			    "the folder %s holds no *.sysprof file, and no *.folded. Name a recording, or a "
			    "folder of them",
			    folder);
	g_ptr_array_sort(found, compare_paths);
	g_ptr_array_extend_and_steal(files, g_steal_pointer(&found));
	return true;
}

GPtrArray *reading_list_files(const GPtrArray *paths, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);

	for (unsigned int i = 0; i < paths->len; i++) {
		const char *path = paths->pdata[i];

		if (!g_file_test(path, G_FILE_TEST_IS_DIR))
			g_ptr_array_add(files, g_strdup(g_str_equal(path, "-") ? "/dev/stdin" : path));
		else if (!list_folder(path, files, error))
			return NULL;
	}
	return g_steal_pointer(&files);
}

/* NULL if there is no such file. */
static char *identity_of(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return NULL;
	return g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

/* A file that is named twice, or through a link or its folder as well, is counted once. */
static bool seen_before(GHashTable *seen, const char *path)
{
	char *identity = identity_of(path);

	return identity && !g_hash_table_add(seen, identity);
}

static bool spares_input(const struct reading *reading, GHashTable *inputs, GError **error)
{
	const char *output = reading->output;
	g_autofree char *identity =
		output && g_file_test(output, G_FILE_TEST_IS_REGULAR) ? identity_of(output) : NULL;

	if (identity && g_hash_table_contains(inputs, identity))
		return fail(error, "cannot write %s: it is %s. Choose another place with -o", output,
			    is_recording(output) ? "a recording" : "one of the inputs");
	return true;
}

/* An agent deletes its oldest windows while others read. */
static bool has_left_its_folder(const struct reading *reading, const char *path)
{
	return !g_ptr_array_find_with_equal_func(reading->paths, path, g_str_equal, NULL) &&
	       access(path, F_OK) && errno == ENOENT;
}

static void add_facts(struct reading *reading, const char *path, const struct recording_facts *facts)
{
	reading->facts.major = MAX(reading->facts.major, facts->major);
	reading->facts.minor = MAX(reading->facts.minor, facts->minor);
	reading->facts.complete &= facts->complete;
	reading->facts.file_bytes += facts->file_bytes;
	reading->facts.folded_bytes += facts->folded_bytes;
	reading->facts.repeated_runs += facts->repeated_runs;
	reading->facts.unknown_records += facts->unknown_records;
	encoding_add(&reading->facts.encoding, &facts->encoding);
	if (!facts->complete && !reading->quiet)
		cli_note("sysprof: warning: %s is incomplete: it was cut off, or is still being written. "
			 "Reading up to its last whole chunk",
			 path);
}

bool reading_open(struct reading *reading, GError **error)
{
	g_autoptr(GPtrArray) files = reading_list_files(reading->paths, error);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const char *repeater = NULL;

	if (!files)
		return false;
	windows_choose(files, &reading->filters.since, &reading->filters.until);
	reading->profile = profile_create();
	reading->runs = run_register_create();
	reading->recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_close);
	reading->facts.complete = true;
	for (unsigned int i = 0; i < files->len; i++) {
		const char *path = files->pdata[i];

		if (seen_before(seen, path))
			continue;
		if (!reading->unlimited)
			memory_guard_admit(path);

		struct recording *recording =
			recording_open_among(path, reading->profile, reading->runs, error);

		if (!recording && has_left_its_folder(reading, path)) {
			g_clear_error(error);
			continue;
		}
		if (!recording)
			return false;
		g_ptr_array_add(reading->recordings, recording);
		audience_add_input(&reading->audience, path);
		add_facts(reading, path, recording_facts(recording));
		if (!repeater && recording_facts(recording)->repeated_runs)
			repeater = path;
	}
	if (repeater && !reading->quiet)
		cli_note("sysprof: warning: the files repeat %u run%s, first in %s. Each is counted once",
			 reading->facts.repeated_runs, plural(reading->facts.repeated_runs), repeater);
	return spares_input(reading, seen, error);
}

struct visiting {
	sample_visitor *visit;
	void *context;
	uint64_t ticks;
};

static bool visit_within_limit(void *context, const struct profile_sample *sample, GError **error)
{
	struct visiting *visiting = context;

	visiting->ticks += sample->ticks;
	if (visiting->ticks > MAX_TICKS)
		return fail(error,
			    "the files' ticks add up to more than the limit of 2^48. Read fewer at once");
	return visiting->visit(visiting->context, sample, error);
}

bool reading_visit(const struct reading *reading, sample_visitor *visit, void *context, GError **error)
{
	struct visiting visiting = { .visit = visit, .context = context };

	for (unsigned int i = 0; i < reading->recordings->len; i++) {
		if (!recording_read_samples(reading->recordings->pdata[i], visit_within_limit, &visiting,
					    error))
			return false;
	}
	return true;
}

/* Passing none of their samples, or all, would be a guess. */
static bool filters_can_apply(const struct reading *reading, GError **error)
{
	const struct filter_options *filters = &reading->filters;
	const char *option = filters->pids         ? "--pid"
			     : filters->units      ? "--unit"
			     : filters->containers ? "--container"
			     : filters->hosts      ? "--host"
			     : filters->since.kind ? "--since"
			     : filters->until.kind ? "--until"
						   : NULL;

	for (profile_id id = 1; option && id < profile_event_end(reading->profile); id++) {
		if (reading->events->by_id[id] &&
		    run_is_imported(reading->profile, profile_event(reading->profile, id)->run))
			return fail(error,
				    "folded stacks have no PIDs or times, nor cgroups or hosts, so %s cannot "
				    "apply. Use --comm or --focus",
				    option);
	}
	return true;
}

struct counting {
	const struct filter *filter;
	struct reading *reading;
	uint32_t folded_scale;
};

static bool count_sample(void *context, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	const struct counting *counting = context;
	struct tally *tally = counting->reading->events->by_id[sample->event];

	counting->reading->file_ticks += sample->ticks;
	if (tally)
		filter_tally(counting->filter, sample, tally);
	if (tally && counting->reading->timeline) {
		struct profile_sample kept = *sample;

		if (filter_keep(counting->filter, &kept))
			timeline_add(counting->reading->timeline, &kept);
	}
	return true;
}

/* Folded files whose counts have different numbers of decimals must be added in one unit. */
static bool count_rescaled(void *context, const struct profile_sample *sample, GError **error)
{
	const struct counting *counting = context;
	struct profile_sample rescaled = *sample;

	return folded_rescale(counting->reading->profile, counting->folded_scale, &rescaled, error) &&
	       count_sample(context, &rescaled, error);
}

static void mention_other_events(const struct reading *reading)
{
	g_autofree char *names = event_names(reading->profile);

	if (reading->events->count > 1 && !reading->shows_all_events && !reading->quiet)
		cli_note("Only the first of these events is counted: %s. Choose another with --event.",
			 names);
}

static bool frames_within_limit(const struct reading *reading, GError **error)
{
	const struct events *events = reading->events;
	g_autofree const struct tally **tallies = g_new(const struct tally *, events->count);

	for (size_t i = 0; i < events->count; i++)
		tallies[i] = events->each[i].tally;
	return reading->unlimited || expansion_check_frames(reading->profile, tallies, events->count,
							    reading->facts.file_bytes, error);
}

/* The rate of a run that the filters leave out must not rescale the others' ticks. */
static void cover_runs(struct reading *reading, const struct filter *filter)
{
	reading->covers = g_new0(struct run_cover, profile_run_end(reading->profile));
	for (profile_id run = 1; run < profile_run_end(reading->profile); run++) {
		reading->covers[run] = filter_cover(filter, run);
		if (!reading->covers[run].chosen)
			profile_leave_out_run(reading->profile, run);
	}
	events_refresh(reading->events);
}

static bool load_files(struct reading *reading, GError **error)
{
	/* Times and verdicts depend on the tables of all the files, so those come before any sample. */
	if (!reading_open(reading, error))
		return false;
	if (!reading->unlimited && !expansion_check_names(reading->profile, reading->facts.file_bytes, error))
		return false;
	reading->events = events_create(reading->profile, reading->event, error);
	/* With no ticks yet, that is the inlined calls, which a filter goes through. */
	if (!reading->events || !filters_can_apply(reading, error) || !frames_within_limit(reading, error))
		return false;
	reading->tally = reading->events->each->tally;

	g_autoptr(Filter) filter = filter_create(reading->profile, &reading->filters, reading->naming);
	struct counting counting = { filter, reading, folded_largest_scale(reading->profile) };

	if (reading->wants_timeline)
		reading->timeline = timeline_create(reading->profile, filter);
	if (!reading_visit(reading, counting.folded_scale > 1 ? count_rescaled : count_sample, &counting,
			   error) ||
	    !frames_within_limit(reading, error))
		return false;
	cover_runs(reading, filter);
	return true;
}

bool reading_load(struct reading *reading, GError **error)
{
	if (!(reads_store(reading) ? reading_store_load : load_files)(reading, error))
		return false;
	for (size_t i = 0; i < reading->events->count; i++)
		if (tally_has_overflowed(reading->events->each[i].tally))
			return fail(error, "the samples add up to over the limit of 2^64 events or "
					   "nanoseconds, which is 584 years of CPU time. Read fewer at once");
	mention_other_events(reading);
	return true;
}

bool reading_load_one(struct reading *reading, const struct reading *options, unsigned int index,
		      GError **error)
{
	*reading = *options;
	reading->paths = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(reading->paths, g_strdup(options->paths->pdata[index]));

	bool loaded = reading_load(reading, error);

	/* They were only borrowed. */
	reading->filters = (struct filter_options){ 0 };
	return loaded;
}

void reading_clear(struct reading *reading)
{
	memory_guard_stop();
	g_clear_pointer(&reading->paths, g_ptr_array_unref);
	filter_options_clear(&reading->filters);
	g_clear_pointer(&reading->covers, g_free);
	g_clear_pointer(&reading->timeline, timeline_destroy);
	g_clear_pointer(&reading->events, events_destroy);
	g_clear_pointer(&reading->store.stack_events, events_destroy);
	g_clear_pointer(&reading->recordings, g_ptr_array_unref);
	g_clear_pointer(&reading->runs, run_register_destroy);
	g_clear_pointer(&reading->profile, profile_destroy);
}

const char *reading_warning(const struct reading *reading)
{
	return reading->facts.complete ? NULL
				       : "A recording was cut off, or was still being written, so its last "
					 "ticks are missing.";
}
