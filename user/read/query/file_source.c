#include "read/query/file_source.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/table.h"
#include "base/text.h"
#include "read/query/expansion.h"

/* A query for stretches of time keeps up to this many runs apart, each as a stretch of its own. */
#define MOST_SEPARATE_RUNS 120
/* With DETAIL_TASK_STACKS, tasks are pooled past this many sums. Each adds some 100 bytes to an export. */
#define MOST_TASK_STACKS 250000
/* Each takes 100 bytes of memory, and 25 of a JSON text that a browser must hold as one string. */
#define MOST_KEPT_SAMPLES 5000000

/* The runs of an event whose samples are summed together, under the first of them. */
struct event_group {
	profile_id name;
	profile_id host;
	profile_id labels;
	uint32_t flags;
	uint32_t stretch;
	uint32_t is_by_host; /* and by labels, so it is not the group of all runs even if it has neither */
	profile_id first;
};

/* All that the views by task need to know of a stack. The first stack of each kind stands in for the rest. */
struct stack_kind {
	uint32_t is_named;
	profile_id unnamed_library;
	profile_id outermost_library;
	profile_id first;
};

#define GROUP_SHAPE ((struct table_shape){ sizeof(struct event_group), offsetof(struct event_group, first) })
#define KIND_SHAPE ((struct table_shape){ sizeof(struct stack_kind), offsetof(struct stack_kind, first) })

/* Where the samples of one of a file's events go. */
struct route {
	struct tally *tally; /* NULL if the event is not wanted */
	uint64_t start_ns;   /* of the event's own run */
	profile_id stack_event;
	profile_id task_event;
};

struct summing {
	const struct query *query;
	struct query_result *result;
	struct file_set *files;
	struct combiner *combiner; /* NULL for a lone run */
	GArray *covers;
	struct table event_groups;
	struct table stack_kinds;
	GArray *outermost_libraries; /* by stack */
	uint32_t count_scale;
	unsigned int chosen_runs;
	unsigned int runs_so_far;
	uint64_t ticks_without_user; /* counted only if the query is about users */
	/* Of the file at hand. */
	const struct profile *file;
	const struct filter *filter;
	const struct route *routes;
};

static profile_id first_of_group(struct summing *summing, struct event_group group)
{
	return ((struct event_group *)table_intern_row(&summing->event_groups, GROUP_SHAPE, &group))->first;
}

static struct run_cover *cover_of(struct summing *summing, profile_id event)
{
	return &g_array_index(summing->covers, struct run_cover,
			      profile_event(summing->result->profile, event)->run);
}

static profile_id choose_stretch(struct summing *summing, struct event_group group)
{
	struct run_cover *cover = cover_of(summing, group.first);

	if (summing->chosen_runs <= MOST_SEPARATE_RUNS || !cover->chosen)
		return group.first;
	group.stretch = (uint64_t)summing->runs_so_far++ * summing->query->stretches / summing->chosen_runs;

	profile_id event = first_of_group(summing, group);

	run_cover_pool(cover_of(summing, event), cover);
	return event;
}

static struct route find_route(struct summing *summing, profile_id event)
{
	const struct query_result *result = summing->result;
	const struct profile_run *run =
		profile_run(result->profile, profile_event(result->profile, event)->run);
	struct event_group any_host = { profile_event(result->profile, event)->name, .flags = run->flags,
					.first = event };
	struct event_group one_host = any_host;
	struct route route = { result->events->by_id[event], run->start_ns, event, event };

	if (!route.tally || !summing->combiner)
		return route;
	if (summing->query->stretches && route.tally == result->events->each->tally) {
		route.stack_event = choose_stretch(summing, any_host);
		return route;
	}
	one_host.is_by_host = true;
	one_host.host = run->host;
	one_host.labels = run->labels;
	route.task_event = first_of_group(summing, one_host);
	route.stack_event = summing->query->detail == DETAIL_TASK_STACKS ? route.task_event
									 : first_of_group(summing, any_host);
	return route;
}

static profile_id outermost_library(struct summing *summing, profile_id stack)
{
	const struct profile *profile = summing->result->profile;
	GArray *known = summing->outermost_libraries;

	/* A caller's id is lower than its callees'. */
	while (known->len <= stack) {
		profile_id caller = profile_stack(profile, known->len)->caller;
		profile_id library = caller ? g_array_index(known, profile_id, caller)
					    : leaf_function(profile, known->len)->library;

		g_array_append_val(known, library);
	}
	return g_array_index(known, profile_id, stack);
}

