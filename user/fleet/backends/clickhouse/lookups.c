#include "fleet/backends/clickhouse/lookups.h"

#include <stddef.h>

#include "fleet/backends/clickhouse/window_rows.h"

#define MOST_NOTES 1000

/* The process that last had a PID and a name on a host. */
struct holder {
	profile_id host;
	uint32_t pid;
	profile_id name;
	uint32_t serial;
	profile_id container;
	bool has_tag;
};

#define HOLDER_SHAPE ((struct table_shape){ sizeof(struct holder), offsetof(struct holder, serial) })

struct numbering {
	struct id_map *first_runs; /* by host */
	struct id_map *serials;    /* by a hash of all that identifies a process in its own window */
	struct table holders;
};

static GString *select_nested(struct clickhouse *server, const struct scope *scope, const char *columns,
			      const char *nested, const char *ending, GError **error)
{
	return clickhouse_select(server, (struct id_set[]){ { "copies", scope->copies }, { 0 } }, error,
				 "SELECT %s FROM windows ARRAY JOIN %s PREWHERE %s %s", columns, nested,
				 scope->condition, ending);
}

/*
 * Tags tell processes apart exactly. Where a window has none, its process goes on from the last one of its
 * PID and name, unless they are in different containers. Tasks come in the order in which they were first
 * seen.
 */
static uint32_t serial_of(struct numbering *numbering, struct holder seen, uint64_t tag)
{
	uint64_t key = hash_add(hash_add(hash_seed, seen.host), seen.pid);
	struct id_entry *known = id_map_add(numbering->serials,
					    hash_add(key, tag ?: (uint64_t)seen.name << 32 | seen.container));
	struct holder *last = table_row(&numbering->holders, HOLDER_SHAPE,
					table_intern(&numbering->holders, HOLDER_SHAPE, &seen));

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
	struct profile_thread thread;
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
		numbering, (struct holder){ host, process.pid, process.name, .container = cgroup.container },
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
	table_init(&numbering.holders, HOLDER_SHAPE);
	while (cursor_left(&rows)) {
		struct id_entry *task = id_map_add(tasks, cursor_uint(&rows, 8));

		task->value = take_task(&rows, task->id, profile, &numbering);
	}
	table_deinit(&numbering.holders);
	return answer && rows_were_whole(&rows, error) ? g_steal_pointer(&tasks) : NULL;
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
			      "notes.text LIMIT " G_STRINGIFY(MOST_NOTES),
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
