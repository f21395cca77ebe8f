#include "read/analysis/summary.h"

#include "read/query/symbol_index.h"

static void add_run(struct summary *summary, const struct profile_run *run)
{
	summary->cpus_differ |= summary->runs && run->cpus != summary->most_cpus;
	summary->most_cpus = MAX(summary->most_cpus, run->cpus);
	if (!(run->lacks & RUN_DATE)) {
		summary->start_ns = summary->end_ns ? MIN(summary->start_ns, run->start_ns) : run->start_ns;
		summary->end_ns = MAX(summary->end_ns, run->start_ns + run->duration_ns);
	}
	summary->duration_ns += run->duration_ns;
	summary->cpu_ns += (double)run->duration_ns * run->cpus;
	for (int i = 0; i < COUNTER_COUNT; i++)
		summary->counters[i] += run->counters[i];
	summary->runs++;
}

static void add_entry(struct summary *summary, const struct profile *profile, const struct tally_entry *entry,
		      uint64_t ticks)
{
	const struct profile_function *leaf = leaf_function(profile, entry->stack);
	uint32_t kind = profile_library(profile, leaf->library)->kind;

	summary->by_kind[MIN(kind, CODE_KIND_COUNT)] += ticks;
	summary->by_stop[MIN(entry->stop, STOP_REASON_COUNT)] += ticks;
	summary->by_state[MIN(entry->state, STATE_COUNT)] += ticks;
	if (kind == CODE_JIT)
		summary->jit_by_tier[leaf->tier < TIER_COUNT ? leaf->tier : TIER_UNKNOWN] += ticks;
	if (kind != CODE_KERNEL) {
		summary->user_mode += ticks;
		summary->whole_user_mode += entry->stop == STOP_ROOT ? ticks : 0;
	}
	summary->unnamed += leaf->name ? 0 : ticks;
	summary->user_stacks += entry->has_user_stack ? ticks : 0;
	summary->unwound_in_kernel += entry->unwound_in_kernel ? ticks : 0;
}

static struct summary sum_up(const struct profile *profile, const struct tally *tally, bool in_weights)
{
	struct summary summary = { 0 };

	for (profile_id run = 1; run < profile_run_end(profile); run++) {
		if (profile_run(profile, run)->first_part == run &&
		    profile_run(profile, run)->lacks != RUN_EVERYTHING)
			add_run(&summary, profile_run(profile, run));
	}
	if (!tally)
		return summary;

	size_t count;

	summary.ticks = in_weights ? tally_cost(tally).weight : tally_cost(tally).ticks;
	summary.skipped = in_weights ? tally_skipped(tally).weight : tally_skipped(tally).ticks;
	for (const struct tally_entry *entry = tally_entries(tally, &count); count--; entry++)
		add_entry(&summary, profile, entry, in_weights ? entry->cost.weight : entry->cost.ticks);
	summary.event = event_of(profile, tally);
	return summary;
}

struct summary summarize(const struct profile *profile, const struct tally *tally)
{
	return sum_up(profile, tally, false);
}

struct summary summarize_weights(const struct profile *profile, const struct tally *tally)
{
	return sum_up(profile, tally, true);
}

const char *tier_name(uint32_t tier)
{
	static const char *const names[TIER_COUNT] = { "other", "interpreted", "baseline", "optimised" };

	return names[tier < TIER_COUNT ? tier : TIER_UNKNOWN];
}
