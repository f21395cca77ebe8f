/*
 * Tells a signal that was sent to a whole process group from one that was sent to this process alone.
 *
 * The kernel does not say which it was, and a wrapper has to know: its command is in the same group and
 * already has the first kind, but gets the second only if the wrapper forwards it. The witness is an idle
 * child in that group which blocks every signal. Nobody has a reason to address it, so a signal that is
 * pending there was sent to the group. Linux signals the newest member of a group first, so the witness has
 * such a signal before its parent does.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
	pid_t pid;
	int socket;
};

/* Call it with every signal blocked, and before any thread starts. It sets errno if it fails. */
bool witness_init(struct witness *witness);
void witness_deinit(struct witness *witness);

/* Whether the group was sent @signal, or is sent it within @wait_ms. Each signal is reported once. */
bool witness_saw(const struct witness *witness, int signal, int wait_ms);

/*
 * For a caller that is about to stop itself because process @pid has stopped. Until its next request, the
 * witness sends it SIGCONT whenever @pid is not stopped. A @pid of 0 only cancels that.
 */
void witness_wake_with(const struct witness *witness, pid_t pid);
