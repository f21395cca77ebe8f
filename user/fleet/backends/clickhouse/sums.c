#include "fleet/backends/clickhouse/sums.h"

G_STATIC_ASSERT(TASK_SUM_TRUNCATED == 1 && TASK_SUM_UNNAMED == 2);

#define STACK_CLASS "toUInt64((samples.stack IN truncated) + 2 * (samples.stack IN unnamed))"

/* The key is @id XOR @detail, and so gives back either from the other. */
struct grouping {
	const char *id;
	const char *detail;    /* or NULL */
	const char *condition; /* or NULL */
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

	add_set(grouping, "copies", scope->copies);
	return clickhouse_select(
		server, grouping->sets, error,
		"SELECT %s AS bucket%s, sum(samples.ticks)%s FROM windows ARRAY JOIN samples "
		"PREWHERE %s GROUP BY bucket",
		kept, id, scope->period ? "" : ", sum(samples.weight)", scope->condition);
}

static GArray *sum(struct clickhouse *server, const struct scope *scope, struct grouping *grouping,
		   GError **error)
{
	g_autoptr(GString) answer = ask(server, scope, grouping, error);
	g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct store_sum));
	struct cursor rows = rows_of(answer);
	uint64_t ticks = 0;

	while (cursor_left(&rows)) {
		uint64_t key = cursor_uint(&rows, 8);
		uint64_t id = grouping->detail ? cursor_uint(&rows, 8) : key;
		struct store_sum row = { key ? id : 0, key ^ id, .ticks = cursor_uint(&rows, 8) };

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
				     .condition = tasks ? "samples.task IN chosen_tasks" : NULL };

	if (tasks)
		add_set(&grouping, "chosen_tasks", tasks);
	return sum(server, scope, &grouping, error);
}

GArray *sum_by_task(struct clickhouse *server, const struct scope *scope, const struct id_map *tasks,
		    const struct stack_classes *classes, bool by_kernel, GError **error)
{
	struct grouping grouping = {
		.id = "samples.task",
		.detail = by_kernel ? "bitOr(" STACK_CLASS ", bitShiftLeft(cityHash64(kernel), 2))"
				    : STACK_CLASS,
		.condition = tasks ? "samples.stack NOT IN left_out AND samples.task IN chosen_tasks"
				   : "samples.stack NOT IN left_out",
		.sets = { { "left_out", classes->left_out },
			  { "truncated", classes->truncated },
			  { "unnamed", classes->unnamed } },
	};

	if (tasks)
		add_set(&grouping, "chosen_tasks", tasks);
	return sum(server, scope, &grouping, error);
}
