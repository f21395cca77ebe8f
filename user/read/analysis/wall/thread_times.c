#include "read/analysis/wall/thread_times.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"
#include "read/analysis/target_name.h"

/* Fewer threads with like names are no pool, and each is shown by itself. */
#define SMALLEST_POOL 4
/* So is one with more of its pool's time than it would have in the smallest pool of equals. */
#define MOST_POOLED_SHARE 0.28
/* A thread with this share of its time in one wait does nothing else. */
#define SOLE_ACTIVITY_SHARE 0.9
#define LEAST_URGENCY 0.01
/* A chief wait lasts this share of the longest life, or else this long. */
#define LEAST_CHIEF_SHARE 0.05
#define LEAST_CHIEF_NS NS_PER_SECOND
/* Fewer ticks than this may be chance. */
#define LEAST_CHIEF_TICKS 5
/* If it is for a CPU, it also takes this share of its threads' time. */
#define LEAST_RUNNABLE_SHARE 0.2

struct activity_key {
	uint32_t group;
	struct wait wait;
};

#define ACTIVITY_SHAPE ((struct table_shape){ sizeof(struct activity_key), sizeof(struct activity_key) })

struct builder {
	struct thread_times *times;
	uint32_t *group_of; /* by thread: its group's index, plus 1 */
	struct table activity_keys;
	struct id_map *activity_members;
	struct id_map *shares; /* weights, by an activity's index and a share's number */
	/* On a whole machine most threads have nothing to do with the reader's question. */
	bool is_machine;
};

static void group_destroy(void *data)
{
	struct thread_group *group = data;

	g_ptr_array_unref(group->activities);
	g_free(group);
}

static uint32_t add_group(struct thread_times *times, bool is_idle)
{
	struct thread_group *group = g_new(struct thread_group, 1);

	*group = (struct thread_group){ .is_idle = is_idle, .activities = g_ptr_array_new() };
	g_ptr_array_add(times->groups, group);
	return times->groups->len;
}

/* Returns an array of thread ids for each pool. */
static GPtrArray *find_pools(const struct profile *profile, const struct tally *tally, const bool *idle)
{
	GPtrArray *pools = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) by_name = g_hash_table_new_full(hash_text, g_str_equal, g_free, NULL);
	g_autofree bool *listed = g_new0(bool, profile_thread_end(profile));
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		if (listed[entry->thread])
			continue;

		g_autofree char *name = thread_pool_name(profile, entry->thread);
		char *key = g_strdup_printf("%d%s", idle[entry->thread], name);
		GArray *pool = g_hash_table_lookup(by_name, key);

		if (!pool)
			g_ptr_array_add(pools, pool = g_array_new(FALSE, FALSE, sizeof(profile_id)));
		g_hash_table_insert(by_name, key, pool);
		g_array_append_val(pool, entry->thread);
		listed[entry->thread] = true;
	}
	return pools;
}

/* A server that forks has many brief namesakes, and must not be lost among them. */
static void split_pool(struct builder *builder, const GArray *pool, bool is_idle, const uint64_t *lives)
{
	struct thread_times *times = builder->times;
	const profile_id *threads = (profile_id *)pool->data;
	g_autoptr(IdMap) members = id_map_create();
	uint64_t all_lives = 0;
	uint32_t shared = 0;

	for (unsigned int i = 0; i < pool->len; i++)
		all_lives += lives[threads[i]];
	for (unsigned int i = 0; i < pool->len; i++) {
		bool is_alone = !is_idle && (pool->len < SMALLEST_POOL ||
					     lives[threads[i]] > MOST_POOLED_SHARE * all_lives);
		uint32_t number = is_alone || !shared ? add_group(times, is_idle) : shared;
		struct thread_group *group = times->groups->pdata[number - 1];

		shared = is_alone ? shared : number;
		builder->group_of[threads[i]] = number;
		thread_set_add(&group->threads, number, members, times->profile, threads[i]);
	}
}

static void form_groups(struct builder *builder, const struct tally *tally)
{
	struct thread_times *times = builder->times;
	g_autofree bool *idle = waits_find_idle_threads(times->index->waits, tally);
	g_autofree uint64_t *lives = g_new0(uint64_t, profile_thread_end(times->profile));
	g_autoptr(GPtrArray) pools = find_pools(times->profile, tally, idle);
	size_t count;

	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++) {
		lives[entry->thread] += entry->cost.weight;
		times->longest_life = MAX(times->longest_life, lives[entry->thread]);
	}
	for (unsigned int i = 0; i < pools->len; i++) {
		const GArray *pool = pools->pdata[i];

		split_pool(builder, pool, idle[g_array_index(pool, profile_id, 0)], lives);
	}
}

