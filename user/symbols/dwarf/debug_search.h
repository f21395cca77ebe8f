/*
 * Finds the separate debug files that hold a binary's symbols and DWARF: by build id, by the name in its
 * .gnu_debuglink, or on a debuginfod server. Paths come from files that others control, so only regular files
 * are opened, a container's paths stay inside its root, and each file's build id or checksum is checked.
 */
#pragma once

#include "binary/binary.h"

typedef struct debug_search {
	struct io_context *io;
	GPtrArray *directories;
	GHashTable *by_build_id; /* the files in them, as arrays of paths; NULL until needed */
	uint64_t listing_ns;     /* the CPU time that has gone into listing them */
	GHashTable *checksums;   /* by inode and time of change */
} DebugSearch;

struct debug_search *debug_search_create(struct io_context *io);
void debug_search_destroy(struct debug_search *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugSearch, debug_search_destroy)

/* A tree with .build-id in it, or a plain folder of binaries. It is searched before the system's. */
void debug_search_add_directory(struct debug_search *search, const char *path);

/*
 * The debug file of @binary that has the section @wanted, or NULL. If a candidate was found but not used,
 * *@refusal says why, and is to be freed.
 */
struct binary *debug_search_find(struct debug_search *search, const struct binary *binary, const char *wanted,
				 char **refusal);

/* The same for a binary that is not at hand. @path, where it once was, may be NULL. */
struct binary *debug_search_find_build(struct debug_search *search, const char *build_id, const char *path,
				       const char *wanted);

/* The build id of the file that dwz moved part of @debug's DWARF to, to be freed; NULL if there is none. */
char *debug_shared_build_id(const struct binary *debug);

/* The file that dwz moved part of @debug's DWARF to, or NULL. @binary is the file that @debug describes. */
struct binary *debug_search_find_shared(struct debug_search *search, const struct binary *binary,
					const struct binary *debug);

/*
 * Starts a worker that fetches a debug file from the servers in DEBUGINFOD_URLS. Returns a socket that
 * becomes readable when the download has ended, or -1. Closing the socket cancels the download.
 */
int download_start(struct fork_server *fork_server, const char *build_id);

/* False while the download goes on. Then *@file is a file of that build, or NULL and *@problem says why. */
bool download_collect(int channel, const char *build_id, struct binary **file, const char **problem);
