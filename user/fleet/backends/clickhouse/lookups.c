#include "fleet/backends/clickhouse/lookups.h"

#include "fleet/backends/clickhouse/window_rows.h"
#include "profile/labels.h"

/* Tasks and notes */

#define MOST_READ_NOTES 1000

/* The process that last had a PID and a name on a host. */
struct pid_owner {
	profile_id host;
	uint32_t pid;
	profile_id name;
	uint32_t serial;
	profile_id container;
	bool has_tag;
};

#define OWNER_SHAPE ((struct table_shape){ sizeof(struct pid_owner), offsetof(struct pid_owner, serial) })

struct numbering {
	struct id_map *first_runs; /* by host */
	struct id_map *serials;    /* by a hash of all that identifies a process in its own window */
	struct table owners;
};

static GString *select_nested(struct clickhouse *server, const struct scope *scope, const char *columns,
			      const char *nested, const char *ending, GError **error)
{
	return clickhouse_select(server, (struct id_set[]){ { "copies", scope->copies }, { 0 } }, error,
				 "SELECT %s FROM windows ARRAY JOIN %s PREWHERE %s %s", columns, nested,
				 scope->condition, ending);
}

/*
 * A tag in a task's id identifies its process exactly. A task without one is taken to continue the last
 * process that had its PID and name, unless their containers differ. So tasks must come in order of time.
 */
static uint32_t serial_of(struct numbering *numbering, struct pid_owner seen, uint64_t tag)
{
	uint64_t key = hash_add(hash_add(hash_seed, seen.host), seen.pid);
	struct id_entry *known = id_map_add(numbering->serials,
					    hash_add(key, tag ?: (uint64_t)seen.name << 32 | seen.container));
	struct pid_owner *last = table_intern_row(&numbering->owners, OWNER_SHAPE, &seen);

	if (known->value)
		return known->value;
	if (!last->serial || (tag && last->has_tag) ||
	    (last->container && seen.container && last->container != seen.container)) {
		*last = seen;
		last->serial = numbering->serials->table.end;
	}
	last->has_tag |= tag != 0;
	last->container = seen.container ?: last->container;
	return known->value = last->serial;
}

/* The answer's columns after the id are the very bytes that the id was made of. */
static profile_id take_task(struct cursor *rows, uint64_t id, struct profile *profile,
			    struct numbering *numbering)
{
	const uint8_t *content = rows->at;
	profile_id host = take_string(rows, profile);
	struct profile_process process = { .run = id_map_value(numbering->first_runs, host) };
	struct profile_thread thread = { 0 };
	struct profile_cgroup cgroup;

	process.pid = cursor_uint(rows, 4);
	thread.tid = cursor_uint(rows, 4);
	process.name = take_string(rows, profile);
	thread.name = take_string(rows, profile);
	cgroup.path = take_string(rows, profile);
	cgroup.container = take_string(rows, profile);
	cgroup.unit = take_string(rows, profile);
	if (rows->failed)
		return 0;

	uint64_t tag = id ^ content_id(content, rows->at - content);

	process.serial = serial_of(
		numbering,
		(struct pid_owner){ host, process.pid, process.name, .container = cgroup.container },
		tag & TASK_TAG_CHECK_BITS ? 0 : tag);
	thread.process = profile_add_process(profile, &process);
	thread.cgroup = profile_add_cgroup(profile, &cgroup);
	return profile_add_thread(profile, &thread);
}

struct id_map *tasks_look_up(struct clickhouse *server, const struct scope *scope, struct profile *profile,
			     GError **error)
{
	g_autoptr(GString) answer =
		select_nested(server, scope,
			      "tasks.id, any(host), any(tasks.pid), any(tasks.tid), any(tasks.process), "
			      "any(tasks.thread), any(tasks.cgroup), any(tasks.container), any(tasks.unit)",
			      "tasks", "GROUP BY tasks.id ORDER BY min(start_ns), tasks.id", error);
	g_autoptr(IdMap) first_runs = id_map_create();
	g_autoptr(IdMap) serials = id_map_create();
	g_autoptr(IdMap) tasks = id_map_create();
	struct numbering numbering = { .first_runs = first_runs, .serials = serials };
	struct cursor rows = rows_of(answer);

	for (profile_id run = profile_run_end(profile); --run;)
		id_map_add(first_runs, profile_run(profile, run)->host)->value = run;
	table_init(&numbering.owners, OWNER_SHAPE);
	while (cursor_left(&rows)) {
		struct id_entry *task = id_map_add(tasks, cursor_uint(&rows, 8));

		task->value = take_task(&rows, task->id, profile, &numbering);
	}
	table_deinit(&numbering.owners);
	return answer && rows_were_whole(&rows, error) ? g_steal_pointer(&tasks) : NULL;
}

