/*
 * Turns the signals that end a recording, and the one that says its command has ended, into a descriptor to
 * wait on.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

struct stop_signals {
	int fd;
	/* The latest signal to stop, or 0. */
	int received;
};

/* Call it before any thread starts. It also blocks SIGPIPE. The caller closes the descriptor. */
bool stop_signals_init(struct stop_signals *signals, GError **error);

/* Never blocks. Returns whether a signal to stop has come since the last call. */
bool stop_signals_read(struct stop_signals *signals);

/*
 * For after the stop, when a write may block for ever. The next Ctrl-C or SIGTERM asks to hurry, and one that
 * comes over a second after that ends the process.
 */
void stop_signals_allow_hurry(void);
bool stop_signals_hurried(void);
