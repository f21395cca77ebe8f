#include "read/analysis/wall/wakers.h"

struct group_row {
	/* The key. Both strings are compared by their addresses. */
	const char *kind;
	const char *pool;
	uint64_t function;
	struct waker_group group;
};

#define GROUP_SHAPE ((struct table_shape){ sizeof(struct group_row), offsetof(struct group_row, group) })

struct wakers {
	const struct profile *profile;
	struct symbol_index *symbols;
	struct waits *waits;
	struct table groups;
	uint32_t *numbers; /* of groups, by waker */
	struct id_map *members;
	GStringChunk *pools;
};

static const char *const kind_names[WAKER_KIND_COUNT + 1] = {
	[WAKER_UNKNOWN] = "unknown",     [WAKER_THREAD] = "thread",    [WAKER_TIMER] = "timer",
	[WAKER_DISK] = "disk",           [WAKER_NETWORK] = "network",  [WAKER_INTERRUPT] = "interrupt",
	[WAKER_NOT_YET] = NOT_WOKEN_YET, [WAKER_KIND_COUNT] = "other",
};

struct wakers *wakers_create(const struct profile *profile, struct symbol_index *symbols, struct waits *waits)
{
	struct wakers *wakers = g_new(struct wakers, 1);

	*wakers = (struct wakers){ profile,
				   symbols,
				   waits,
				   .numbers = g_new0(uint32_t, profile_waker_end(profile)),
				   .members = id_map_create(),
				   .pools = g_string_chunk_new(256) };
	table_init(&wakers->groups, GROUP_SHAPE);
	return wakers;
}

void wakers_destroy(struct wakers *wakers)
{
	table_deinit(&wakers->groups);
	g_free(wakers->numbers);
	id_map_destroy(wakers->members);
	g_string_chunk_free(wakers->pools);
	g_free(wakers);
}

static uint32_t group_of_kind(struct wakers *wakers, const char *kind)
{
	return table_intern(&wakers->groups, GROUP_SHAPE, &(struct group_row){ kind, .group.kind = kind });
}

static uint32_t group_of_thread(struct wakers *wakers, const struct profile_waker *waker)
{
	g_autofree char *pool = thread_pool_name(wakers->profile, waker->thread);
	uint32_t function = waits_place(wakers->waits, waker->stack).functions[0];
	const char *kind = kind_names[WAKER_THREAD];
	struct group_row key = { kind,
				 g_string_chunk_insert_const(wakers->pools, pool),
				 function,
				 { kind, .function = function } };
	uint32_t number = table_intern(&wakers->groups, GROUP_SHAPE, &key);
	struct group_row *row = table_row(&wakers->groups, GROUP_SHAPE, number);

	thread_set_add(&row->group.threads, number, wakers->members, wakers->profile, waker->thread);
	return number;
}

uint32_t wakers_add(struct wakers *wakers, const struct tally_entry *entry)
{
	const struct profile_waker *waker = profile_waker(wakers->profile, entry->waker);
	uint32_t *number = &wakers->numbers[entry->waker];

	if (!state_is_blocked(entry->state))
		return group_of_kind(wakers, state_name(entry->state));
	if (!*number)
		*number = waker->kind == WAKER_THREAD
				  ? group_of_thread(wakers, waker)
				  : group_of_kind(wakers, kind_names[MIN(waker->kind, WAKER_KIND_COUNT)]);
	return *number;
}

const struct waker_group *wakers_group(const struct wakers *wakers, uint32_t number)
{
	return &((const struct group_row *)table_row(&wakers->groups, GROUP_SHAPE, number))->group;
}

static char *describe(const struct wakers *wakers, uint32_t number,
		      char *(*describe_threads)(const struct thread_set *, const struct profile *))
{
	const struct waker_group *group = wakers_group(wakers, number);

	if (!group->threads.count)
		return g_strdup_printf("[%s]", group->kind);

	g_autofree char *threads = describe_threads(&group->threads, wakers->profile);

	if (!group->function)
		return g_steal_pointer(&threads);
	return g_strdup_printf("%s in %s", symbol_index_symbol(wakers->symbols, group->function).name,
			       threads);
}

char *wakers_name(const struct wakers *wakers, uint32_t number)
{
	return describe(wakers, number, thread_set_name);
}

char *wakers_label(const struct wakers *wakers, uint32_t number)
{
	return describe(wakers, number, thread_set_label);
}
