/*
 * Where a recording goes. It is made without a name, so a failure to start harms no earlier
 * recording, and nothing is ever written through a link that someone left at its path.
 */
#pragma once

#include <glib.h>

#include "io/new_file.h"
#include "io/owner.h"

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
