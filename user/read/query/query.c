#include "read/query/query.h"

#include "base/error.h"

static void skipped_file_clear(void *data)
{
	struct skipped_file *file = data;

	g_free(file->path);
	g_free(file->reason);
}

static void note_clear(void *data)
{
	g_free(((struct query_note *)data)->text);
}

void query_result_init(struct query_result *result)
{
	result->input.skipped = g_array_new(FALSE, FALSE, sizeof(struct skipped_file));
	g_array_set_clear_func(result->input.skipped, skipped_file_clear);
	result->input.cut_off = g_ptr_array_new_with_free_func(g_free);
	result->notes = g_array_new(FALSE, FALSE, sizeof(struct query_note));
	g_array_set_clear_func(result->notes, note_clear);
}

void query_result_clear(struct query_result *result)
{
	g_clear_pointer(&result->notes, g_array_unref);
	g_clear_pointer(&result->input.skipped, g_array_unref);
	g_clear_pointer(&result->input.cut_off, g_ptr_array_unref);
	g_clear_pointer(&result->input.covers, g_free);
	g_clear_pointer(&result->samples, g_array_unref);
	g_clear_pointer(&result->timeline, timeline_destroy);
	g_clear_pointer(&result->events, events_destroy);
	g_clear_pointer(&result->stack_events, events_destroy);
	g_clear_pointer(&result->profile, profile_destroy);
}

void query_note(struct query_result *result, enum note_level level, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_array_append_vals(result->notes, &(struct query_note){ level, g_strdup_vprintf(format, arguments) },
			    1);
	va_end(arguments);
}

struct time_text input_time_text(const struct input_facts *input, uint64_t ns)
{
	struct time_text offset;

	g_snprintf(offset.text, sizeof(offset.text), "+%.3fs", (double)ns / NS_PER_SECOND);
	return input->lacks_dates ? offset : time_text(ns);
}

static bool needs_date(const struct moment *moment)
{
	return moment->kind == MOMENT_CALENDAR || moment->kind == MOMENT_ABSOLUTE ||
	       moment->kind == MOMENT_NOW;
}

bool query_resolve_range(const struct query *query, const struct time_context *times,
			 struct time_range *range, struct query_result *result, GError **error)
{
	if (!query->since.kind && !query->until.kind)
		return true;
	if (times->lacks_dates && (needs_date(&query->since) || needs_date(&query->until))) {
		g_set_error(
			error, QUERY_INVALID, 0,
			"the imported samples have no date. Give times from their start, as in --since +5s");
		return false;
	}
	if (!time_range_resolve(&query->since, &query->until, times, range, error)) {
		if (error)
			(*error)->domain = QUERY_INVALID;
		return false;
	}
	result->input.has_range = true;
	result->input.range = range->shown;
	return true;
}

struct timeline *query_create_timeline(const struct query *query, const struct profile *profile,
				       const struct profile *runs, const struct filter *filter,
				       struct grid_request request, GError **error)
{
	request.has_intervals = query->wants_intervals;
	request.interval_ns = query->interval_ns;
	if (query->wants_intervals && profile_event_end(runs) > 1)
		request.event = query->event ?: name_or_unknown(runs, profile_event(runs, 1)->name);

	struct timeline *timeline = timeline_create(profile, runs, filter, request, error);

	if (!timeline && error)
		(*error)->domain = QUERY_INVALID;
	return timeline;
}

bool query_run(const struct query *query, struct query_source source, struct query_result *result,
	       GError **error)
{
	query_result_init(result);
	if (!source.answer(source.context, query, result, error))
		return false;

	struct events *events = result->events;

	for (size_t i = 0; i < events->count; i++)
		if (tally_has_overflowed(events->each[i].tally))
			return fail(error, "the samples add up to over the limit of 2^64 events or "
					   "nanoseconds, which is 584 years of CPU time. Read fewer at once");
	result->input.count_scale = largest_count_scale(result->profile);
	events_set_input(events, &result->input);
	if (result->stack_events)
		events_set_input(result->stack_events, &result->input);
	result->tally = (result->stack_events ?: events)->each->tally;
	if (query->wants_timeline && !result->timeline)
		result->timeline = timeline_create_timeless(events);
	if (events->count > 1 && !query->wants_all_events && !query->quiet) {
		g_autofree char *names = event_names(result->profile);

		query_note(result, NOTE_HINT,
			   "Only the first of these events is counted: %s. Choose another with --event.",
			   names);
	}
	return true;
}

const char *input_warning(const struct input_facts *input)
{
	if (input_left_out(input))
		return "Some windows could not be read, so their ticks are missing.";
	if (!input->files.complete)
		return "A recording was cut off, or was still being written, so its last ticks are missing.";
	return NULL;
}
