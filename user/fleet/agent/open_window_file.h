/*
 * The open window's file. The window is written to memory first, and copied from there to the folder. So a
 * copy that fails can be made again: after room has been made, after a passing error, or in a new folder.
 *
 * The file has a hidden name, which readers pass over, until it is complete. One thread at a time.
 */
#pragma once

#include "fleet/agent/spool.h"
#include "profile/profile.h"

#define OPEN_WINDOW_PREFIX ".open-"

struct open_window_file;

/* @folder and @spool must outlive it. */
struct open_window_file *open_window_file_create(const struct folder *folder, struct spool *spool,
						 uint64_t start_ns);

/* What it has saved stays in the folder, if that is more than a header. */
void open_window_file_destroy(struct open_window_file *file);

/* Whether an open window with this start is in the folder. */
bool open_window_file_exists(const struct folder *folder, uint64_t start_ns);

/* Brings the file up to the first @size bytes of @memory, or else leaves it with whole earlier saves only. */
bool open_window_file_save(struct open_window_file *file, int memory, uint64_t size, GError **error);
uint64_t open_window_file_saved_bytes(const struct open_window_file *file);

/* Saves for the last time, and publishes the file. */
bool open_window_file_close(struct open_window_file *file, int memory, uint64_t size,
			    const struct profile *profile, uint64_t ended_at, GError **error);

/* Renames a complete window for the run of @profile, and adds it to @spool. Sets errno on failure. */
bool open_window_publish(const struct folder *folder, struct spool *spool, const char *hidden_name,
			 const struct profile *profile, uint64_t ended_at);
