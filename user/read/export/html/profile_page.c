/* The HTML page of one profile. This gathers its data, which script/data.js describes. */

#include "base/text.h"
#include "read/analysis/hints.h"
#include "read/analysis/summary.h"
#include "read/analysis/target_name.h"
#include "read/export/html/activities.h"
#include "read/export/html/language_stacks.h"
#include "read/export/html/listings.h"
#include "read/export/html/times.h"
#include "read/render/heading.h"

/* Stacks that differ only in their addresses end at one node, and so share a cell. */
struct cell {
	const struct tally *tally; /* its event's */
	uint32_t node;
	uint32_t thread;
	uint64_t slice;
	uint64_t activity;
	struct language_stack
		language; /* or else, in a wall event, the node of its place with no line path */
	struct cost cost;
};

/* A thread as the page lists it. This joins the profile's rows for each of the thread's cgroups. */
struct page_task {
	profile_id host;
	profile_id process_name;
	profile_id thread_name;
	uint32_t pid;
	uint32_t tid;
	/* These tell apart two processes that had one name and PID. */
	profile_id run;
	uint32_t serial;
};

#define PAGE_CELL_SHAPE ((struct table_shape){ sizeof(struct cell), offsetof(struct cell, cost) })
#define TASK_SHAPE ((struct table_shape){ sizeof(struct page_task), sizeof(struct page_task) })

struct gathering {
	const struct profile *profile;
	const struct events *events;
	const struct timeline *timeline;
	struct stack_tree *tree;
	struct language_stacks *languages;
	struct activities *activities;
	struct table cells;
	struct table tasks;
};

static uint32_t task_number(struct gathering *gathering, const struct timeline_cell *cell)
{
	const struct profile *profile = gathering->profile;
	const struct profile_thread *thread = profile_thread(profile, cell->thread);
	const struct profile_process *process = profile_process(profile, thread->process);
	struct page_task task = { profile_run(profile, profile_event(profile, cell->event)->run)->host,
				  process->name,
				  thread->name,
				  process->pid,
				  thread->tid,
				  process->run,
				  process->serial };

	/* A store sums the windows of all hosts together. */
	if (process->is_pool && !process->pool_size)
		task.host = 0;
	return table_intern(&gathering->tasks, TASK_SHAPE, &task) - 1;
}

static bool is_wall(const struct events *events, const struct tally *tally)
{
	for (size_t i = 0; i < events->count; i++) {
		if (events->each[i].tally == tally)
			return events->each[i].is_wall;
	}
	return false;
}

/* Also sets the label of each function that has self ticks in @function_labels. */
static void gather(struct gathering *gathering, uint32_t *function_labels)
{
	const struct profile *profile = gathering->profile;
	size_t count;
	const struct timeline_cell *cells = timeline_cells(gathering->timeline, &count);

	for (const struct timeline_cell *from = cells; from < cells + count; from++) {
		struct tally_entry entry = { .thread = from->thread,
					     .stack = from->stack,
					     .stop = from->stop };
		uint32_t node = stack_tree_add(gathering->tree, &entry);
		struct cell key = { .tally = gathering->events->by_id[from->event],
				    .node = node,
				    .thread = task_number(gathering, from),
				    .slice = from->slice,
				    .activity = activities_number(gathering->activities, from),
				    .language = language_stacks_add(gathering->languages, &entry, node) };

		if (!key.language.node && is_wall(gathering->events, key.tally))
			key.language.node = activities_place(gathering->activities, from, node);

		struct cell *cell = table_intern_row(&gathering->cells, PAGE_CELL_SHAPE, &key);
		profile_id leaf =
			profile_location(profile, profile_stack(profile, from->stack)->location)->function;

		cost_add(&cell->cost, from->cost);
		function_labels[leaf] = stack_tree_symbol_label(
			gathering->tree, symbol_index_function(gathering->tree->symbols, leaf));
	}
}

