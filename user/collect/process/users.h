/* Users' names, as this machine has them. A container's own names are not read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* These two ask the whole user database, which may wait for a directory server. */

/* Its number if it has no name. To be freed. */
char *user_name(uint32_t uid);

/* @text is a name, or a number, which needs no entry in the database. */
bool user_find(const char *text, uint32_t *uid);

/* The names in a passwd file, by uid. This asks no server, so it is safe while samples are waiting. */
GHashTable *local_users_read(const char *path);

/* Its number if it is not in @users. To be freed. */
char *local_user_name(GHashTable *users, uint32_t uid);
