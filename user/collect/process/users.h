/* Users' names, from this machine's user database, as ps has them. A container's own names are not read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Its number if it has no name. To be freed. */
char *user_name(uint32_t uid);

/* @text is a name, or a number, which needs no entry in the database. */
bool user_find(const char *text, uint32_t *uid);
