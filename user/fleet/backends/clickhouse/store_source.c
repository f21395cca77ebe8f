#include "fleet/backends/clickhouse/store_source.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/text.h"
#include "fleet/backends/clickhouse/time_sums.h"

#define ATTEMPTS 3

/* Consecutive windows of one event. Their samples are summed together, under the first window's run. */
struct stretch {
	struct scope *scope;
	GArray *sums;
};

/* One attempt to answer a query. If it succeeds, the result takes over its profile, events and covers. */
typedef struct inquiry {
	struct clickhouse *server;
	const struct query *query;
	struct time_range range;
	struct selection selection;
	struct profile *profile;
	struct events *events;      /* by stack */
	struct events *task_events; /* if tasks are wanted. Their stacks only say whether a tick has a name */
	struct timeline *timeline;  /* if it is wanted */
	struct run_cover *covers;
	struct scope *all;
	GArray *stretches;
	/* These three are NULL unless they are needed. */
	struct id_map *tasks;
	struct id_map *chosen_tasks;
	struct id_map *thread_names;
	struct id_map *stack_ids;
	GArray *stacks;
	uint64_t ticks_without_user;
} Inquiry;

static void stretch_clear(void *data)
{
	struct stretch *stretch = data;

	scope_destroy(stretch->scope);
	g_clear_pointer(&stretch->sums, g_array_unref);
}

static void inquiry_clear(struct inquiry *inquiry)
{
	g_clear_pointer(&inquiry->selection.rows, g_array_unref);
	events_destroy(inquiry->events);
	events_destroy(inquiry->task_events);
	timeline_destroy(inquiry->timeline);
	profile_destroy(inquiry->profile);
	g_free(inquiry->covers);
	scope_destroy(inquiry->all);
	g_clear_pointer(&inquiry->stretches, g_array_unref);
	id_map_destroy(inquiry->tasks);
	id_map_destroy(inquiry->chosen_tasks);
	id_map_destroy(inquiry->thread_names);
	id_map_destroy(inquiry->stack_ids);
	g_clear_pointer(&inquiry->stacks, g_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inquiry, inquiry_clear)

static profile_id run_of(const struct inquiry *inquiry, const struct chosen_row *row)
{
	return profile_event(inquiry->profile, row->event)->run;
}

static void add_stretches(struct inquiry *inquiry, const struct tally *tally, bool is_first_event)
{
	const GArray *all = inquiry->selection.rows;
	g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct chosen_row));
	size_t stretches = is_first_event ? MAX(inquiry->query->stretches, 1) : 1;

	for (unsigned int i = 0; i < all->len; i++) {
		const struct chosen_row *row = &g_array_index(all, struct chosen_row, i);

		if (inquiry->events->by_id[row->event] == tally)
			g_array_append_vals(own, row, 1);
	}

	const struct chosen_row *rows = (struct chosen_row *)own->data;

	for (size_t first = 0, end; first < own->len; first = end, stretches--) {
		end = first + MAX((own->len - first) / stretches, 1);
		while (end < own->len && run_of(inquiry, &rows[end]) == run_of(inquiry, &rows[end - 1]))
			end++;

		struct stretch stretch = { .scope = scope_create(inquiry->profile, rows + first,
								 end - first) };

		stretch.scope->by_user = query_is_about_users(inquiry->query);
		g_array_append_val(inquiry->stretches, stretch);
		for (size_t i = first; is_first_event && i < end; i++)
			run_cover_pool(&inquiry->covers[run_of(inquiry, &rows[first])],
				       &inquiry->covers[run_of(inquiry, &rows[i])]);
	}
}

