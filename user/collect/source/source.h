/*
 * A source is what makes the BPF program take samples of some events. Its other half is a file in bpf/source,
 * with the entry point. Sources share each CPU's buffer, so capture drains their samples alike.
 *
 * To add one, define its class in a file of this folder, and name that in its events in event.c.
 */
#pragma once

#include "collect/capture/program.h"
#include "collect/source/event.h"

/* A class's own state starts with this. */
struct source {
	const struct source_class *class;
};

/* A class sees all the events of a recording, and leaves those of other sources alone. */
struct source_class {
	/* Sets its part of @settings, and returns how many descriptors it will need for each CPU. */
	uint32_t (*configure)(const struct event_set *set, struct settings *settings);
	/* Both arguments outlive the source. */
	struct source *(*create)(const struct program *program, const struct event_set *set);
	void (*destroy)(struct source *source);

	/* CPUs come and go at any time. remove_cpu() may follow a failed add_cpu(), or none at all. */
	bool (*add_cpu)(struct source *source, uint32_t cpu, GError **error);
	void (*remove_cpu)(struct source *source, uint32_t cpu);

	void (*run)(struct source *source, bool run);
	/* Does any periodic work that is due. Returns when to be called next, or UINT64_MAX. */
	uint64_t (*tend)(struct source *source);
	/* As capture_coverage(), for one of its own events. */
	double (*coverage)(const struct source *source, uint32_t event);
};

/* Opens a perf event for each of its events on each CPU. */
extern const struct source_class perf_source;
/* Samples threads that are off their CPUs, as their waits end. */
extern const struct source_class scheduler_source;
