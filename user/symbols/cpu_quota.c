#include "symbols/cpu_quota.h"

#include "base/clock.h"

/* One nanosecond of work is paid for once this many have passed. */
#define REPAYMENT 2
/* Reading the CPU clock is a system call, which costs as much as a usual lookup. So it is read only this
 * often, and the thread is assumed to be running in between. */
#define READING_LASTS_NS (NS_PER_MS / 4)

struct cpu_quota {
	uint64_t burst_ns;
	const struct debug_search *search;
	GHashTable *paid_at; /* by owner: when all its work so far will have been paid for */
	uint64_t cpu_ns;
	uint64_t cpu_read_at;
};

struct cpu_quota *cpu_quota_create(uint64_t burst_ns, const struct debug_search *search)
{
	struct cpu_quota *quota = g_new(struct cpu_quota, 1);

	*quota = (struct cpu_quota){ .burst_ns = burst_ns,
				     .search = search,
				     .paid_at = g_hash_table_new(NULL, NULL) };
	return quota;
}

void cpu_quota_destroy(struct cpu_quota *quota)
{
	g_hash_table_unref(quota->paid_at);
	g_free(quota);
}

static uint64_t work_ns(struct cpu_quota *quota, uint64_t now)
{
	if (now - quota->cpu_read_at > READING_LASTS_NS) {
		quota->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		quota->cpu_read_at = now;
	}
	return quota->cpu_ns + (now - quota->cpu_read_at) - debug_search_listing_ns(quota->search);
}

static uint64_t paid_at(const struct cpu_charge *charge)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(charge->quota->paid_at, GSIZE_TO_POINTER(charge->owner)));
}

bool cpu_charge_begin(struct cpu_charge *charge, struct cpu_quota *quota, const struct binary *binary)
{
	*charge = (struct cpu_charge){ quota, binary->owner, 0 };
	if (!quota)
		return true;
	uint64_t now = monotonic_ns();

	if (paid_at(charge) > now + REPAYMENT * quota->burst_ns)
		return false;
	charge->began_ns = work_ns(quota, now);
	return true;
}

void cpu_charge_end(const struct cpu_charge *charge)
{
	if (!charge->quota)
		return;
	uint64_t now = monotonic_ns(), ended_ns = work_ns(charge->quota, now);
	uint64_t spent = ended_ns - MIN(charge->began_ns, ended_ns);
	uint64_t from = MAX(paid_at(charge), now - spent);

	g_hash_table_insert(charge->quota->paid_at, GSIZE_TO_POINTER(charge->owner),
			    GSIZE_TO_POINTER(from + REPAYMENT * spent));
}
