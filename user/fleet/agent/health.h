/* How the agent is doing, as a file for the textfile collector of Prometheus's node exporter. Any thread. */
#pragma once

#include "fleet/agent/open_window.h"
#include "fleet/agent/window_recovery.h"

struct window_figures {
	uint64_t windows;
	struct recovery_figures recovery;
	uint64_t write_failures;
	uint64_t last_end_ns; /* of the last window that was saved whole, or 0 */
	struct open_window_counts total;
	struct open_window_counts last;
	uint64_t counters[COUNTER_COUNT];
	uint64_t worker_cpu_ns;
};

struct health;

/* With no @path it writes nothing. @spool must outlive it. */
struct health *health_create(const char *path, struct spool *spool, GError **error);
void health_destroy(struct health *health);

/* Replaces the file. @windows is NULL if those figures are as before. */
void health_update(struct health *health, const struct window_figures *windows);
