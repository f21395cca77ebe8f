/* The processes that a test starts. */
#pragma once

#include <sys/types.h>

#include "harness.h"

struct child {
	pid_t pid;
	const char *command;
	/* These are set once it has ended. Death by signal N is status 128 + N. */
	bool ended;
	int status;
	/* The most memory that it, or a child that it waited for, had at once. */
	unsigned long peak_kib;
	/* With theirs, and with what it took to exit. */
	double cpu_seconds;
	const char *out, *err;
};

/*
 * @command is split into words as a shell would split it, and nothing in it is expanded. sysprof and the
 * workloads are on its PATH. @prepare, if not NULL, runs in the new process and returns false if it fails.
 */
struct child *start_prepared(bool (*prepare)(void), const char *command);
struct child *start(const char *command);

/* Waits for the child's end. */
struct child *finish(struct child *child);
bool has_ended(struct child *child);

/* These wait, and fail the test unless the status is 0. */
struct child *succeed(struct child *child);
struct child *run(const char *command);

/* Waits, and requires a non-zero status, no output, and one line on standard error that matches @pattern. */
struct child *assert_refused(struct child *child, const char *pattern);

/* Waits until the child has stopped itself with SIGSTOP, or has ended, which fails the second of these. */
bool stops_before_its_end(struct child *child);
void wait_until_stopped(struct child *child);

/* Stops the child, until it is sent SIGCONT. */
void suspend(struct child *child);

/* Put before a command, makes it look as if TEST_UID had started it with sudo. */
#define UNDER_SUDO "env SUDO_UID=" G_STRINGIFY(TEST_UID) " SUDO_GID=" G_STRINGIFY(TEST_GID) " "

/* For start_prepared(): gives up root for TEST_UID and TEST_GID. */
bool become_user(void);

/* Copies something that make built into the test's folder, where any user can run it, and returns "./NAME".
 */
const char *copy_here(const char *built_name, const char *name);

/* A process name that nothing else on the machine has. @prefix has at most 7 characters. */
const char *unique_name(const char *prefix);

/* The lowest and the highest CPU that this process may use. */
void usable_cpus(int *first, int *last);