#define TASK_AND_USER "bitXor(samples.task, cityHash64(samples.uid, samples.user))"

struct id_map *tasks_split_by_user(struct clickhouse *server, const struct scope *scope,
				   const struct id_map *tasks, struct profile *profile, uint64_t *unknown,
				   GError **error)
{
	g_autoptr(GString) answer = select_nested(
		server, scope,
		TASK_AND_USER
		" AS split_id, any(samples.task), any(samples.uid), any(samples.user), sum(samples.ticks)",
		"samples", "GROUP BY split_id ORDER BY split_id", error);
	g_autoptr(IdMap) split = id_map_create();
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows)) {
		uint64_t id = cursor_uint(&rows, 8);
		struct profile_thread thread =
			*profile_thread(profile, id_map_value(tasks, cursor_uint(&rows, 8)));

		thread.uid = cursor_uint(&rows, 4);
		thread.user = take_string(&rows, profile);
		id_map_add(split, id)->value = profile_add_thread(profile, &thread);

		uint64_t ticks = cursor_uint(&rows, 8);

		*unknown += thread.user ? 0 : ticks;
	}
	return answer && rows_were_whole(&rows, error) ? g_steal_pointer(&split) : NULL;
}

bool hosts_change_kernel(const struct profile *profile)
{
	g_autoptr(IdMap) first_runs = id_map_create();

	for (profile_id id = 1; id < profile_run_end(profile); id++) {
		struct id_entry *first = id_map_add(first_runs, profile_run(profile, id)->host);

		first->value = first->value ?: id;
		if (profile_run(profile, first->value)->kernel != profile_run(profile, id)->kernel)
			return true;
	}
	return false;
}

profile_id task_under_kernel(struct profile *profile, profile_id id, uint64_t kernel)
{
	struct profile_thread thread = *profile_thread(profile, id);
	struct profile_process process = *profile_process(profile, thread.process);

	/* The store has no start times, so the field is free to keep the rows apart. */
	process.start_ns = kernel;
	thread.process = profile_add_process(profile, &process);
	return profile_add_thread(profile, &thread);
}

struct id_map *thread_names_look_up(struct clickhouse *server, const struct scope *scope,
				    struct profile *profile, GError **error)
{
	g_autoptr(GString) answer = select_nested(server, scope, "DISTINCT tasks.thread", "tasks", "", error);
	g_autoptr(IdMap) names = id_map_create();
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows)) {
		g_autofree char *name = take_text(&rows);

		id_map_add(names, content_id(name, strlen(name)))->value = profile_add_string(profile, name);
	}
	return answer && rows_were_whole(&rows, error) ? g_steal_pointer(&names) : NULL;
}

bool notes_look_up(struct clickhouse *server, const struct scope *scope, struct profile *profile,
		   GError **error)
{
	g_autoptr(GString) answer =
		select_nested(server, scope, "notes.process, notes.text", "notes",
			      "GROUP BY notes.process, notes.text ORDER BY count() DESC, notes.process, "
			      "notes.text LIMIT " G_STRINGIFY(MOST_READ_NOTES),
			      error);
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows)) {
		profile_id name = take_string(&rows, profile);
		struct profile_note note = { .run = 1, .text = take_string(&rows, profile) };

		note.process = name ? pooled_process(profile, name) : 0;
		profile_add_note(profile, &note);
	}
	return answer && rows_were_whole(&rows, error);
}

profile_id pooled_process(struct profile *profile, profile_id name)
{
	return profile_add_process(
		profile,
		&(struct profile_process){ .run = 1, .is_pool = true, .serial = name, .name = name });
}

/* Sums of samples */

G_STATIC_ASSERT(TASK_SUM_TRUNCATED == 1 && TASK_SUM_UNNAMED == 2);

#define PASSES_ON_STACKS "samples.stack NOT IN left_out"
#define PASSES_ON_TASKS "samples.task IN chosen_tasks"
#define STACK_CLASS "toUInt64((samples.stack IN truncated) + 2 * (samples.stack IN unnamed))"

/* Samples are grouped by one key, @id XOR @detail, which costs the database a fifth of what two would. */
struct grouping {
	const char *slice; /* an expression, or NULL to sum over all the time */
	const char *id;
	const char *detail;         /* or NULL */
	const char *condition;      /* or NULL */
	const struct id_map *tasks; /* the set "chosen_tasks", or NULL */
	struct id_set sets[6];
};

static void add_set(struct grouping *grouping, const char *name, const struct id_map *ids)
{
	struct id_set *set = grouping->sets;

	while (set->name)
		set++;
	*set = (struct id_set){ name, ids };
}