/* Returns the entry's key in @builder->shares. */
static uint64_t add_entry(struct builder *builder, const struct tally_entry *entry)
{
	struct thread_times *times = builder->times;
	struct activity_key key = { builder->group_of[entry->thread],
				    waits_describe(times->index->waits, entry) };
	uint32_t share = key.wait.place.functions[0];

	if (state_is_blocked(entry->state))
		share = wakers_add(times->index->wakers, entry);
	else
		key.wait.place = (struct place){ 0 };

	uint32_t index = table_intern(&builder->activity_keys, ACTIVITY_SHAPE, &key) - 1;
	struct thread_group *group = times->groups->pdata[key.group - 1];

	if (index == times->activities->len) {
		g_ptr_array_add(times->activities, g_memdup2(&(struct activity){ group, .wait = key.wait },
							     sizeof(struct activity)));
		g_ptr_array_add(group->activities, times->activities->pdata[index]);
	}

	struct activity *activity = times->activities->pdata[index];

	cost_add(&activity->cost, entry->cost);
	cost_add(&group->cost, entry->cost);
	thread_set_add(&activity->threads, index, builder->activity_members, times->profile, entry->thread);

	uint64_t share_key = (uint64_t)index << 32 | share;

	if (share)
		id_map_add(builder->shares, share_key)->value += entry->cost.weight;
	return share_key;
}

static void keep_heaviest_shares(const struct builder *builder)
{
	size_t count;

	for (const struct id_entry *entry = id_map_entries(builder->shares, &count); count--; entry++) {
		struct activity *activity = builder->times->activities->pdata[entry->id >> 32];
		struct share share = { (uint32_t)entry->id, entry->value };

		for (struct share *kept = activity->shares; kept < activity->shares + MOST_SHARES; kept++) {
			struct share lighter = *kept;

			if (share.weight <= lighter.weight)
				continue;
			*kept = share;
			share = lighter;
		}
	}
}

/* A waker's group has all the threads of one name, and most may have ended other waits than an activity's. */
static void find_waking_threads(struct thread_times *times, const struct tally *tally,
				const uint64_t *share_keys)
{
	g_autoptr(IdMap) members = id_map_create();
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (size_t i = 0; i < count; i++) {
		const struct profile_waker *waker = profile_waker(times->profile, entries[i].waker);
		uint32_t index = share_keys[i] >> 32;
		struct activity *activity = times->activities->pdata[index];

		if (state_is_blocked(entries[i].state) && waker->kind == WAKER_THREAD &&
		    activity->shares->number == (uint32_t)share_keys[i])
			thread_set_add(&activity->wakers, index, members, times->profile, waker->thread);
	}
}

/* Daemons spend their lives in some kinds of wait, and those must not crowd out the kinds that hurt. */
static double urgency_of(struct wait wait)
{
	if (wait.purpose == PURPOSE_WORK)
		return 0.02;
	if (wait.purpose == PURPOSE_UNCLEAR)
		return 0.05;
	switch (wait.kind) {
	case WAIT_SLEEP:
	case WAIT_POLL:
	case WAIT_CHILD:
	case WAIT_OTHER:
		return 0.25;
	case WAIT_CONDITION:
	case WAIT_FUTEX:
	case WAIT_SOCKET:
	case WAIT_PIPE:
		return 0.5;
	default:
		return 1;
	}
}

/* A shell, make or sudo only waits for its child. If that is recorded too, the child's rows say why. */
static bool is_wrapper(const struct builder *builder, const struct activity *activity)
{
	return activity->wait.kind == WAIT_CHILD && activity->wakers.count &&
	       builder->group_of[activity->wakers.first] &&
	       activity->cost.weight >= SOLE_ACTIVITY_SHARE * activity->group->cost.weight;
}

/* A machine has many threads that sit in one wait all day. That is amiss only for a lock, the disk or memory.
 */
static bool is_dormant(const struct builder *builder, const struct activity *activity)
{
	const struct share *share = activity->shares;

	return builder->is_machine && urgency_of(activity->wait) < 1 && activity->wait.kind > WAIT_CPU &&
	       share->weight >= SOLE_ACTIVITY_SHARE * activity->cost.weight && share->weight &&
	       g_str_equal(wakers_group(builder->times->index->wakers, share->number)->kind, NOT_WOKEN_YET);
}

#define FALLING(field) ((a->field < b->field) - (a->field > b->field))

static int most_interesting_first(const void *left, const void *right)
{
	const struct activity *a = *(void *const *)left, *b = *(void *const *)right;

	return FALLING(interest);
}

