/* A file that has no name until it is ready, so that a failure or a kill leaves nothing behind. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct new_file {
	int fd;
	/* Held from the start, so that the file cannot be led elsewhere. */
	int folder;
	char *name;
	/* Its name meanwhile, on a file system that cannot do without one; else NULL. */
	char *temporary;
} NewFile;

#define NO_NEW_FILE ((struct new_file){ .fd = -1, .folder = -1 })

/* These set errno if they fail. @file needs new_file_deinit() either way. @resolved is from
 * output_path_resolve(). */
bool new_file_init(struct new_file *file, const char *resolved, int mode);

/* Adds .old to the name of whatever is at the path, if anything is. */
bool new_file_keep_old(const struct new_file *file);

/* Takes the place of whatever is at the path, without following a link. The descriptor stays open. */
bool new_file_put_in_place(struct new_file *file);

void new_file_deinit(struct new_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NewFile, new_file_deinit)