static json_t *threads_data(const struct gathering *gathering)
{
	const struct profile *profile = gathering->profile;
	json_t *list = json_array();

	for (uint32_t number = 1; number < gathering->tasks.end; number++) {
		const struct page_task *task = table_row(&gathering->tasks, TASK_SHAPE, number);

		json_array_append_new(
			list, json_pack("{so so so so so so}", "host",
					escaped_json(name_or_unknown(profile, task->host)), "process",
					escaped_json(name_or_unknown(profile, task->process_name)), "name",
					escaped_json(name_or_unknown(profile, task->thread_name)), "pid",
					count_json(task->pid), "tid", count_json(task->tid), "instance",
					json_sprintf("%u.%u", task->run, task->serial)));
	}
	return list;
}

/*
 * By task, and to be freed: whether all its threads are idle. If no task is busy then none counts as idle, or
 * the page would be empty.
 */
static bool *find_idle_tasks(struct gathering *gathering, const struct event_tally *event)
{
	bool *idle = g_new0(bool, gathering->tasks.end);

	if (!event->is_wall)
		return idle;

	g_autofree bool *idle_threads = activities_find_idle_threads(gathering->activities, event);
	g_autofree bool *busy = g_new0(bool, gathering->tasks.end);
	bool has_busy = false;
	size_t count;

	for (const struct timeline_cell *cell = timeline_cells(gathering->timeline, &count); count--;
	     cell++) {
		if (gathering->events->by_id[cell->event] != event->tally)
			continue;
		(idle_threads[cell->thread] ? idle : busy)[task_number(gathering, cell)] = true;
		has_busy |= !idle_threads[cell->thread];
	}
	for (uint32_t task = 0; task < gathering->tasks.end; task++)
		idle[task] &= has_busy && !busy[task];
	return idle;
}

static json_t *idle_tasks_data(struct gathering *gathering, const struct event_tally *event)
{
	g_autofree bool *idle = find_idle_tasks(gathering, event);
	json_t *list = json_array();

	for (uint32_t task = 0; task < gathering->tasks.end; task++) {
		if (idle[task])
			json_array_append_new(list, json_integer(task));
	}
	return list;
}

/* The samples that the page shows first decide whether its switch starts on, and what that is called. */
static void add_switch(json_t *fields, struct gathering *gathering)
{
	const struct event_tally *first = gathering->events->each;
	g_autofree bool *idle = find_idle_tasks(gathering, first);
	double part = 0, in_language = 0, whole = 0;
	bool differs = false;

	for (uint32_t number = 1; number < gathering->cells.end; number++) {
		const struct cell *cell = table_row(&gathering->cells, PAGE_CELL_SHAPE, number);
		double weight = cell->tally == first->tally && !idle[cell->thread] ? cell->cost.weight : 0;

		differs |= cell->language.node && cell->language.node != cell->node;
		part += cell->language.node ? weight : 0;
		in_language += cell->language.line_path ? weight : 0;
		whole += weight;
	}
	json_object_set_new(fields, "inLanguage", json_string(in_language_name(differs, part, whole)));
	json_object_set_new(fields, "endsWaits", json_boolean(2 * in_language < part));
}

static json_t *event_data(struct gathering *gathering, const struct event_tally *event, const char *warning)
{
	const struct profile *profile = gathering->profile;
	g_autoptr(GPtrArray) hints = hints_find(profile, event->tally);
	g_autofree char *heading = heading_line(profile, event);

	if (warning)
		g_ptr_array_insert(hints, 0, g_strdup(warning));
	return json_pack("{so ss sb sb so sb sb so so}", "name", escaped_json(event->name), "noun",
			 event_noun(event), "isTime", event->is_time, "isWall", event->is_wall, "idleThreads",
			 idle_tasks_data(gathering, event), "isImported", !event_has(event, RUN_COUNTERS),
			 "hasTimes", event_has(event, RUN_TIMES), "heading", json_string(heading), "hints",
			 escaped_list_json(hints));
}

