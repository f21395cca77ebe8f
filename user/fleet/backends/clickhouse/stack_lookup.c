#include "fleet/backends/clickhouse/stack_lookup.h"

/*
 * Each day has its own copy, and hosts that met a stack at the same moment may each have sent it. Views name
 * a build after the first of its files that they meet, so the order must not be left to chance.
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

GArray *stacks_look_up(struct clickhouse *server, const struct scope *scope, struct id_map *ids,
		       struct profile *profile, GError **error)
{
	g_autoptr(GString) answer = fetch(server, scope, "stacks", STACK_COLUMNS, ids, error);
	g_autoptr(GArray) stacks = g_array_new(FALSE, TRUE, sizeof(struct stored_stack));
	g_autoptr(GArray) frame_lists = g_array_new(FALSE, TRUE, sizeof(struct cursor));
	g_autoptr(IdMap) locations = id_map_create();
	struct cursor rows = rows_of(answer);

	g_array_set_size(stacks, 1);
	g_array_set_size(frame_lists, 1);
	while (cursor_left(&rows)) {
		id_map_add(ids, cursor_uint(&rows, 8))->value = stacks->len;

		struct cursor frames;
		struct stored_stack stack = take_stack(&rows, profile, &frames);

		g_array_append_val(stacks, stack);
		g_array_append_val(frame_lists, frames);
		while (cursor_left(&frames))
			id_map_add(locations, cursor_uint(&frames, 8));
	}
	if (!answer || !rows_were_whole(&rows, error) || !all_were_found(ids, "stacks", error) ||
	    !look_up_frames(server, scope, locations, profile, error))
		return NULL;
	for (unsigned int i = 1; i < stacks->len; i++)
		g_array_index(stacks, struct stored_stack, i).stack =
			build_stack(profile, locations, g_array_index(frame_lists, struct cursor, i));
	return g_steal_pointer(&stacks);
}
