/* perf's own records of mappings, forks, execs, exits and kernel code. */
#pragma once

#include <linux/perf_event.h>

#include "collect/process/task_event.h"
#include "symbols/symbolizer.h"

/* An event that counts nothing, and writes these records. Each ends with its time. */
struct perf_event_attr side_band_attributes(void);

/* Each returns false for a record of another kind. The strings point into @record. */
bool side_band_task_event(const struct perf_event_header *record, struct task_event *event);
bool side_band_kernel_symbol(const struct perf_event_header *record, struct kernel_symbol_event *event);
bool side_band_new_cgroup(const struct perf_event_header *record, uint64_t *id, const char **path);
