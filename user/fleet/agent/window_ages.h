/*
 * How old the windows of a folder really are.
 *
 * A window's name says when it ended by the wall clock, but that clock may have been wrong then, and may be
 * wrong now. So ages are measured on the monotonic clock, and the file .ages carries them from one agent to
 * the next. Time in which the machine was off or asleep is not counted, since only the wall clock could tell
 * it.
 *
 * For a window that the file does not cover, the lengths of the windows that follow it are the evidence.
 */
#pragma once

#include "fleet/agent/folder.h"

/* Sets ended_at in each struct spooled_window of @windows, whose fates must be known. */
void window_ages_load(const struct folder *folder, const GPtrArray *windows, uint64_t max_age_ns);

/* A failure is harmless: the next agent then takes some windows for younger than they are. */
void window_ages_save(const struct folder *folder, const GPtrArray *windows);