static bool choose_windows(struct inquiry *inquiry, GError **error)
{
	const struct query *query = inquiry->query;
	struct selection *selection = &inquiry->selection;

	if (!selection_make(selection, inquiry->server, inquiry->range.span, &query->filters,
			    inquiry->profile, error))
		return false;
	if (!selection->rows->len && inquiry->range.span.until <= selection->first_day * NS_PER_DAY)
		return fail(error, "the store was pruned of all before %s",
			    day_name(selection->first_day).text);
	if (!selection->rows->len)
		return fail(error,
			    "the store has no whole window with those labels whose middle lies in that "
			    "time. Check --since, --until, --host and --label, and the agents' logs");
	inquiry->events = events_create(inquiry->profile, query->event, error);
	if (!inquiry->events)
		return false;
	inquiry->covers = g_new0(struct run_cover, profile_run_end(inquiry->profile));
	for (profile_id id = 1; id < profile_run_end(inquiry->profile); id++) {
		const struct profile_run *run = profile_run(inquiry->profile, id);

		inquiry->covers[id] = (struct run_cover){ .chosen = true,
							  .whole = true,
							  .duration_ns = run->duration_ns,
							  .start_ns = run->start_ns };
	}
	inquiry->all = scope_create(inquiry->profile, (struct chosen_row *)selection->rows->data,
				    selection->rows->len);
	for (size_t i = 0; i < (query->wants_all_events ? inquiry->events->count : 1); i++)
		add_stretches(inquiry, inquiry->events->each[i].tally, i == 0);
	return true;
}

static struct id_map *find_tasks(struct inquiry *inquiry, GError **error)
{
	g_autoptr(IdMap) tasks = tasks_look_up(inquiry->server, inquiry->all, inquiry->profile, error);

	if (!tasks || !query_is_about_users(inquiry->query))
		return g_steal_pointer(&tasks);

	struct store_state store = { 0 };

	if (!schema_find_users(inquiry->server, &store, error))
		return NULL;
	if (!store.keeps_users) {
		fail(error, "an older sysprof made this store, so it has no users. Run `sysprof fleet init` "
			    "on each server, and later windows will have them");
		return NULL;
	}
	return tasks_split_by_user(inquiry->server, inquiry->all, tasks, inquiry->profile,
				   &inquiry->ticks_without_user, error);
}

static bool choose_tasks(struct inquiry *inquiry, GError **error)
{
	const struct filter_options *filters = &inquiry->query->filters;
	size_t count;

	/* The first screen of a wall-clock profile goes by thread. */
	if ((inquiry->query->wants_thread_names || inquiry->events->each->is_wall) &&
	    !(inquiry->thread_names =
		      thread_names_look_up(inquiry->server, inquiry->all, inquiry->profile, error)))
		return false;
	if (!filter_is_on_threads(filters) && !inquiry->query->wants_tasks)
		return true;
	inquiry->tasks = find_tasks(inquiry, error);
	if (!inquiry->tasks || !filter_is_on_threads(filters))
		return inquiry->tasks;
	inquiry->chosen_tasks = id_map_create();
	for (const struct id_entry *task = id_map_entries(inquiry->tasks, &count); count--; task++) {
		if (filter_takes_thread(filters, inquiry->profile, task->value))
			id_map_add(inquiry->chosen_tasks, task->id);
	}
	return true;
}

static bool find_stacks(struct inquiry *inquiry, GError **error)
{
	inquiry->stack_ids = id_map_create();
	for (unsigned int i = 0; i < inquiry->stretches->len; i++) {
		struct stretch *stretch = &g_array_index(inquiry->stretches, struct stretch, i);

		stretch->sums = sum_by_stack(inquiry->server, stretch->scope, inquiry->chosen_tasks,
					     inquiry->thread_names, error);
		if (!stretch->sums)
			return false;
		for (unsigned int at = 0; at < stretch->sums->len; at++) {
			uint64_t id = g_array_index(stretch->sums, struct store_sum, at).id;

			if (id)
				id_map_add(inquiry->stack_ids, id);
		}
	}
	inquiry->stacks =
		stacks_look_up(inquiry->server, inquiry->all, inquiry->stack_ids, inquiry->profile, error);
	return inquiry->stacks;
}

static const struct stored_stack *stack_at(const struct inquiry *inquiry, uint64_t id)
{
	return &g_array_index(inquiry->stacks, struct stored_stack, id_map_value(inquiry->stack_ids, id));
}

