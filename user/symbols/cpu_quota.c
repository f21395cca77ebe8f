#include "symbols/cpu_quota.h"

#include "base/clock.h"

/* A nanosecond of work is paid for after this many. */
#define REPAYMENT 2
/* The CPU clock is a system call, which costs as much as a usual turn. Between readings the thread is taken
 * to run. */
#define READING_LASTS_NS (NS_PER_MS / 4)

struct allowances {
	uint64_t burst_ns;
	const struct debug_search *search;
	GHashTable *paid_at; /* by owner: when all its work so far will have been paid for */
	uint64_t cpu_ns;
	uint64_t cpu_read_at;
};

struct allowances *allowances_create(uint64_t burst_ns, const struct debug_search *search)
{
	struct allowances *allowances = g_new(struct allowances, 1);

	*allowances = (struct allowances){ .burst_ns = burst_ns,
					   .search = search,
					   .paid_at = g_hash_table_new(NULL, NULL) };
	return allowances;
}

void allowances_destroy(struct allowances *allowances)
{
	g_hash_table_unref(allowances->paid_at);
	g_free(allowances);
}

static uint64_t work_ns(struct allowances *allowances, uint64_t now)
{
	if (now - allowances->cpu_read_at > READING_LASTS_NS) {
		allowances->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		allowances->cpu_read_at = now;
	}
	return allowances->cpu_ns + (now - allowances->cpu_read_at) -
	       debug_search_listing_ns(allowances->search);
}

static uint64_t paid_at(const struct turn *turn)
{
	return GPOINTER_TO_SIZE(
		g_hash_table_lookup(turn->allowances->paid_at, GSIZE_TO_POINTER(turn->owner)));
}

bool turn_begin(struct turn *turn, struct allowances *allowances, const struct binary *binary)
{
	*turn = (struct turn){ allowances, binary->owner, 0 };
	if (!allowances)
		return true;
	uint64_t now = monotonic_ns();

	if (paid_at(turn) > now + REPAYMENT * allowances->burst_ns)
		return false;
	turn->began_ns = work_ns(allowances, now);
	return true;
}

void turn_end(const struct turn *turn)
{
	if (!turn->allowances)
		return;
	uint64_t now = monotonic_ns(), ended_ns = work_ns(turn->allowances, now);
	uint64_t spent = ended_ns - MIN(turn->began_ns, ended_ns);
	uint64_t from = MAX(paid_at(turn), now - spent);

	g_hash_table_insert(turn->allowances->paid_at, GSIZE_TO_POINTER(turn->owner),
			    GSIZE_TO_POINTER(from + REPAYMENT * spent));
}
