#include "profile/tally.h"

#include "base/table.h"

#define ENTRY_SHAPE ((struct table_shape){ sizeof(struct tally_entry), offsetof(struct tally_entry, cost) })
#define CPU_SHAPE ((struct table_shape){ sizeof(struct tally_cpu), offsetof(struct tally_cpu, cost) })

G_STATIC_ASSERT(offsetof(struct tally_entry, unused) + 3 == offsetof(struct tally_entry, cost));

/* In a large table a lookup waits for memory twice. So entries wait here, to be fetched many at a time. */
#define MOST_WAITING 64

struct tally {
	struct tally_entry waiting[MOST_WAITING];
	size_t waiting_count;
	struct table entries;
	struct table cpus;
	struct cost cost;
	struct cost skipped;
	bool has_overflowed;
	profile_id event;
	struct tally *by_task; /* or NULL */
	const struct input_facts *input;
};

struct tally *tally_create_for(profile_id event)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->event = event;
	table_init(&tally->entries, ENTRY_SHAPE);
	table_init(&tally->cpus, CPU_SHAPE);
	return tally;
}

struct tally *tally_create(void)
{
	return tally_create_for(0);
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	tally_destroy(tally->by_task);
	table_deinit(&tally->entries);
	table_deinit(&tally->cpus);
	g_free(tally);
}

struct tally *tally_split_tasks(struct tally *tally)
{
	if (!tally->by_task)
		tally->by_task = tally_create_for(tally->event);
	return tally->by_task;
}

const struct tally *tally_by_task(const struct tally *tally)
{
	return tally->by_task ?: tally;
}

static void settle(struct tally *tally)
{
	struct table *table = &tally->entries;
	const uint32_t *slots[MOST_WAITING];

	for (size_t i = 0; i < tally->waiting_count; i++) {
		slots[i] = &table->slots[table_hash(ENTRY_SHAPE, &tally->waiting[i]) & table->slot_mask];
		__builtin_prefetch(slots[i]);
	}
	for (size_t i = 0; i < tally->waiting_count; i++) {
		__builtin_prefetch(table_row(table, ENTRY_SHAPE, *slots[i]));
		__builtin_prefetch(
			&((struct tally_entry *)table_row(table, ENTRY_SHAPE, *slots[i]))->cost.weight);
	}
	for (size_t i = 0; i < tally->waiting_count; i++) {
		const struct tally_entry *more = &tally->waiting[i];
		uint32_t end = table->end, number = table_intern(table, ENTRY_SHAPE, more);
		struct tally_entry *entry = table_row(table, ENTRY_SHAPE, number);

		if (number < end)
			cost_add(&entry->cost, more->cost);
	}
	tally->waiting_count = 0;
}

static inline void add_entry(struct tally *tally, struct tally_entry more)
{
	tally->has_overflowed |= more.cost.weight > UINT64_MAX - tally->cost.weight;
	cost_add(&tally->cost, more.cost);
	tally->event = tally->event ?: more.event;
	tally->waiting[tally->waiting_count++] = more;
	if (tally->waiting_count == MOST_WAITING)
		settle(tally);
}

static inline void add_cpu(struct tally *tally, struct tally_cpu more)
{
	struct tally_cpu key = { .event = more.event, .cpu = more.cpu };
	struct tally_cpu *cpu =
		table_row(&tally->cpus, CPU_SHAPE, table_intern(&tally->cpus, CPU_SHAPE, &key));

	cost_add(&cpu->cost, more.cost);
}

void tally_add(struct tally *tally, const struct profile_sample *sample)
{
	struct tally_entry entry = {
		.event = sample->event,
		.thread = sample->thread,
		.stack = sample->stack,
		.stop = sample->stop,
		.has_user_stack = sample->has_user_stack,
		.unwound_in_kernel = sample->unwound_in_kernel,
		.lacks_runtime_frames = sample->lacks_runtime_frames,
		.waker = sample->waker,
		.state = sample->state,
		.cost = { sample->ticks, sample->weight },
	};

	add_entry(tally, entry);
	add_cpu(tally, (struct tally_cpu){ sample->event, sample->cpu, entry.cost });
}

void tally_skip(struct tally *tally, const struct profile_sample *sample)
{
	tally->has_overflowed |= sample->weight > UINT64_MAX - tally->skipped.weight;
	cost_add(&tally->skipped, (struct cost){ sample->ticks, sample->weight });
}

void tally_skip_rest(struct tally *tally, const struct profile_sample *whole,
		     const struct profile_sample *part)
{
	tally_skip(tally, &(struct profile_sample){ .ticks = whole->ticks - part->ticks,
						    .weight = whole->weight - part->weight });
}

void tally_distribute(const struct tally *tally, struct tally *const *by_event)
{
	size_t count;
	const struct tally_entry *entries = tally_entries(tally, &count);

	for (size_t i = 0; i < count; i++) {
		if (by_event[entries[i].event])
			add_entry(by_event[entries[i].event], entries[i]);
	}

	const struct tally_cpu *cpus = tally_cpus(tally, &count);

	for (size_t i = 0; i < count; i++) {
		if (by_event[cpus[i].event])
			add_cpu(by_event[cpus[i].event], cpus[i]);
	}
}

const struct tally_entry *tally_entries(const struct tally *tally, size_t *count)
{
	settle((struct tally *)tally);
	*count = tally->entries.end - 1;
	return table_row(&tally->entries, ENTRY_SHAPE, 1);
}

const struct tally_cpu *tally_cpus(const struct tally *tally, size_t *count)
{
	*count = tally->cpus.end - 1;
	return table_row(&tally->cpus, CPU_SHAPE, 1);
}

struct cost tally_cost(const struct tally *tally)
{
	return tally->cost;
}

struct cost tally_skipped(const struct tally *tally)
{
	return tally->skipped;
}

bool tally_has_overflowed(const struct tally *tally)
{
	return tally->has_overflowed || tally->skipped.weight > UINT64_MAX - tally->cost.weight;
}

profile_id tally_event(const struct tally *tally)
{
	return tally->event;
}

const struct input_facts *tally_input(const struct tally *tally)
{
	return tally->input;
}

void tally_set_input(struct tally *tally, const struct input_facts *input)
{
	for (; tally; tally = tally->by_task)
		tally->input = input;
}