/* Returns whether @sum passes the filters. Either way it makes @sample of it. */
static bool take_sum(struct inquiry *inquiry, const struct scope *scope, const struct store_sum *sum,
		     const struct filter *filter, struct profile_sample *sample)
{
	const struct stored_stack *stack = stack_at(inquiry, sum->id);

	*sample = (struct profile_sample){
		.ticks = sum->ticks,
		.weight = sum->weight,
		.event = scope->first_event,
		.stack = stack->stack,
		.stop = stack->stop,
		.has_user_stack = stack->flags & STACK_HAS_USER_PART,
		.lacks_runtime_frames = stack->flags & STACK_LACKS_RUNTIME_FRAMES,
		.state = stack->state,
		.waker = stack->waker,
	};
	if (!sum->id || !filter_keep_stack(filter, &sample->stack) ||
	    !filter_keep_state(filter, sample->state))
		return false;

	struct profile_thread thread = { .process = pooled_process(inquiry->profile, stack->process_name) };

	if (inquiry->thread_names)
		thread.name = id_map_add(inquiry->thread_names, sum->detail)->value;
	sample->thread = profile_add_thread(inquiry->profile, &thread);
	return true;
}

static void tally_stretch(struct inquiry *inquiry, const struct stretch *stretch, const struct filter *filter)
{
	struct tally *tally = inquiry->events->by_id[stretch->scope->first_event];

	for (unsigned int i = 0; i < stretch->sums->len; i++) {
		const struct store_sum *sum = &g_array_index(stretch->sums, struct store_sum, i);
		struct profile_sample sample;
		bool passes = take_sum(inquiry, stretch->scope, sum, filter, &sample);

		(passes ? tally_add : tally_skip)(tally, &sample);
	}
}

static void classify_stacks(const struct inquiry *inquiry, const struct filter *filter,
			    const struct stack_classes *classes)
{
	size_t count;

	for (const struct id_entry *entry = id_map_entries(inquiry->stack_ids, &count); count--; entry++) {
		struct stored_stack stack = *stack_at(inquiry, entry->id);

		if (!filter_keep_stack(filter, &stack.stack) || !filter_keep_state(filter, stack.state))
			id_map_add(classes->left_out, entry->id);
		if (stack.stop != STOP_ROOT)
			id_map_add(classes->truncated, entry->id);
		if (!leaf_function(inquiry->profile, stack.stack)->name)
			id_map_add(classes->unnamed, entry->id);
	}
}

static profile_id add_named_stack(struct profile *profile)
{
	struct profile_function function = { .name = profile_add_string(profile, "[any function]") };
	struct profile_location location = { .function = profile_add_function(profile, &function) };

	return profile_add_stack(
		profile, &(struct profile_stack){ .location = profile_add_location(profile, &location) });
}

/* Maps the name of each host, or each labels_hash(), to one of its events that go into @tally. */
static struct id_map *map_events(const struct events *events, const struct tally *tally, bool by_labels)
{
	const struct profile *profile = events->profile;
	struct id_map *map = id_map_create();

	for (profile_id event = profile_event_end(profile); --event;) {
		profile_id run = profile_event(profile, event)->run;

		if (events->by_id[event] == tally)
			id_map_add(map,
				   by_labels ? labels_hash(profile, run) : profile_run(profile, run)->host)
				->value = event;
	}
	return map;
}

static enum task_split choose_split(const struct inquiry *inquiry)
{
	if (inquiry->query->lists_labels)
		return SPLIT_BY_LABELS;
	return hosts_change_kernel(inquiry->profile) ? SPLIT_BY_KERNEL : SPLIT_BY_NOTHING;
}

static bool tally_tasks(struct inquiry *inquiry, const struct scope *scope,
			const struct stack_classes *classes, GError **error)
{
	struct profile *profile = inquiry->profile;
	struct tally *tally = inquiry->task_events->by_id[scope->first_event];
	enum task_split split = choose_split(inquiry);
	g_autoptr(IdMap) events = map_events(inquiry->task_events, tally, split == SPLIT_BY_LABELS);
	g_autoptr(GArray) sums =
		sum_by_task(inquiry->server, scope, inquiry->chosen_tasks, classes, split, error);
	profile_id named = add_named_stack(profile);

	for (unsigned int i = 0; sums && i < sums->len; i++) {
		const struct store_sum *sum = &g_array_index(sums, struct store_sum, i);
		profile_id thread = id_map_add(inquiry->tasks, sum->id)->value;
		profile_id run = profile_process(profile, profile_thread(profile, thread)->process)->run;
		uint64_t hash = sum->detail & TASK_SUM_SPLIT;
		struct profile_sample sample = {
			.ticks = sum->ticks,
			.weight = sum->weight,
			.event = id_map_add(events,
					    split == SPLIT_BY_LABELS ? hash : profile_run(profile, run)->host)
					 ->value,
			.thread = sum->id && split == SPLIT_BY_KERNEL
					  ? task_under_kernel(profile, thread, hash)
					  : thread,
			.stack = sum->detail & TASK_SUM_UNNAMED ? 0 : named,
			.stop = sum->detail & TASK_SUM_TRUNCATED ? STOP_NO_RULE : STOP_ROOT,
		};

		(sum->id ? tally_add : tally_skip)(tally, &sample);
	}
	return sums;
}