static int heaviest_activity_first(const void *left, const void *right)
{
	const struct activity *a = *(void *const *)left, *b = *(void *const *)right;

	return FALLING(cost.weight);
}

static int heaviest_group_first(const void *left, const void *right)
{
	const struct thread_group *a = *(void *const *)left, *b = *(void *const *)right;

	return FALLING(cost.weight);
}

/* The root is a middle way between a pool's total time, which would bury one stuck thread, and its mean. */
static void put_in_order(const struct builder *builder)
{
	struct thread_times *times = builder->times;

	for (unsigned int i = 0; i < times->activities->len; i++) {
		struct activity *activity = times->activities->pdata[i];

		activity->is_dormant = is_dormant(builder, activity);

		double urgency = activity->is_dormant || is_wrapper(builder, activity)
					 ? LEAST_URGENCY
					 : urgency_of(activity->wait);

		activity->interest = urgency * activity->cost.weight / sqrt(activity->threads.count);
	}
	g_ptr_array_sort(times->activities, most_interesting_first);
	g_ptr_array_sort(times->groups, heaviest_group_first);
	for (unsigned int i = 0; i < times->groups->len; i++)
		g_ptr_array_sort(((struct thread_group *)times->groups->pdata[i])->activities,
				 heaviest_activity_first);
}

struct thread_times *thread_times_create(const struct profile *profile, const struct tally *tally,
					 struct naming naming)
{
	struct thread_times *times = g_new0(struct thread_times, 1);
	g_autofree uint32_t *group_of = g_new0(uint32_t, profile_thread_end(profile));
	g_autoptr(IdMap) members = id_map_create();
	g_autoptr(IdMap) shares = id_map_create();
	struct builder builder = { times, group_of, .activity_members = members, .shares = shares };
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);
	g_autofree uint64_t *share_keys = g_new(uint64_t, count);

	times->profile = profile;
	times->index = wait_index_create(profile, tally, naming);
	times->groups = g_ptr_array_new_with_free_func(group_destroy);
	times->activities = g_ptr_array_new_with_free_func(g_free);
	builder.is_machine = is_whole_machine(profile, tally);
	form_groups(&builder, tally);
	table_init(&builder.activity_keys, ACTIVITY_SHAPE);
	for (size_t i = 0; i < count; i++)
		share_keys[i] = add_entry(&builder, &entries[i]);
	table_deinit(&builder.activity_keys);
	keep_heaviest_shares(&builder);
	find_waking_threads(times, tally, share_keys);
	put_in_order(&builder);
	return times;
}

void thread_times_destroy(struct thread_times *times)
{
	g_ptr_array_unref(times->activities);
	g_ptr_array_unref(times->groups);
	wait_index_destroy(times->index);
	g_free(times);
}

static bool is_holdup(const struct activity *activity)
{
	return activity->wait.kind != WAIT_NONE && activity->wait.purpose != PURPOSE_WORK &&
	       !activity->is_dormant;
}

/* Any thread is runnable now and then, and a wait that its thread's longest dwarfs explains little. */
static bool may_be_chief(const struct thread_times *times, const struct activity *activity)
{
	const struct thread_group *group = activity->group;
	uint64_t weight = activity->cost.weight, longest = 0;

	for (unsigned int i = 0; !longest && i < group->activities->len; i++) {
		const struct activity *other = group->activities->pdata[i];

		longest = is_holdup(other) ? other->cost.weight : 0;
	}
	if (activity->wait.kind == WAIT_CPU && weight < LEAST_RUNNABLE_SHARE * group->cost.weight)
		return false;
	return activity->cost.ticks >= LEAST_CHIEF_TICKS && weight >= longest / 4 &&
	       weight >= MIN(LEAST_CHIEF_SHARE * times->longest_life, LEAST_CHIEF_NS);
}

const struct activity *thread_times_chief_wait(const struct thread_times *times)
{
	for (unsigned int i = 0; i < times->activities->len; i++) {
		const struct activity *activity = times->activities->pdata[i];

		if (is_holdup(activity) && !activity->group->is_idle && may_be_chief(times, activity))
			return activity;
	}
	return NULL;
}

char *chief_wait_function(const struct profile *profile, const struct tally *tally, struct naming naming)
{
	g_autoptr(ThreadTimes) times = thread_times_create(profile, tally, naming);
	const struct activity *chief = thread_times_chief_wait(times);
	uint32_t function = chief ? chief->wait.place.functions[0] : 0;

	return function ? g_strdup(symbol_index_symbol(times->index->symbols, function).name) : NULL;
}
