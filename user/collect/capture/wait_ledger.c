#include "collect/capture/wait_ledger.h"

#include "base/clock.h"

#define MEMORY_NS (60 * NS_PER_SECOND)

struct entry {
	uint64_t last_tick;
	uint64_t entered_at;
	bool has_ended;
};

struct wait_ledger {
	GHashTable *threads; /* by id: a struct entry */
};

struct wait_ledger *wait_ledger_create(void)
{
	struct wait_ledger *ledger = g_new(struct wait_ledger, 1);

	ledger->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return ledger;
}

void wait_ledger_destroy(struct wait_ledger *ledger)
{
	g_hash_table_unref(ledger->threads);
	g_free(ledger);
}

static void keep_last(struct sampled_wait *wait, uint64_t ticks)
{
	wait->runnable_ticks = MIN(wait->runnable_ticks, ticks);
	wait->blocked_ticks = MIN(wait->blocked_ticks, ticks - wait->runnable_ticks);
}

void wait_ledger_enter(struct wait_ledger *ledger, uint32_t tid, struct sampled_wait *wait, bool has_ended,
		       uint64_t now)
{
	/* Threads outside our PID namespace cannot be told apart, so only their ended waits count. */
	if (!tid) {
		keep_last(wait, has_ended ? UINT64_MAX : 0);
		return;
	}

	struct entry *entry = g_hash_table_lookup(ledger->threads, GUINT_TO_POINTER(tid));

	if (!entry) {
		entry = g_new0(struct entry, 1);
		g_hash_table_insert(ledger->threads, GUINT_TO_POINTER(tid), entry);
	} else if (!entry->has_ended || !has_ended) {
		/* Two ended waits never overlap, and one may stand for more ticks than it has numbers. */
		keep_last(wait, wait->last_tick - MIN(entry->last_tick, wait->last_tick));
	}
	if (has_ended || wait->last_tick > entry->last_tick)
		*entry = (struct entry){ MAX(wait->last_tick, entry->last_tick), now, has_ended };
}

static gboolean is_old(void *tid G_GNUC_UNUSED, void *value, void *now)
{
	const struct entry *entry = value;

	return entry->has_ended && entry->entered_at + MEMORY_NS < *(const uint64_t *)now;
}

void wait_ledger_expire(struct wait_ledger *ledger, uint64_t now)
{
	g_hash_table_foreach_remove(ledger->threads, is_old, &now);
}