static bool add_time_sums(struct inquiry *inquiry, const struct scope *scope, struct time_grouping by,
			  const struct filter *filter, GError **error)
{
	g_autoptr(GArray) sums = time_sums_fetch(inquiry->timeline, inquiry->server, scope, by, error);

	for (unsigned int i = 0; sums && i < sums->len; i++) {
		const struct store_sum *sum = &g_array_index(sums, struct store_sum, i);
		struct profile_sample sample;

		if (take_sum(inquiry, scope, sum, filter, &sample))
			timeline_add_sum(inquiry->timeline, &sample,
					 MIN(sum->slice, inquiry->timeline->grid.slices - 1));
	}
	return sums;
}

static bool fill_timeline(struct inquiry *inquiry, const struct filter *filter, const struct id_map *left_out,
			  GError **error)
{
	const struct stretch *each = (const struct stretch *)inquiry->stretches->data;
	struct grid_request request = { .is_by_clock = true, .takes_runs_whole = true };
	struct time_grouping by = { .by_thread_name = inquiry->thread_names,
				    .tasks = inquiry->chosen_tasks,
				    .left_out = left_out };
	size_t sums = 0;

	inquiry->timeline = query_create_timeline(inquiry->query, inquiry->profile, inquiry->profile, filter,
						  request, error);
	if (!inquiry->timeline)
		return false;
	for (unsigned int i = 0; i < inquiry->stretches->len; i++) {
		if (!time_sums_sketch(inquiry->timeline, inquiry->server, each[i].scope, by, error))
			return false;
		sums += each[i].sums->len;
	}
	time_sums_plan(inquiry->timeline, sums);
	for (unsigned int i = 0; i < inquiry->stretches->len; i++) {
		if (!add_time_sums(inquiry, each[i].scope, by, filter, error))
			return false;
	}
	return true;
}

static bool tally_all(struct inquiry *inquiry, GError **error)
{
	const struct query *query = inquiry->query;
	struct filter_options options = query->filters;

	/* The database has judged the runs already, and there may be a million. */
	options.hosts = options.labels = NULL;

	g_autoptr(Filter) filter = filter_create(inquiry->profile, &options, query->naming);
	g_autoptr(IdMap) left_out = id_map_create();
	g_autoptr(IdMap) truncated = id_map_create();
	g_autoptr(IdMap) unnamed = id_map_create();
	const struct stack_classes classes = { left_out, truncated, unnamed };

	if (query->wants_tasks || query->wants_timeline)
		classify_stacks(inquiry, filter, &classes);
	if (query->wants_tasks)
		inquiry->task_events = events_create(inquiry->profile, query->event, NULL);
	for (unsigned int i = 0; i < inquiry->stretches->len; i++) {
		const struct stretch *stretch = &g_array_index(inquiry->stretches, struct stretch, i);

		tally_stretch(inquiry, stretch, filter);
		if (query->wants_tasks && !tally_tasks(inquiry, stretch->scope, &classes, error))
			return false;
	}
	return !query->wants_timeline || fill_timeline(inquiry, filter, left_out, error);
}

static struct time_text to_the_second(uint64_t ns)
{
	return time_text((ns + NS_PER_SECOND / 2) / NS_PER_SECOND * NS_PER_SECOND);
}

static void explain_selection(const struct selection *selection, struct span asked,
			      struct query_result *result)
{
	if (selection->straddling)
		query_note(
			result, NOTE_HINT,
			"An edge of the time cuts through %u window%s. The store takes a window whole if its "
			"middle is inside, so these ticks are from %s to %s.",
			selection->straddling, plural(selection->straddling),
			to_the_second(selection->covered.since).text,
			to_the_second(selection->covered.until).text);
	if (asked.since && asked.since < selection->first_day * NS_PER_DAY)
		query_note(result, NOTE_WARNING, "the store was pruned of all before %s (UTC)",
			   day_name(selection->first_day).text);
	if (selection->cut)
		query_note(result, NOTE_WARNING,
			   "the last ticks are missing from %u window%s whose recording was cut off",
			   selection->cut, plural(selection->cut));
}

