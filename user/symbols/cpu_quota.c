#include "symbols/cpu_quota.h"

#include "base/clock.h"
#include "base/id_map.h"

/* One nanosecond of work is paid for once this many have passed. */
#define REPAYMENT 2
/* Reading the CPU clock is a system call, which costs as much as a usual lookup. So it is read only this
 * often, and the thread is assumed to be running in between. */
#define READING_LASTS_NS (NS_PER_MS / 4)

struct cpu_quota {
	uint64_t burst_ns;
	const struct debug_search *search;
	struct id_map *paid_at; /* by owner: when all its work so far will have been paid for */
	uint64_t cpu_ns;
	uint64_t cpu_read_at;
	/* Of the work in progress. */
	uint64_t owner;
	uint64_t began_ns;
};

struct cpu_quota *cpu_quota_create(uint64_t burst_ns, const struct debug_search *search)
{
	struct cpu_quota *quota = g_new(struct cpu_quota, 1);

	*quota = (struct cpu_quota){ .burst_ns = burst_ns, .search = search, .paid_at = id_map_create() };
	return quota;
}

void cpu_quota_destroy(struct cpu_quota *quota)
{
	id_map_destroy(quota->paid_at);
	g_free(quota);
}

static uint64_t work_ns(struct cpu_quota *quota, uint64_t now)
{
	if (now - quota->cpu_read_at > READING_LASTS_NS) {
		quota->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		quota->cpu_read_at = now;
	}
	return quota->cpu_ns + (now - quota->cpu_read_at) - quota->search->listing_ns;
}

bool cpu_quota_begin(struct cpu_quota *quota, const struct binary *binary)
{
	if (!quota)
		return true;
	uint64_t now = monotonic_ns();

	if (id_map_value(quota->paid_at, binary->owner) > now + REPAYMENT * quota->burst_ns)
		return false;
	quota->owner = binary->owner;
	quota->began_ns = work_ns(quota, now);
	return true;
}

void cpu_quota_end(struct cpu_quota *quota)
{
	if (!quota)
		return;
	uint64_t now = monotonic_ns(), ended_ns = work_ns(quota, now);
	uint64_t spent = ended_ns - MIN(quota->began_ns, ended_ns);
	struct id_entry *paid_at = id_map_add(quota->paid_at, quota->owner);

	paid_at->value = MAX(paid_at->value, now - spent) + REPAYMENT * spent;
}
