/* A command to be recorded: forked at once, but held before its exec until sampling has begun. */
#pragma once

#include <glib.h>
#include <signal.h>

#include "io/owner.h"

struct command;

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
struct command *command_create(const struct command_options *options, const struct inherited_signals *signals,
			       GError **error);
/* A command that no process has started or can still start does not run. One that runs is left alone. */
void command_destroy(struct command *command);

pid_t command_pid(const struct command *command);

/* Returns once the exec has succeeded or failed. A process that was forked from the creator may call it. */
bool command_start(struct command *command, GError **error);
