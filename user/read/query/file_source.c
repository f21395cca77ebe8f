#include "read/query/file_source.h"

#include <stddef.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/table.h"
#include "cli/cli.h"
#include "profile/format/expansion.h"
#include "read/import/folded_import.h"
#include "read/query/file_set.h"

/* `diff` learns the noise from how runs differ. Past this many it sums them in stretches of time, as a store
 * does. */
#define MOST_SEPARATE_RUNS 120
/* With READ_EVERYTHING, tasks are pooled from this many sums on. Each is some hundred bytes of an export. */
#define MOST_TASK_STACKS 250000

/* The runs of an event whose samples are summed together, under the first of them. */
struct event_group {
	profile_id name;
	profile_id host;
	profile_id labels;
	uint32_t flags;
	uint32_t stretch;
	profile_id first;
};

/* All that the views by task need to know of a stack, and the first stack of that kind. */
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
	struct reading *reading;
	struct filter_options filters;
	struct combiner *combiner; /* NULL for a lone run */
	GArray *covers;
	struct table event_groups;
	struct table stack_kinds;
	GArray *outermost_libraries; /* by stack */
	uint32_t folded_scale;
	unsigned int chosen_runs;
	unsigned int runs_so_far;
	/* Of the file at hand. */
	const struct profile *file;
	const struct filter *filter;
	struct route *routes;
};

static bool compares_runs(const struct reading *reading)
{
	return reading->store.pools;
}

static profile_id first_of_group(struct summing *summing, struct event_group group)
{
	uint32_t number = table_intern(&summing->event_groups, GROUP_SHAPE, &group);

	return ((struct event_group *)table_row(&summing->event_groups, GROUP_SHAPE, number))->first;
}

static struct run_cover *cover_of(struct summing *summing, profile_id event)
{
	return &g_array_index(summing->covers, struct run_cover,
			      profile_event(summing->reading->profile, event)->run);
}

static profile_id choose_stretch(struct summing *summing, struct event_group group)
{
	struct run_cover *cover = cover_of(summing, group.first);

	if (summing->chosen_runs <= MOST_SEPARATE_RUNS || !cover->chosen)
		return group.first;
	group.stretch =
		(uint64_t)summing->runs_so_far++ * summing->reading->store.pools / summing->chosen_runs;

	profile_id event = first_of_group(summing, group);
	struct run_cover *first = cover_of(summing, event);

	if (first != cover && !cover->is_pooled) {
		cover->is_pooled = true;
		first->pooled_runs++;
		first->pooled_ns += cover->duration_ns;
	}
	return event;
}

static struct route find_route(struct summing *summing, profile_id event)
{
	const struct reading *reading = summing->reading;
	const struct profile_run *run =
		profile_run(reading->profile, profile_event(reading->profile, event)->run);
	struct event_group any_host = { profile_event(reading->profile, event)->name, .flags = run->flags,
					.first = event };
	struct event_group one_host = any_host;
	struct route route = { reading->events->by_id[event], run->start_ns, event, event };

	if (!route.tally || !summing->combiner)
		return route;
	if (compares_runs(reading) && route.tally == reading->events->each->tally) {
		route.stack_event = choose_stretch(summing, any_host);
		return route;
	}
	one_host.host = run->host;
	one_host.labels = run->labels;
	route.task_event = first_of_group(summing, one_host);
	route.stack_event =
		reading->detail == READ_EVERYTHING ? route.task_event : first_of_group(summing, any_host);
	return route;
}

static profile_id outermost_library(struct summing *summing, profile_id stack)
{
	const struct profile *profile = summing->reading->profile;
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
	const struct profile_function *leaf = leaf_function(summing->reading->profile, sample->stack);
	struct stack_kind kind = {
		.is_named = leaf->name != 0,
		.unnamed_library = leaf->name ? 0 : leaf->library,
		.outermost_library =
			sample->stop == STOP_NO_RULE ? outermost_library(summing, sample->stack) : 0,
		.first = sample->stack,
	};
	uint32_t number = table_intern(&summing->stack_kinds, KIND_SHAPE, &kind);

	return ((struct stack_kind *)table_row(&summing->stack_kinds, KIND_SHAPE, number))->first;
}

/* @sample has the combined profile's stack, and still the file's thread. */
static void add_by_task(struct summing *summing, const struct route *route, struct profile_sample sample)
{
	sample.event = route->task_event;
	sample.thread = combiner_thread(summing->combiner, sample.thread);
	sample.stack = stand_in_for(summing, &sample);
	sample.has_user_stack = sample.unwound_in_kernel = false;
	tally_add(tally_split_tasks(route->tally), &sample);
}

