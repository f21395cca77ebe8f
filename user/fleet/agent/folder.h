/*
 * The files of an agent's folder. It may be another user's, so all of them are reached through its
 * descriptor and never through a link. Any thread.
 */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdint.h>

#include "io/owner.h"

struct folder {
	int fd;
	char *path;
	struct owner owner;
};

/* Creates it if need be, and locks it for as long as this process lives. After a failure deinit is due. */
bool folder_init(struct folder *folder, const char *path, GError **error);
void folder_deinit(struct folder *folder);

/* False if the path no longer leads to it: it was removed, moved away or mounted over. */
bool folder_is_current(const struct folder *folder);

/*
 * Opens, or makes, what is now at the path, under the same descriptor number. If it fails the folder is as it
 * was, and @is_read_only says whether that is because the place has become read-only.
 */
bool folder_reopen(const struct folder *folder, bool *is_read_only, GError **error);

/* How many bytes must be freed before a few small files fit on the disk. */
uint64_t folder_missing_room(const struct folder *folder);

static inline bool means_disk_is_full(int code)
{
	return code == ENOSPC || code == EDQUOT;
}

/* These take a @name of one part, within the folder at @parent. They return a descriptor, or set errno. */
int folder_create_file(const struct folder *folder, int parent, const char *name);
int folder_open_subfolder(const struct folder *folder, int parent, const char *name);

/* Writes a small file afresh. After a failure there is none. */
bool folder_write_file(const struct folder *folder, int parent, const char *name, const char *text);

/* The same in the folder itself, but after a failure the old file is still there. */
bool folder_replace_file(const struct folder *folder, const char *name, const char *text);

/* The text of a regular file of at most @max_bytes, to be freed; or NULL. */
char *folder_read_file(int parent, const char *name, size_t max_bytes);

/* The names in the folder at @fd, sorted; or NULL, with errno set. */
GPtrArray *folder_list(int fd);
