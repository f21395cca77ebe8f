/*
 * Runs the command of `record` or `top` so that it behaves as it would without sysprof.
 *
 * The process that the user started becomes the supervisor. It does nothing but stand in for the command (see
 * job_control.h), so nothing that goes wrong with a recording can reach the command or lose its
 * status. The work is done by a child, the recorder, in a process group of its own, where Ctrl-C and Ctrl-Z
 * do not interrupt it. The supervisor exits once both have ended. If it is killed, the recorder dies with it
 * and the command runs on.
 *
 * Every function here but supervisor_start() is for the recorder.
 */
#pragma once

#include "cli/supervisor/command.h"

struct supervisor;

struct supervisor_options {
	struct command_options command;
	/* Where the recording goes. If it is /dev/fd/N, the command does not inherit that descriptor. */
	const char *output_path;
	/* The recorder uses the terminal, so it stays in the job's process group, where Ctrl-Z stops it. */
	bool full_screen;
};

/*
 * Call it before any thread starts. It returns in the recorder, whose signals are then blocked, and which has
 * only standard output and standard error left of the command's descriptors; on a full screen, standard input
 * too. The command is held until supervisor_run_command().
 */
struct supervisor *supervisor_start(const struct supervisor_options *options, GError **error);
void supervisor_destroy(struct supervisor *supervisor);

pid_t supervisor_command_pid(const struct supervisor *supervisor);
bool supervisor_run_command(struct supervisor *supervisor, GError **error);

/* Never blocks. The recorder is sent SIGCHLD when this becomes true. */
bool supervisor_command_ended(struct supervisor *supervisor);

/* Whether the command came to its own end, with no signal to hasten that. */
bool supervisor_command_finished(const struct supervisor *supervisor);

/*
 * Whether the recorder should stop for @signal. While the command runs, a signal that was sent to all of
 * sysprof's processes is the command's business, and its shutdown is still to be sampled. The exception is
 * SIGINT, which is the way to end a recording and leave its command running.
 */
bool supervisor_signal_stops_recorder(struct supervisor *supervisor, int signal);

/*
 * Has the command sent SIGTERM, if it still runs and has not been sent one. To be ended so is not its
 * failure, and gives status 0.
 */
void supervisor_end_command(struct supervisor *supervisor);

/* Gives a command that is being ended a moment for that, and says so if it needs longer. */
void supervisor_await_command(struct supervisor *supervisor);

/* From now on, how the recorder ends has no bearing on the exit status. */
void supervisor_report_success(struct supervisor *supervisor);
