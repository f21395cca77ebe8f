/*
 * Empties every CPU's buffers and overflow table, in time order.
 *
 * An event that a sample depends on, such as the mapping of its code, was written before the sample was
 * taken. So once the clock has been read, all that lies in the buffers up to that time can be handled with no
 * further wait.
 */
#pragma once

#include "collect/process/task_event.h"
#include "collect/source/perf_ring.h"
#include "sample.h"

struct cpu_buffers {
	uint32_t cpu;
	/* Has a buffer of its own, so that a burst of samples cannot crowd out a mapping. */
	struct perf_ring side_band;
	/* Only a CPU that is sampled has this one. A target may map its code on any other. */
	struct perf_ring samples;
	/* The CPU's count of overflowed samples when its table was last emptied. */
	uint64_t overflow_seen;
	/* How far its ticks were counted when it was last checked for life. */
	uint64_t tick_seen;
};

static inline struct cpu_buffers *cpu_buffers_at(const GArray *cpus, size_t index)
{
	return &g_array_index(cpus, struct cpu_buffers, index);
}

/* What a handler is given lasts only for the call. */
struct drain_handlers {
	void (*side_band)(void *context, const struct perf_event_header *record);
	/* A side-band buffer is full, which the kernel will say only once there is room again. */
	void (*loss)(void *context, const struct task_event *event);
	void (*sample)(void *context, uint32_t cpu, const struct sample *sample);
	void (*overflow)(void *context, uint32_t cpu, const struct overflow_slot *slot, uint32_t ticks);
	void *context;
};

struct drain;

/* @cpus, of struct cpu_buffers, and @reports must outlive it. */
struct drain *drain_create(GArray *cpus, struct cpu_report *reports, struct drain_handlers handlers);
void drain_destroy(struct drain *drain);

/* Returns the time up to which it went. */
uint64_t drain_run(struct drain *drain);

/* From a handler: visits, in no order, the task events that have happened but have not been handled. */
void drain_look_ahead(struct drain *drain, void (*visit)(void *context, const struct task_event *event),
		      void *context);
