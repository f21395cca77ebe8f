/* Closes descriptors and streams, by hand or at the end of a scope. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Accepts -1, leaves -1 in *@fd, and keeps errno. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Declares a descriptor that is closed at the end of its scope, unless g_steal_fd() takes it. */
#define auto_fd __attribute__((cleanup(close_fd))) int