/* What a filter leaves out is summed too, under key 0: reports state it, and the check needs it. */
static GString *ask(struct clickhouse *server, const struct scope *scope, struct grouping *grouping,
		    GError **error)
{
	g_autofree char *key = grouping->detail
				       ? g_strdup_printf("bitXor(%s, %s)", grouping->id, grouping->detail)
				       : g_strdup(grouping->id);
	g_autofree char *kept =
		grouping->condition ? g_strdup_printf("%s * (%s)", key, grouping->condition) : g_strdup(key);
	g_autofree char *id = grouping->detail ? g_strdup_printf(", any(%s)", grouping->id) : g_strdup("");
	g_autofree char *slice =
		grouping->slice ? g_strdup_printf("toUInt32(%s) AS slice, ", grouping->slice) : g_strdup("");
	g_autoptr(GString) columns = g_string_new(NULL);

	g_string_printf(columns, "%s AS bucket%s", kept, id);
	if (scope->by_user)
		g_string_replace(columns, "samples.task", TASK_AND_USER, 0);
	if (grouping->tasks)
		add_set(grouping, "chosen_tasks", grouping->tasks);
	add_set(grouping, "copies", scope->copies);
	return clickhouse_select(server, grouping->sets, error,
				 "SELECT %s%s, sum(samples.ticks)%s FROM windows ARRAY JOIN samples "
				 "PREWHERE %s GROUP BY bucket%s",
				 slice, columns->str, scope->period ? "" : ", sum(samples.weight)",
				 scope->condition, *slice ? ", slice" : "");
}

static GArray *sum(struct clickhouse *server, const struct scope *scope, struct grouping *grouping,
		   GError **error)
{
	g_autoptr(GString) answer = ask(server, scope, grouping, error);
	g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct store_sum));
	struct cursor rows = rows_of(answer);
	uint64_t ticks = 0;

	while (cursor_left(&rows)) {
		uint32_t slice = grouping->slice ? cursor_uint(&rows, 4) : 0;
		uint64_t key = cursor_uint(&rows, 8);
		uint64_t id = grouping->detail ? cursor_uint(&rows, 8) : key;
		struct store_sum row = { key ? id : 0, key ^ id, .ticks = cursor_uint(&rows, 8),
					 .slice = slice };

		row.weight = scope->period ? row.ticks * scope->period : cursor_uint(&rows, 8);
		ticks += row.ticks;
		g_array_append_val(sums, row);
	}
	if (!answer || !rows_were_whole(&rows, error) || !scope_check_ticks(scope, ticks, error))
		return NULL;
	return g_steal_pointer(&sums);
}

GArray *sum_by_stack(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		     bool by_thread_name, GError **error)
{
	struct grouping grouping = { .id = "samples.stack",
				     .detail = by_thread_name ? "samples.thread" : NULL,
				     .condition = tasks ? PASSES_ON_TASKS : NULL,
				     .tasks = tasks };

	return sum(server, scope, &grouping, error);
}

GArray *sum_by_time(struct clickhouse *server, const struct scope *scope, struct time_grouping by,
		    GError **error)
{
	g_autofree char *class = g_strdup_printf("toUInt64(1 + samples.stack %% %u)", by.classes);
	struct grouping grouping = { .slice = by.slice,
				     .id = by.classes ? class : "samples.stack",
				     .detail = by.by_thread_name ? "samples.thread" : NULL,
				     .condition = by.tasks ? PASSES_ON_STACKS " AND " PASSES_ON_TASKS
							   : PASSES_ON_STACKS,
				     .tasks = by.tasks,
				     .sets = { { "left_out", by.left_out } } };

	return sum(server, scope, &grouping, error);
}

uint64_t labels_hash(const struct profile *profile, profile_id run)
{
	g_auto(GStrv) labels = run_labels(profile, run);
	g_autofree char *joined = g_strjoinv("\n", labels);

	return content_id(joined, strlen(joined)) << 2;
}

#define CLASS_AND_HASH(hash) "bitOr(" STACK_CLASS ", bitShiftLeft(" hash ", 2))"

GArray *sum_by_task(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		    const struct stack_classes *classes, enum task_split split, GError **error)
{
	static const char *const details[] = {
		[SPLIT_BY_NOTHING] = STACK_CLASS,
		[SPLIT_BY_KERNEL] = CLASS_AND_HASH("cityHash64(kernel)"),
		[SPLIT_BY_LABELS] =
			CLASS_AND_HASH("reinterpretAsUInt64(SHA256(arrayStringConcat(labels, '\\n')))"),
	};
	struct grouping grouping = {
		.id = "samples.task",
		.detail = details[split],
		.condition = tasks ? PASSES_ON_STACKS " AND " PASSES_ON_TASKS : PASSES_ON_STACKS,
		.tasks = tasks,
		.sets = { { "left_out", classes->left_out },
			  { "truncated", classes->truncated },
			  { "unnamed", classes->unnamed } },
	};

	return sum(server, scope, &grouping, error);
}

/* Stacks */

