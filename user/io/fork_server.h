/*
 * Runs slow or risky work in worker processes. A process with threads cannot safely fork, and the child of a
 * large one would keep its memory alive. So a small process, the fork server, is forked first, and it forks
 * the workers. The server and its workers hold none of our descriptors, ignore the terminal's signals, and
 * end when we do. We talk to each worker over its channel, a SOCK_SEQPACKET socket.
 *
 * Any thread may start workers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define WORKER_MAX_FILES 2
#define MESSAGE_MAX_FDS (1 + WORKER_MAX_FILES)

struct fork_server;

/* Runs in the worker, with the descriptors that were passed; unused ones are -1. */
typedef void worker_main(int channel, const int files[WORKER_MAX_FILES]);

/* Call it before the first thread starts. Never NULL: if the server cannot run, no worker will start. */
struct fork_server *fork_server_create(void);
void fork_server_destroy(struct fork_server *server);

/*
 * Starts a background worker, at low priority and with copies of @count descriptors. Returns our end of its
 * channel, or -1. The channel hangs up when the worker ends, and closing it kills the worker.
 */
int fork_server_start(struct fork_server *server, worker_main *run, const int *files, size_t count);

/* The same for a worker that starts at our own priority, which the server then leaves alone. */
int fork_server_start_foreground(struct fork_server *server, worker_main *run);

/* While someone waits for them, background workers run at our own priority, if we may raise theirs. */
void fork_server_hurry(struct fork_server *server, bool hurry);

/* The CPU time of the server and of every worker so far, living or not. One thread at a time may ask. */
uint64_t fork_server_cpu_ns(struct fork_server *server);

/* Sends one message, and copies of @fds, over a channel. It never blocks, and raises no SIGPIPE. */
bool message_send(int channel, const void *bytes, size_t size, const int *fds, size_t fd_count);

/* As recv() with MSG_DONTWAIT. The descriptors are the caller's to close; the rest of @fds are -1. */
ssize_t message_receive(int channel, void *bytes, size_t size, int fds[MESSAGE_MAX_FDS]);
void message_close_fds(int fds[MESSAGE_MAX_FDS]);