static profile_id stand_in_for(struct summing *summing, const struct profile_sample *sample)
{
	const struct profile_function *leaf = leaf_function(summing->result->profile, sample->stack);
	struct stack_kind kind = {
		.is_named = leaf->name != 0,
		.unnamed_library = leaf->name ? 0 : leaf->library,
		.outermost_library =
			sample->stop == STOP_NO_RULE ? outermost_library(summing, sample->stack) : 0,
		.first = sample->stack,
	};

	return ((struct stack_kind *)table_intern_row(&summing->stack_kinds, KIND_SHAPE, &kind))->first;
}

/* @sample has the combined profile's stack, and still the file's thread. */
static void add_by_task(struct summing *summing, const struct route *route, struct profile_sample sample)
{
	sample.event = route->task_event;
	sample.thread = combiner_thread(summing->combiner, sample.thread);
	sample.stack = stand_in_for(summing, &sample);
	sample.waker = 0;
	sample.has_user_stack = sample.unwound_in_kernel = false;
	tally_add(tally_split_tasks(route->tally), &sample);
}

static void combine(struct summing *summing, const struct route *route, struct profile_sample *sample)
{
	sample->stack = combiner_stack(summing->combiner, sample->stack);
	sample->event = route->stack_event;
	if (sample->waker)
		sample->waker = combiner_waker(summing->combiner, sample->waker);
	if (summing->query->detail == DETAIL_TASK_STACKS && !summing->query->stretches) {
		sample->thread = combiner_thread(summing->combiner, sample->thread);
		return;
	}
	if (!summing->query->stretches)
		add_by_task(summing, route, *sample);
	sample->thread = combiner_thread_names(summing->combiner, sample->thread);
}

static bool keep_sample(const struct summing *summing, struct profile_sample sample, uint64_t start_ns,
			GError **error)
{
	GArray *samples = summing->result->samples;

	if (samples->len == MOST_KEPT_SAMPLES && !summing->query->unlimited)
		return fail(
			error,
			"the format keeps every sample, and these are over its limit of 5 million. Choose "
			"fewer with --since, --until or --comm, or give --unlimited");
	sample.time_ns += start_ns;
	g_array_append_val(samples, sample);
	return true;
}

static bool add_sample(void *context, const struct profile_sample *sample, GError **error)
{
	struct summing *summing = context;
	const struct query_result *result = summing->result;
	const struct route *route = &summing->routes[sample->event];
	struct profile_sample kept = *sample;

	if (!route->tally)
		return true;
	if (query_is_about_users(summing->query) && !profile_thread(summing->file, sample->thread)->user)
		summing->ticks_without_user += sample->ticks;
	if (!filter_keep(summing->filter, &kept)) {
		tally_skip(route->tally, sample);
		return true;
	}
	if (kept.ticks != sample->ticks)
		tally_skip_rest(route->tally, sample, &kept);
	if (summing->combiner)
		combine(summing, route, &kept);
	tally_add(route->tally, &kept);
	if (result->timeline)
		timeline_add(result->timeline, &kept, route->start_ns);
	return !result->samples || route->tally != result->events->each->tally ||
	       keep_sample(summing, kept, route->start_ns, error);
}

/* Files whose counts have different numbers of decimals must be added up in one unit, the finest. */
static bool add_rescaled(void *context, const struct profile_sample *sample, GError **error)
{
	const struct summing *summing = context;
	const struct profile_event *event = profile_event(summing->file, sample->event);
	uint64_t factor = run_has(summing->file, event->run, RUN_WEIGHTS)
				  ? 1
				  : summing->count_scale / MAX(event->hz, 1);
	struct profile_sample rescaled = *sample;

	if (MAX(sample->ticks, sample->weight) > MAX_TICKS / factor)
		return fail(error,
			    "the folded counts, at the decimals of the most precise file, are over the limit "
			    "of 2^48. Read the files apart");
	rescaled.ticks *= factor;
	rescaled.weight *= factor;
	return add_sample(context, &rescaled, error);
}

static void cover_runs(struct summing *summing, const struct loaded_file *file)
{
	for (profile_id run = 1; run < profile_run_end(file->tables.profile); run++) {
		if (!file->tables.counts[run])
			continue;

		profile_id id = summing->combiner ? combiner_run(summing->combiner, run) : run;

		*(struct run_cover *)array_slot(summing->covers, id, sizeof(struct run_cover)) =
			filter_cover(summing->filter, run);
	}
}

static struct route *find_routes(struct summing *summing, const struct loaded_file *file)
{
	const struct profile *profile = file->tables.profile;
	struct route *routes = g_new0(struct route, profile_event_end(profile));

	for (profile_id id = 0; id < profile_event_end(profile); id++) {
		if (file->tables.counts[profile_event(profile, id)->run])
			routes[id] = find_route(
				summing, summing->combiner ? combiner_event(summing->combiner, id) : id);
	}
	return routes;
}

