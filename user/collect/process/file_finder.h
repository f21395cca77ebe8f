/*
 * Opens the very file that a process mapped, though its path may be gone, or be another file's by now. The
 * finder tries /proc/PID/map_files, then the path under each known root (root_table.h), then the paths that
 * overlays would give it, and last its inode number. It accepts only a file that file_match.h confirms.
 */
#pragma once

#include "collect/process/file_match.h"
#include "collect/process/root_table.h"

/* It starts as zeros, but for its roots. */
struct file_finder {
	struct root_table roots;
	uint64_t scanned_at;
	/* The time spent in searching overlays since @overlay_interval_start. */
	uint64_t overlay_search_ns;
	uint64_t overlay_interval_start;
};

/*
 * Never NULL: if the file cannot be opened, the result has a problem. @tid is a thread of the process, alive
 * or not. @known is NULL, or an open file with the mapping's identity; if it proves to be the one, it is
 * returned.
 */
struct binary *file_finder_open(struct file_finder *finder, uint32_t pid, uint32_t tid,
				const struct mapping *mapping, struct binary *known);

/* Whether @binary, which has the identity of @mapping, is its file without any need to ask the process. */
bool identity_is_proof(const struct binary *binary, enum file_system_kind kind,
		       const struct mapping *mapping);

/* When an open file's contents, links or attributes last changed, or 0. No user can set this date. */
uint64_t file_changed_ns(int fd);

/* Whether the file's contents date from after it was mapped. */
bool rewritten_since(const struct binary *binary, const struct mapping *mapping);
