/*
 * Runs slow or risky work in processes of its own. A process with threads cannot safely fork, so a small
 * server is forked first and does that. It and its helpers hold none of our descriptors, ignore the
 * terminal's signals, and end when we do.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WORKER_MAX_FILES 2

struct fork_server;

/* Runs in the helper, with the descriptors that were passed; unused ones are -1. */
typedef void worker_main(int channel, const int files[WORKER_MAX_FILES]);

/* Call it before the first thread starts. Never NULL: if the server cannot run, no helper will start. */
struct fork_server *fork_server_create(void);
void fork_server_destroy(struct fork_server *fork_server);

/*
 * Starts a helper at low priority, with copies of @count descriptors. Returns our end of a socket of messages
 * to it, or -1. The socket hangs up when the helper ends, and closing it kills the helper.
 */
int fork_server_start(struct fork_server *fork_server, worker_main *run, const int *files, size_t count);

/* While someone waits for them, helpers run at our own priority, if we may raise theirs. */
void fork_server_hurry(struct fork_server *fork_server, bool hurry);

/* The CPU time of the server and of every helper so far, living or not. */
uint64_t fork_server_cpu_ns(struct fork_server *fork_server);