/*
 * A row may be stored many times: once a day, and by each host that sent it at the same moment. Rows are
 * sorted, because views name a build after the first of its files, which must not be left to chance.
 */
static GString *fetch(struct clickhouse *server, const struct scope *scope, const char *table,
		      const char *columns, const struct id_map *ids, GError **error)
{
	return clickhouse_select(server, (struct id_set[]){ { "wanted", ids }, { 0 } }, error,
				 "SELECT %s FROM %s WHERE %s AND id IN wanted ORDER BY id LIMIT 1 BY id",
				 columns, table, scope->days);
}

static bool all_were_found(const struct id_map *ids, const char *noun, GError **error)
{
	size_t count, missing = 0;

	for (const struct id_entry *entry = id_map_entries(ids, &count); count--; entry++)
		missing += !entry->value;
	if (missing)
		g_set_error(
			error, STORE_CHANGED, 0,
			"the store lacks %zu of the %s that these windows use. If a server has lost data, "
			"`sysprof fleet push` the hosts' recordings again, or ask about another day",
			missing, noun);
	return !missing;
}

/* The values of @ids become locations. */
static bool look_up_frames(struct clickhouse *server, const struct scope *scope, struct id_map *ids,
			   struct profile *profile, GError **error)
{
	g_autoptr(GString) answer = fetch(server, scope, "frames", FRAME_COLUMNS, ids, error);
	struct cursor rows = rows_of(answer);

	while (cursor_left(&rows)) {
		struct id_entry *frame = id_map_add(ids, cursor_uint(&rows, 8));

		frame->value = take_frame(&rows, profile);
	}
	return answer && rows_were_whole(&rows, error) && all_were_found(ids, "frames", error);
}

static profile_id build_stack(struct profile *profile, const struct id_map *locations, struct cursor frames)
{
	struct profile_stack stack = { 0 };

	while (cursor_left(&frames)) {
		stack.location = id_map_find(locations, cursor_uint(&frames, 8))->value;
		stack.caller = profile_add_stack(profile, &stack);
	}
	return stack.caller;
}

/* What a row refers to, until its frames have been fetched. */
struct stack_parts {
	struct cursor frames;
	struct stored_waker waker;
};

static void want_frames(struct id_map *locations, struct cursor frames)
{
	while (cursor_left(&frames))
		id_map_add(locations, cursor_uint(&frames, 8));
}

static profile_id build_waker(struct profile *profile, const struct id_map *locations,
			      const struct stored_waker *stored)
{
	struct profile_waker waker = { .kind = stored->kind };

	if (stored->kind == WAKER_THREAD) {
		struct profile_thread thread = { .process = pooled_process(profile, stored->process_name),
						 .name = stored->thread_name };

		waker.thread = profile_add_thread(profile, &thread);
		waker.stack = build_stack(profile, locations, stored->frames);
	}
	return stored->kind ? profile_add_waker(profile, &waker) : 0;
}

GArray *stacks_look_up(struct clickhouse *server, const struct scope *scope, struct id_map *ids,
		       struct profile *profile, GError **error)
{
	bool has_waits = profile_has_waits(profile);
	g_autoptr(GString) answer =
		fetch(server, scope, "stacks", has_waits ? STACK_COLUMNS ", " WAIT_COLUMNS : STACK_COLUMNS,
		      ids, error);
	g_autoptr(GArray) stacks = g_array_new(FALSE, TRUE, sizeof(struct stored_stack));
	g_autoptr(GArray) all_parts = g_array_new(FALSE, TRUE, sizeof(struct stack_parts));
	g_autoptr(IdMap) locations = id_map_create();
	struct cursor rows = rows_of(answer);

	g_array_set_size(stacks, 1);
	g_array_set_size(all_parts, 1);
	while (cursor_left(&rows)) {
		id_map_add(ids, cursor_uint(&rows, 8))->value = stacks->len;

		struct stack_parts parts = { 0 };
		struct stored_stack stack = take_stack(&rows, profile, &parts.frames);

		if (has_waits)
			parts.waker = take_wait(&rows, profile, &stack);
		g_array_append_val(stacks, stack);
		g_array_append_val(all_parts, parts);
		want_frames(locations, parts.frames);
		want_frames(locations, parts.waker.frames);
	}
	if (!answer || !rows_were_whole(&rows, error) || !all_were_found(ids, "stacks", error) ||
	    !look_up_frames(server, scope, locations, profile, error))
		return NULL;
	for (unsigned int i = 1; i < stacks->len; i++) {
		struct stored_stack *stack = &g_array_index(stacks, struct stored_stack, i);
		const struct stack_parts *parts = &g_array_index(all_parts, struct stack_parts, i);

		stack->stack = build_stack(profile, locations, parts->frames);
		stack->waker = build_waker(profile, locations, &parts->waker);
	}
	return g_steal_pointer(&stacks);
}
