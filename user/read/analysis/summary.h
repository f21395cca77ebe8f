/* The totals of a tally and of the runs behind it. */
#pragma once

#include "read/query/events.h"

#define CODE_KIND_COUNT (CODE_JIT + 1)
#define TIER_COUNT (TIER_OPTIMISED + 1)

/* "optimised", "baseline", "interpreted" or "other". */
const char *tier_name(uint32_t tier);

struct summary {
	uint64_t ticks;
	uint64_t skipped; /* by filters */
	/* In these the last element stands for values from a later version. */
	uint64_t by_kind[CODE_KIND_COUNT + 1];
	uint64_t by_stop[STOP_REASON_COUNT + 1];
	uint64_t by_state[STATE_COUNT + 1];
	uint64_t jit_by_tier[TIER_COUNT];
	uint64_t unnamed;
	uint64_t user_stacks;
	uint64_t unwound_in_kernel;
	uint64_t user_mode;
	uint64_t whole_user_mode;

	/* Filters do not change the rest. */
	uint32_t runs; /* other than folded stacks. The parts of an imported file are one */
	uint32_t most_cpus;
	bool cpus_differ;
	uint64_t start_ns;    /* the earliest */
	uint64_t end_ns;      /* the latest, or 0 if no run has a date */
	uint64_t duration_ns; /* summed */
	double cpu_ns;        /* each run's duration times its CPUs */
	uint64_t counters[COUNTER_COUNT];

	struct event_tally event;
};

/* A flag of a run: a merge left out some of its ticks, so they do not tell how busy the CPUs were. */
#define RUN_IS_FILTERED 2

/* @tally may be NULL, for the runs' figures alone. */
struct summary summarize(const struct profile *profile, const struct tally *tally);

/* The same, but the figures that come from @tally are weights, for working out shares. */
struct summary summarize_weights(const struct profile *profile, const struct tally *tally);

/* Every tick that a target got, whether it was kept, filtered out or lost. */
static inline uint64_t summary_target_ticks(const struct summary *summary)
{
	return summary->ticks + summary->skipped + summary->counters[COUNTER_LOST];
}
