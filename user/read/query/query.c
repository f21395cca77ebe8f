#include "read/query/query.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/memory_guard.h"
#include "cli/query.h"
#include "profile/input_facts.h"
#include "read/query/file_source.h"
#include "read/query/input_files.h"

void reading_resolve_times(struct reading *reading)
{
	g_autoptr(GError) error = NULL;

	if (!reading->since.kind && !reading->until.kind)
		return;
	if (!time_range_resolve(&reading->since, &reading->until, &reading->times, &reading->range, &error)) {
		reading_progress_clear(reading->progress);
		cli_fail(error);
		exit(EXIT_USAGE);
	}
	reading->filters.span = reading->range.span;
	reading->filters.has_span = true;
}

void reading_explain_times(const struct reading *reading, unsigned int chosen_runs)
{
	const struct time_context *times = &reading->times;

	if (reading->range.ends_now && times->future.until > reading->range.span.until)
		cli_note("sysprof: warning: the range ends now, and so leaves out %u window%s stamped with a "
			 "later time, "
			 "from %s on. A clock was wrong, and --since with a date reads that too",
			 times->future_runs, plural(times->future_runs), time_text(times->future.since).text);
	else if (reading->filters.has_span && !chosen_runs && times->source == TIMES_OF_AGENT &&
		 times->recorded.until)
		cli_note("The windows are from %s to %s.", time_text(times->recorded.since).text,
			 time_text(times->recorded.until).text);
}

static void mention_other_events(const struct reading *reading)
{
	g_autofree char *names = event_names(reading->profile);

	if (reading->events->count > 1 && !reading->shows_all_events && !reading->quiet)
		cli_note("Only the first of these events is counted: %s. Choose another with --event.",
			 names);
}

bool reading_load(struct reading *reading, GError **error)
{
	if (!(reads_store(reading) ? reading_store_load : reading_sum_files)(reading, error))
		return false;

	struct input_facts *input = profile_edit_input(reading->profile);

	input->has_range = reading->filters.has_span;
	input->range = reading->range.shown;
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
	g_clear_pointer(&reading->files, g_ptr_array_unref);
	g_clear_pointer(&reading->progress, g_free);
	g_clear_pointer(&reading->survey, profile_destroy);
	g_clear_pointer(&reading->runs, run_register_destroy);
	g_clear_pointer(&reading->profile, profile_destroy);
}

const char *reading_warning(const struct reading *reading)
{
	if (profile_windows_left_out(reading->profile))
		return "Some windows could not be read, so their ticks are missing.";
	return reading->facts.complete ? NULL
				       : "A recording was cut off, or was still being written, so its last "
					 "ticks are missing.";
}
