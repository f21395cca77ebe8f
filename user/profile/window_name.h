/*
 * The agent names each window for the time that it covers, so that a query need not open it to know:
 * 20250301T030000.000Z_60.000s_HOST.sysprof. Such names sort by time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* @start_ns counts from the Unix epoch, in whole milliseconds. The duration is rounded up. To be freed. */
char *window_name(uint64_t start_ns, uint64_t duration_ns, const char *host);

/* False if @name, which has no folder, is not a window's. */
bool window_name_parse(const char *name, uint64_t *start_ns, uint64_t *end_ns);
