/* One run of `sysprof fleet push`. The network's libraries and their memory last only as long as it does. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct push_listener {
	/* Gets the index of each file that the backend has answered for, and NULL or why it was refused. */
	void (*answered)(void *context, size_t index, const char *refusal);
	/* Gets each file that must be tried again, though the backend can take others meanwhile. */
	void (*postponed)(void *context, size_t index, const char *reason);
	void *context;
};

/*
 * Runs @command with @paths after it, and waits for its end, unless @stop_fd becomes readable first. Fails
 * if some file was neither answered for nor postponed.
 */
bool push_run(char **command, const GPtrArray *paths, struct push_listener listener, int stop_fd,
	      GError **error);
