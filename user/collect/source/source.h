/* The perf events of one CPU. */
#pragma once

#include "collect/capture/program.h"
#include "collect/source/dither.h"
#include "collect/source/event.h"
#include "collect/source/perf_ring.h"

struct cpu_events {
	uint32_t cpu;
	/* Has a buffer of its own, so that a burst of samples cannot crowd out a mapping. */
	struct perf_ring side_band;
	/* These only on a CPU that is sampled. A target may map its code on any other. */
	struct perf_ring samples;
	/* One for each event, in their order. The clock has one for each of its timers. */
	struct {
		int fd;
		int link_fd; /* or -1 */
		uint32_t event;
		bool is_timer;
	} sources[MAX_EVENTS + CLOCK_TIMERS - 1];
	uint32_t source_count;
	struct dither dither;
	/* The CPU's count of overflowed ticks when its table was last emptied. */
	uint64_t overflow_seen;
	/* How far its ticks were counted when it was last checked for life. */
	uint64_t tick_seen;
};

/* Side-band records flow from now on. After a failure of either, deinit is still due. */
bool cpu_events_init(struct cpu_events *events, uint32_t cpu, GError **error);
bool cpu_events_add_sources(struct cpu_events *events, const struct program *program,
			    const struct event_set *set, size_t buffer_bytes, GError **error);
void cpu_events_deinit(struct cpu_events *events);

void cpu_events_run(struct cpu_events *events, bool run);

/* Restarts the clock's timers, if there are any, with new periods for an epoch of @length. See dither.h. */
void cpu_events_start_epoch(struct cpu_events *events, GRand *random, uint64_t tick, uint64_t length);

/* Whether its CPU has been offline, which ends events for good, and their last records have been read. */
bool cpu_events_are_spent(const struct cpu_events *events);

/* Adds how long an event was enabled, and for how much of that it had one of the CPU's counters. */
void cpu_events_add_times(const struct cpu_events *events, uint32_t event, uint64_t *enabled,
			  uint64_t *running);
