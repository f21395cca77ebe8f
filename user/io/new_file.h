/*
 * Creates output files, also as root and in folders such as /tmp, where anyone may have left a link or a pipe
 * in the way. A path is first resolved, which checks what it leads through. A new file then has no name until
 * it is ready, so that a failure or a kill leaves nothing behind, and harms no earlier file.
 */
#pragma once

#include <glib.h>

#include "io/owner.h"

/* Whether @uid is root, us, or the user who typed sudo. */
bool is_trusted_user(uid_t uid);

/*
 * @path without its links, to be freed; it need not exist. NULL, with a static phrase in *@cause, if below a
 * world-writable folder it leads through a link, pipe or device of a user who is not trusted.
 */
char *output_path_resolve(const char *path, const char **cause);

/*
 * An O_PATH descriptor of the folder that holds @resolved, which came from output_path_resolve(); or -1 and
 * errno. It follows no link, so another user gains nothing by putting one in a folder's place meanwhile.
 */
int output_path_open_folder(const char *resolved);

typedef struct new_file {
	int fd;
	/* Held from the start, so that the file cannot be led elsewhere. */
	int folder;
	char *name;
	/* Its name until it is put in place, on a file system without O_TMPFILE; else NULL. */
	char *temporary;
} NewFile;

#define NO_NEW_FILE ((struct new_file){ .fd = -1, .folder = -1 })

/*
 * The new_file_ calls set errno if they fail. @file needs new_file_deinit() either way. @resolved is from
 * output_path_resolve().
 */
bool new_file_init(struct new_file *file, const char *resolved, int mode);

/* Adds .old to the name of whatever is at the path, if anything is. */
bool new_file_keep_old(const struct new_file *file);

/* Takes the place of whatever is at the path, without following a link. The descriptor stays open. */
bool new_file_put_in_place(struct new_file *file);

/* The same, but fails with ENOENT if nothing is there, so that a file that was deleted meanwhile stays so. */
bool new_file_replace(struct new_file *file);

void new_file_deinit(struct new_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NewFile, new_file_deinit)

/* Where a recording goes: a new file, a device or a pipe. It is never written through a link at its path. */
typedef struct destination {
	int fd;
	char *path;
	/* Holds @fd. It has no name for a device or pipe. */
	struct new_file file;
} Destination;

struct destination *destination_create(const char *path, const struct owner *owner, GError **error);
/* Removes the file if it was never put in place. */
void destination_destroy(struct destination *destination);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Destination, destination_destroy)

/* Gives the file its name, keeping any that had it as NAME.old. */
bool destination_put_in_place(struct destination *destination, GError **error);