/* As with files, a quiet query is still warned that windows were left out. */
static bool report_missing(const struct inquiry *inquiry, struct query_result *result, GError **error)
{
	const struct selection *selection = &inquiry->selection;
	uint32_t missing = selection->unfinished + selection->cut;

	if (missing && inquiry->query->strict)
		return fail(error,
			    "%u window%s cut off, or not wholly delivered. Without --strict the rest is read",
			    missing, missing == 1 ? " is" : "s are");
	if (selection->unfinished)
		query_note(result, NOTE_WARNING, "leaving out %u window%s whose delivery is unfinished",
			   selection->unfinished, plural(selection->unfinished));
	if (inquiry->query->quiet)
		return true;
	explain_selection(selection, inquiry->range.span, result);
	if (inquiry->ticks_without_user)
		query_note(result, NOTE_WARNING,
			   "the user of %" PRIu64
			   " ticks is unknown: an older sysprof recorded them, or they came before `sysprof "
			   "fleet init` had upgraded the store",
			   inquiry->ticks_without_user);
	return true;
}

static void hand_over(struct inquiry *inquiry, struct query_result *result)
{
	struct input_facts *input = &result->input;

	result->profile = g_steal_pointer(&inquiry->profile);
	if (inquiry->task_events)
		result->stack_events = g_steal_pointer(&inquiry->events);
	result->events = g_steal_pointer(&inquiry->task_events) ?: g_steal_pointer(&inquiry->events);
	result->timeline = g_steal_pointer(&inquiry->timeline);
	input->covers = g_steal_pointer(&inquiry->covers);
	input->unfinished_windows = inquiry->selection.unfinished;
	input->files.complete = !inquiry->selection.cut;
	if (!inquiry->query->since.kind)
		input->range.since = inquiry->selection.covered.since;
	if (!inquiry->query->until.kind && !inquiry->range.ends_now)
		input->range.until = inquiry->selection.covered.until;
}

static bool ask_once(struct clickhouse *server, const struct query *query, struct time_range range,
		     struct query_result *result, GError **error)
{
	g_auto(Inquiry) inquiry = { server, query, range, .profile = profile_create() };

	inquiry.stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	g_array_set_clear_func(inquiry.stretches, stretch_clear);
	/* Samples are fetched after tasks and notes, so that the check of their ticks covers those too. */
	if (!choose_windows(&inquiry, error) || !choose_tasks(&inquiry, error) ||
	    !notes_look_up(server, inquiry.all, inquiry.profile, error) || !find_stacks(&inquiry, error) ||
	    !tally_all(&inquiry, error) || !report_missing(&inquiry, result, error))
		return false;
	hand_over(&inquiry, result);
	return true;
}

static bool resolve_range(struct clickhouse *server, const struct query *query, struct time_range *range,
			  struct query_result *result, GError **error)
{
	struct time_context times = { TIMES_OF_AGENT, query->now, .recorded = { 0, query->now } };
	bool counts_from_start = query->since.kind == MOMENT_OFFSET || query->until.kind == MOMENT_OFFSET;

	return (!counts_from_start ||
		selection_find_start(server, &query->filters, &times.recorded.since, error)) &&
	       query_resolve_range(query, &times, range, result, error);
}

static bool answer(const void *settings, const struct query *query, struct query_result *result,
		   GError **error)
{
	g_autoptr(ClickHouse) server = clickhouse_create(settings, error);
	struct time_range range = { .span = { 0, UINT64_MAX } };

	if (!server || !resolve_range(server, query, &range, result, error))
		return false;
	for (int attempt = 1;; attempt++) {
		g_autoptr(GError) problem = NULL;

		if (ask_once(server, query, range, result, &problem))
			return true;
		if (problem->domain != STORE_CHANGED || attempt == ATTEMPTS)
			return fail_as(problem->domain, problem->message, error);
	}
}

struct query_source store_source(const struct backend_settings *settings)
{
	return (struct query_source){ answer, settings };
}