static void combine(struct summing *summing, const struct route *route, struct profile_sample *sample)
{
	sample->stack = combiner_stack(summing->combiner, sample->stack);
	sample->event = route->stack_event;
	if (summing->reading->detail == READ_EVERYTHING && !compares_runs(summing->reading)) {
		sample->thread = combiner_thread(summing->combiner, sample->thread);
		return;
	}
	if (!compares_runs(summing->reading))
		add_by_task(summing, route, *sample);
	sample->thread = combiner_thread_names(summing->combiner, sample->thread);
}

static bool add_sample(void *context, const struct profile_sample *sample, G_GNUC_UNUSED GError **error)
{
	struct summing *summing = context;
	const struct reading *reading = summing->reading;
	const struct route *route = &summing->routes[sample->event];
	struct profile_sample kept = *sample;

	if (!route->tally)
		return true;
	if (!filter_keep(summing->filter, &kept)) {
		tally_skip(route->tally, sample);
		return true;
	}
	if (summing->combiner)
		combine(summing, route, &kept);
	tally_add(route->tally, &kept);
	if (reading->timeline)
		timeline_add(reading->timeline, &kept, route->start_ns + sample->time_ns);
	return true;
}

/* Folded files whose counts have different numbers of decimals must be added in one unit. */
static bool add_rescaled(void *context, const struct profile_sample *sample, GError **error)
{
	const struct summing *summing = context;
	struct profile_sample rescaled = *sample;

	return folded_rescale(summing->file, summing->folded_scale, &rescaled, error) &&
	       add_sample(context, &rescaled, error);
}

/* The rate of a run that the filters leave out must not rescale the others' ticks. */
static void cover_runs(struct summing *summing, const struct open_file *file)
{
	for (profile_id run = 1; run < profile_run_end(file->tables.profile); run++) {
		if (!file->tables.counts[run])
			continue;

		profile_id id = summing->combiner ? combiner_run(summing->combiner, run) : run;
		struct run_cover cover = filter_cover(summing->filter, run);

		g_array_set_size(summing->covers, MAX(summing->covers->len, id + 1));
		g_array_index(summing->covers, struct run_cover, id) = cover;
		if (!cover.chosen)
			profile_leave_out_run(summing->reading->profile, id);
	}
}

static struct route *find_routes(struct summing *summing, const struct open_file *file)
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

/* Patterns are tried on each name of each location, with its inlined calls. */
static bool can_afford_filter(const struct open_file *file, GError **error)
{
	const struct reading *reading = file->reading;
	uint64_t bytes = recording_facts(file->input->recording)->file_bytes;

	return reading->unlimited || (!reading->filters.focus && !reading->filters.ignore) ||
	       (expansion_check_names(file->tables.profile, bytes, error) &&
		expansion_check_frames(file->tables.profile, NULL, 0, bytes, error));
}

static void limit_task_stacks(struct summing *summing)
{
	const struct events *events = summing->reading->events;
	size_t sums = 0, count;

	for (size_t i = 0; i < events->count; i++, sums += count)
		tally_entries(events->each[i].tally, &count);
	if (sums > MOST_TASK_STACKS)
		task_rows_start_pooling(combiner_tasks(summing->combiner));
}

static bool sum_file(void *context, const struct open_file *file, GError **error)
{
	struct summing *summing = context;
	struct reading *reading = summing->reading;

	/* A file with no events must not stand for all, as it would if it were alone. */
	if (profile_event_end(reading->profile) == 1 && profile_event_end(reading->survey) > 1)
		return true;
	if (folded_largest_scale(file->tables.profile) > summing->folded_scale)
		return fail(error, "%s changed while it was being read. Read it again", file->input->path);
	if (!can_afford_filter(file, error) || !events_extend(reading->events, reading->event, error))
		return false;

	g_autoptr(Filter) filter = filter_create(file->tables.profile, &summing->filters, reading->naming);

	summing->file = file->tables.profile;
	summing->filter = filter;
	cover_runs(summing, file);
	g_free(summing->routes);
	summing->routes = find_routes(summing, file);
	if (summing->combiner && reading->detail == READ_EVERYTHING)
		limit_task_stacks(summing);
	return open_file_visit_samples(file, summing->folded_scale > 1 ? add_rescaled : add_sample, summing,
				       error);
}

