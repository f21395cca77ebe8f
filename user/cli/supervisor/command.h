/* A command to be recorded: forked at once, but held before its exec until sampling has begun. */
#pragma once

#include <glib.h>
#include <signal.h>

#include "io/owner.h"

struct command {
	const char *name;
	pid_t pid;
	/*
	 * A byte lets the child go. It answers with an errno, or its exec closes the socket. A command that
	 * is still held when the last copy of this is closed never runs.
	 */
	int socket;
};

struct command_options {
	/* It must outlive the command. */
	char **argv;
	struct owner owner;
	/* Those of the command's standard streams that are a terminal become /dev/null. */
	bool hides_terminal;
};

/* The signal state that sysprof was started with, as far as sysprof changes it. */
struct inherited_signals {
	sigset_t mask;
	struct sigaction on_child;
};

/*
 * Call it before any thread starts. The command's process exits with 1 if it is never started, and as a shell
 * would if its exec fails: with 127 if there is no such program, and otherwise with 126.
 */
bool command_init(struct command *command, const struct command_options *options,
		  const struct inherited_signals *signals, GError **error);

/* Returns once the exec has succeeded or failed. A process that was forked from the creator may call it. */
bool command_start(struct command *command, GError **error);
