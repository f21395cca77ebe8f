/*
 * Makes a wrapper process stand in for its command. The wrapper's parent knows only the wrapper, so signals
 * for the wrapper must reach the command exactly once, and the wrapper must stop and die as the command does.
 *
 * The command stays in the wrapper's process group, as do the other members of a shell's pipeline, so the
 * terminal treats it as it would without the wrapper. All of this assumes that every signal is blocked.
 */
#pragma once

#include <glib.h>
#include <signal.h>

#include "cli/supervisor/witness.h"

/* As a shell reports death by a signal. */
#define EXIT_SIGNAL_BASE 128

/*
 * Passes a signal that this process has taken on to @command, unless it has been sent there as well. Returns
 * whether it was passed on to @command. What @command itself sends to its parent goes to our parent instead.
 */
bool job_forward_signal(const struct witness *witness, pid_t command, const siginfo_t *info);

/* For when child @pid has been stopped by @signal. Stops this process too, until either is continued. */
void job_stop_with(const struct witness *witness, pid_t pid, int signal);

/* Ends this process so that its parent gets @status, which is one of waitpid()'s. It dumps no core. */
G_GNUC_NORETURN void job_exit_with(int status);

/* Whether @signal is one that a process can catch, and that otherwise stops it. */
bool job_is_stop_signal(int signal);

/* Whether @signal is one by which a user or a service manager asks a program to end. */
bool job_is_end_signal(int signal);

sigset_t signal_set_of(int signal);
/* In the calling thread. */
void signal_unblock(int signal);