/* Patterns are tried on every name of every location, so that work is limited before it starts. */
bool filter_is_affordable(const struct query *query, const struct loaded_file *file, GError **error)
{
	uint64_t bytes = recording_facts(file->input->recording)->file_bytes;

	return query->unlimited || (!query->filters.focus && !query->filters.ignore) ||
	       expansion_check(file->tables.profile, NULL, bytes, error);
}

static void limit_task_stacks(struct summing *summing)
{
	const struct events *events = summing->result->events;
	size_t sums = 0, count;

	for (size_t i = 0; i < events->count; i++, sums += count)
		tally_entries(events->each[i].tally, &count);
	if (sums > MOST_TASK_STACKS)
		combiner_start_pooling(summing->combiner);
}

static bool sum_file(void *context, const struct loaded_file *file, GError **error)
{
	struct summing *summing = context;
	const struct query_result *result = summing->result;

	/* Event 0 stands in for a profile that has no events. It must not, if a later file brings some. */
	if (profile_event_end(result->profile) == 1 && profile_event_end(summing->files->survey) > 1)
		return true;
	if (largest_count_scale(file->tables.profile) > summing->count_scale)
		return fail(error, "%s changed while it was being read. Read it again", file->input->path);
	if (!filter_is_affordable(summing->query, file, error) ||
	    !events_extend(result->events, summing->query->event, error))
		return false;

	g_autoptr(Filter) filter =
		filter_create(file->tables.profile, &summing->files->filters, summing->query->naming);

	summing->file = file->tables.profile;
	summing->filter = filter;
	cover_runs(summing, file);

	g_autofree struct route *routes = find_routes(summing, file);

	summing->routes = routes;
	if (summing->combiner && summing->query->detail == DETAIL_TASK_STACKS)
		limit_task_stacks(summing);
	return loaded_file_visit_samples(file, summing->count_scale > 1 ? add_rescaled : add_sample, summing,
					 error);
}