static void append_cells(GString *data, const struct gathering *gathering, const struct events *events)
{
	g_string_append(data, ",\"cells\":[");
	for (size_t event = 0; event < events->count; event++) {
		g_string_append(data, event ? ",[" : "[");
		for (uint32_t number = 1; number < gathering->cells.end; number++) {
			const struct cell *cell = table_row(&gathering->cells, PAGE_CELL_SHAPE, number);
			uint64_t numbers[] = { cell->node,          cell->thread,
					       cell->slice,         cell->cost.ticks,
					       cell->cost.weight,   cell->activity,
					       cell->language.node, cell->language.line_path };

			if (cell->tally == events->each[event].tally)
				document_add_numbers(data, numbers, G_N_ELEMENTS(numbers));
		}
		g_string_append_c(data, ']');
	}
	g_string_append_c(data, ']');
}

static char *default_title(const struct events *events, const char *inputs)
{
	const struct profile *profile = events->profile;
	const struct profile_run *first = profile_run(profile, profile_run_end(profile) > 1);
	g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
	g_autofree char *target = target_name(profile, events->each->tally);
	GString *title = g_string_new(target ?: "Profile");

	for (profile_id id = 1; id < profile_run_end(profile); id++)
		g_hash_table_add(hosts, GUINT_TO_POINTER(profile_run(profile, id)->host));
	if (g_hash_table_size(hosts) > 1)
		g_string_append_printf(title, " on %u hosts", g_hash_table_size(hosts));
	else if (first->host)
		g_string_append_printf(title, " on %s", profile_string(profile, first->host));
	if (inputs)
		g_string_append_printf(title, ": %s", inputs);
	return g_string_free(title, FALSE);
}

/* Returns all of the data but the listings. */
static GString *stacks_data(const struct export_request *request, uint32_t *function_labels)
{
	const struct events *events = request->result->events;
	const struct profile *profile = events->profile;
	g_autoptr(StackTree) tree = stack_tree_create(profile, request->naming);
	g_autoptr(LanguageStacks) languages = language_stacks_create(tree);
	g_autoptr(Activities) activities = activities_create(tree, request->naming);
	struct gathering gathering = { .profile = profile,
				       .events = events,
				       .timeline = request->result->timeline,
				       .tree = tree,
				       .languages = languages,
				       .activities = activities };
	json_t *each = json_array();

	table_init(&gathering.cells, PAGE_CELL_SHAPE);
	table_init(&gathering.tasks, TASK_SHAPE);
	gather(&gathering, function_labels);
	for (size_t i = 0; i < events->count; i++)
		json_array_append_new(each, event_data(&gathering, &events->each[i],
						       input_warning(&request->result->input)));

	g_autoptr(json_t) fields =
		json_pack("{ss so so so so so}", "kind", "profile", "events", each, "activities",
			  activities_data(activities), "threads", threads_data(&gathering), "times",
			  times_data(request->result->timeline, events), "lost",
			  count_json(summarize(profile, NULL).counters[COUNTER_LOST]));
	g_autoptr(GArray) facts = label_facts_of_tree(tree);

	add_switch(fields, &gathering);

	GString *data = document_begin(fields, tree, facts);

	language_stacks_append_paths(data, languages);
	language_stacks_append_sources(data, languages, facts, request->sources);
	append_cells(data, &gathering, events);
	table_deinit(&gathering.cells);
	table_deinit(&gathering.tasks);
	return data;
}

static void write_page(GString *out, const struct export_request *request)
{
	const struct profile *profile = request->result->profile;
	size_t functions = profile_function_end(profile);
	g_autofree uint32_t *function_labels = g_new0(uint32_t, functions);
	g_autofree char *title = request->title ? g_strdup(request->title)
						: default_title(request->result->events, request->inputs);
	/* The stacks come first, since loading code can add inlined frames that `report` would not show. */
	g_autoptr(GString) data = stacks_data(request, function_labels);
	g_autoptr(json_t) listings = listings_data(request, function_labels, functions);

	text_append_json(g_string_append(data, ",\"listings\":"), listings, JSON_COMPACT);
	document_finish(out, data, title);
}

const struct exporter html_exporter = {
	.name = "html",
	.extensions = { ".html", ".htm" },
	.help = "an interactive flame graph in one file",
	.options = EXPORT_TAKES_TITLE | EXPORT_TAKES_CODE,
	.wants_all_events = true,
	.wants_timeline = true,
	.write = write_page,
};