/* Passing none of their samples, or all, would be a guess. */
static bool filters_can_apply(const struct reading *reading, GError **error)
{
	const struct filter_options *filters = &reading->filters;
	const char *option = filters->pids         ? "--pid"
			     : filters->units      ? "--unit"
			     : filters->containers ? "--container"
			     : filters->hosts      ? "--host"
			     : reading->since.kind ? "--since"
			     : reading->until.kind ? "--until"
						   : NULL;
	g_autoptr(Events) events = events_create(reading->survey, reading->event, error);

	for (profile_id id = 1; events && option && id < profile_event_end(reading->survey); id++) {
		if (events->by_id[id] &&
		    !run_has(reading->survey, profile_event(reading->survey, id)->run, RUN_TASKS | RUN_TIMES))
			return fail(error,
				    "folded stacks have no PIDs or times, nor cgroups or hosts, so %s cannot "
				    "apply. Use --comm or --focus",
				    option);
	}
	return events;
}

static bool is_within_limits(const struct reading *reading, GError **error)
{
	const struct events *events = reading->events;
	g_autoptr(GPtrArray) tallies = g_ptr_array_new();

	for (size_t i = 0; i < events->count; i++) {
		g_ptr_array_add(tallies, events->each[i].tally);
		if (tally_by_task(events->each[i].tally) != events->each[i].tally)
			g_ptr_array_add(tallies, (void *)tally_by_task(events->each[i].tally));
	}
	return reading->unlimited ||
	       (expansion_check_names(reading->profile, reading->facts.file_bytes, error) &&
		expansion_check_frames(reading->profile, (const struct tally *const *)tallies->pdata,
				       tallies->len, reading->facts.file_bytes, error));
}

static struct combiner *create_combiner(const struct reading *reading)
{
	struct combiner_options options = {
		.keeps_addresses = reading->detail != READ_FUNCTIONS && !compares_runs(reading),
		.tasks.keeps_threads = reading->detail == READ_EVERYTHING || reading->lists_threads,
		.tasks.may_pool = !reading->lists_processes && !reading->filters.pids && !reading->unlimited,
	};

	return combiner_create(reading->profile, reading->survey, options);
}

static void plan_from_survey(struct summing *summing)
{
	struct reading *reading = summing->reading;
	g_autoptr(Filter) filter = filter_create(reading->survey, &summing->filters, reading->naming);

	for (profile_id run = 1; run < profile_run_end(reading->survey); run++)
		summing->chosen_runs += filter_cover(filter, run).chosen;
	summing->folded_scale = folded_largest_scale(reading->survey);
	if (reading->wants_timeline)
		reading->timeline = timeline_create(reading->profile, reading->survey, filter);
}

static void explain(struct summing *summing)
{
	const struct reading *reading = summing->reading;

	reading_explain_times(reading, summing->chosen_runs);
	if (summing->combiner && reading->detail == READ_EVERYTHING &&
	    task_rows_have_pooled(combiner_tasks(summing->combiner)))
		cli_note(
			"There are so many processes and threads that the later ones of each common name are "
			"summed, without their ids. --unlimited keeps them all apart.");
}

static bool sum_files(struct summing *summing, GError **error)
{
	struct reading *reading = summing->reading;

	reading->events = events_create_empty(reading->profile);
	plan_from_survey(summing);
	if (!reading_visit_files(reading, summing->combiner, sum_file, summing, error) ||
	    !events_extend(reading->events, reading->event, error) ||
	    !events_check_any(reading->events, reading->event, error) || !is_within_limits(reading, error))
		return false;
	events_refresh(reading->events);
	reading->tally = reading->events->each->tally;
	if (!reading->quiet)
		explain(summing);
	return true;
}

bool reading_sum_files(struct reading *reading, GError **error)
{
	if (!reading_survey(reading, error) || !filters_can_apply(reading, error))
		return false;

	g_autoptr(Combiner) combiner = reading_adopt_lone_run(reading) ? NULL : create_combiner(reading);
	g_autoptr(GHashTable) verdicts = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	g_autoptr(GArray) outermost_libraries = g_array_new(FALSE, FALSE, sizeof(profile_id));
	struct summing summing = { reading, reading->filters, combiner,
				   .outermost_libraries = outermost_libraries };

	summing.filters.verdicts = combiner ? verdicts : NULL;
	summing.covers = g_array_new(FALSE, TRUE, sizeof(struct run_cover));
	g_array_set_size(summing.covers, 1);
	table_init(&summing.event_groups, GROUP_SHAPE);
	table_init(&summing.stack_kinds, KIND_SHAPE);

	bool summed = sum_files(&summing, error);

	g_array_set_size(summing.covers, profile_run_end(reading->profile));
	reading->covers = (struct run_cover *)g_array_free(summing.covers, FALSE);
	g_free(summing.routes);
	table_deinit(&summing.event_groups);
	table_deinit(&summing.stack_kinds);
	return summed;
}