/* Returns an option of @query that asks about something that the imported @run lacks, or NULL. */
static const char *unanswerable_option(const struct query *query, const struct profile_run *run,
				       bool others_have_dates, const char **lacking)
{
	const struct filter_options *filters = &query->filters;
	bool is_off_the_clock = run->lacks & RUN_DATE && others_have_dates;
	const struct {
		bool is_unanswerable;
		const char *option, *lacking;
	} needs[] = {
		{ filters->pids && run->lacks & RUN_TASKS, "--pid", "PIDs" },
		{ filters->tids && run->lacks & RUN_TASKS, "--tid", "PIDs with their thread ids" },
		{ filters->users && run->lacks, "-u", "users" },
		{ filters->units && run->lacks & RUN_CGROUPS, "--unit", "cgroups" },
		{ filters->containers && run->lacks & RUN_CGROUPS, "--container", "cgroups" },
		{ filters->hosts && !run->host, "--host", "host" },
		{ query->since.kind && run->lacks & RUN_TIMES, "--since", "times" },
		{ query->until.kind && run->lacks & RUN_TIMES, "--until", "times" },
		{ query->wants_intervals && run->lacks & RUN_TIMES, "--by time", "times" },
		{ (query->since.kind || query->until.kind) && is_off_the_clock, "a range of time",
		  "date, unlike the rest" },
		{ query->wants_intervals && is_off_the_clock, "--by time", "date, unlike the rest" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
		*lacking = needs[i].lacking;
		if (needs[i].is_unanswerable)
			return needs[i].option;
	}
	return NULL;
}

/* To pass all the samples that lack what a filter asks about, or none of them, would be a guess. */
bool filters_can_apply(const struct query *query, const struct profile *survey, GError **error)
{
	g_autoptr(Events) events = events_create(survey, query->event, error);
	bool has_dates = false;

	for (profile_id run = 1; run < profile_run_end(survey); run++)
		has_dates |= run_has(survey, run, RUN_DATE);
	for (profile_id id = 1; events && id < profile_event_end(survey); id++) {
		const struct profile_run *run = profile_run(survey, profile_event(survey, id)->run);
		const char *lacking;
		const char *option = run->lacks && events->by_id[id]
					     ? unanswerable_option(query, run, has_dates, &lacking)
					     : NULL;

		if (option && run->lacks == RUN_EVERYTHING)
			return fail(error,
				    "folded stacks have no PIDs or times, nor cgroups or hosts, so %s cannot "
				    "apply. Use --comm or --focus",
				    option);
		if (option)
			return fail(error,
				    "the imported samples have no %s, so %s cannot apply. `sysprof info` "
				    "says what they lack",
				    lacking, option);
	}
	return events;
}

static bool has_wall_clock(const struct profile *profile)
{
	for (profile_id id = 1; id < profile_event_end(profile); id++) {
		if (profile_event(profile, id)->kind == EVENT_WALL_CLOCK)
			return true;
	}
	return false;
}

static struct combiner *create_combiner(const struct query *query, struct profile *combined,
					const struct profile *survey)
{
	struct combiner_options options = {
		.keeps_addresses = query->detail != DETAIL_FUNCTIONS && !query->stretches,
		.keeps_threads = query->detail == DETAIL_TASK_STACKS || query->lists_threads,
		/* A table by time needs callers only to explain waits. */
		.drops_callers = query->wants_intervals && !has_wall_clock(survey),
		.may_pool = !query->lists_processes && !query->filters.pids && !query->filters.tids &&
			    !query->unlimited,
	};

	return combiner_create(combined, survey, options);
}

static bool plan_from_survey(struct summing *summing, GError **error)
{
	const struct profile *survey = summing->files->survey;
	g_autoptr(Filter) filter = filter_create(survey, &summing->files->filters, summing->query->naming);

	for (profile_id run = 1; run < profile_run_end(survey); run++)
		summing->chosen_runs += filter_cover(filter, run).chosen;
	summing->count_scale = largest_count_scale(survey);
	if (summing->query->wants_samples)
		summing->result->samples = g_array_new(FALSE, FALSE, sizeof(struct profile_sample));
	if (!summing->query->wants_timeline)
		return true;

	struct grid_request request = { .is_by_clock = summing->files->times.source != TIMES_OF_RECORDINGS };

	summing->result->timeline = query_create_timeline(summing->query, summing->result->profile, survey,
							  filter, request, error);
	return summing->result->timeline;
}

static void explain_range(const struct summing *summing)
{
	const struct time_context *times = &summing->files->times;
	const struct time_range *range = &summing->files->range;

	if (range->ends_now && times->future.until > range->span.until)
		query_note(summing->result, NOTE_WARNING,
			   "the range ends now, and so leaves out %u window%s stamped with a later time, "
			   "from %s on. A clock was wrong, and --since with a date reads that too",
			   times->future_runs, plural(times->future_runs),
			   time_text(times->future.since).text);
	else if (summing->result->input.has_range && !summing->chosen_runs &&
		 times->source == TIMES_OF_AGENT && times->recorded.until)
		query_note(summing->result, NOTE_HINT, "The windows are from %s to %s.",
			   time_text(times->recorded.since).text, time_text(times->recorded.until).text);
}

static bool sum_files(struct summing *summing, GError **error)
{
	const struct query *query = summing->query;
	struct query_result *result = summing->result;

	result->events = events_create_empty(result->profile);
	if (!plan_from_survey(summing, error) ||
	    !file_set_visit(summing->files, summing->combiner, sum_file, summing, error) ||
	    !events_extend(result->events, query->event, error) ||
	    !events_check_any(result->events, query->event, error) ||
	    (!query->unlimited &&
	     !expansion_check(result->profile, result->events, result->input.files.file_bytes, error)))
		return false;
	if (query->quiet)
		return true;
	explain_range(summing);
	if (summing->ticks_without_user)
		query_note(result, NOTE_WARNING,
			   "the user of %" PRIu64
			   " ticks is unknown: only sysprof's recordings of format 1.2 and later have users",
			   summing->ticks_without_user);
	if (summing->combiner && query->detail == DETAIL_TASK_STACKS &&
	    combiner_has_pooled(summing->combiner))
		query_note(result, NOTE_HINT,
			   "There are so many processes and threads that the later ones of each common name "
			   "are summed, without their ids. --unlimited keeps them all apart.");
	return true;
}

static bool answer(const void *context, const struct query *query, struct query_result *result,
		   GError **error)
{
	g_autoptr(FileSet) files =
		file_set_survey(*(const struct file_inputs *)context, query, result, error);

	if (!files || !filters_can_apply(query, files->survey, error))
		return false;

	g_autoptr(Combiner) combiner = file_set_adopt_lone_run(files)
					       ? NULL
					       : create_combiner(query, result->profile, files->survey);
	g_autoptr(GHashTable) verdicts = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	g_autoptr(GArray) outermost_libraries = g_array_new(FALSE, FALSE, sizeof(profile_id));
	struct summing summing = { query, result, files, combiner,
				   .outermost_libraries = outermost_libraries };

	files->filters.verdicts = combiner ? verdicts : NULL;
	summing.covers = g_array_new(FALSE, TRUE, sizeof(struct run_cover));
	g_array_set_size(summing.covers, 1);
	table_init(&summing.event_groups, GROUP_SHAPE);
	table_init(&summing.stack_kinds, KIND_SHAPE);

	bool summed = sum_files(&summing, error);

	g_array_set_size(summing.covers, profile_run_end(result->profile));
	result->input.covers = (struct run_cover *)g_array_free(summing.covers, FALSE);
	table_deinit(&summing.event_groups);
	table_deinit(&summing.stack_kinds);
	return summed;
}

struct query_source file_source(const struct file_inputs *inputs)
{
	return (struct query_source){ answer, inputs };
}
