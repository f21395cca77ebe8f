#include "profile/tally.h"

#include <stddef.h>

#include "profile/table.h"

#define ENTRY_SHAPE ((struct table_shape){ sizeof(struct tally_entry), offsetof(struct tally_entry, ticks) })
#define CPU_SHAPE ((struct table_shape){ sizeof(struct tally_cpu), offsetof(struct tally_cpu, ticks) })

G_STATIC_ASSERT(offsetof(struct tally_entry, lacks_runtime_frames) + 1 ==
		offsetof(struct tally_entry, ticks));

/* In a large table a lookup waits for memory twice. So entries wait here, to be fetched many at a time. */
#define MOST_WAITING 64

struct tally {
	struct tally_entry waiting[MOST_WAITING];
	size_t waiting_count;
	struct table entries;
	struct table cpus;
	uint64_t ticks;
	uint64_t weight;
	uint64_t skipped_ticks;
	uint64_t skipped_weight;
	bool has_overflowed;
	profile_id event;
	struct tally *by_task; /* or NULL */
};

struct tally *tally_create(void)
{
	struct tally *tally = g_new0(struct tally, 1);

	table_init(&tally->entries, ENTRY_SHAPE);
	table_init(&tally->cpus, CPU_SHAPE);
	return tally;
}

struct tally *tally_create_for(profile_id event)
{
	struct tally *tally = tally_create();

	tally->event = event;
	return tally;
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
		__builtin_prefetch(&((struct tally_entry *)table_row(table, ENTRY_SHAPE, *slots[i]))->weight);
	}
	for (size_t i = 0; i < tally->waiting_count; i++) {
		const struct tally_entry *more = &tally->waiting[i];
		uint32_t end = table->end, number = table_intern(table, ENTRY_SHAPE, more);
		struct tally_entry *entry = table_row(table, ENTRY_SHAPE, number);

		if (number < end) {
			entry->ticks += more->ticks;
			entry->weight += more->weight;
		}
	}
	tally->waiting_count = 0;
}

static inline void add_entry(struct tally *tally, struct tally_entry more)
{
	tally->ticks += more.ticks;
	tally->has_overflowed |= __builtin_add_overflow(tally->weight, more.weight, &tally->weight);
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

	cpu->ticks += more.ticks;
	cpu->weight += more.weight;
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
		.ticks = sample->ticks,
		.weight = sample->weight,
	};

	add_entry(tally, entry);
	add_cpu(tally, (struct tally_cpu){ sample->event, sample->cpu, sample->ticks, sample->weight });
}

void tally_skip(struct tally *tally, const struct profile_sample *sample)
{
	tally->skipped_ticks += sample->ticks;
	tally->has_overflowed |=
		__builtin_add_overflow(tally->skipped_weight, sample->weight, &tally->skipped_weight);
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

uint64_t tally_ticks(const struct tally *tally)
{
	return tally->ticks;
}

uint64_t tally_weight(const struct tally *tally)
{
	return tally->weight;
}

bool tally_has_overflowed(const struct tally *tally)
{
	return tally->has_overflowed || tally->weight + tally->skipped_weight < tally->weight;
}

profile_id tally_event(const struct tally *tally)
{
	return tally->event;
}

uint64_t tally_skipped_weight(const struct tally *tally)
{
	return tally->skipped_weight;
}

uint64_t tally_skipped_ticks(const struct tally *tally)
{
	return tally->skipped_ticks;
}
