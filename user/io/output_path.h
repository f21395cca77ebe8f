/* Paths to write to, in folders such as /tmp where anyone may have left something in the way. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether @uid is root, us, or the user who typed sudo. */
bool is_trusted_user(uid_t uid);

/*
 * @path without its links, to be freed; it need not exist. NULL, with a static phrase in *@cause, if below a
 * world-writable folder it meets a link, pipe or device of a user who is not trusted.
 */
char *output_path_resolve(const char *path, const char **cause);

/*
 * An O_PATH descriptor of the folder that holds @resolved, which came from output_path_resolve(); or -1 and
 * errno. It follows no link, so another user gains nothing by putting one in a folder's place meanwhile.
 */
int output_path_open_folder(const char *resolved);
