/* Messages that carry descriptors, over a SOCK_SEQPACKET socket. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define MESSAGE_MAX_FDS 3

/* Never blocks, and raises no SIGPIPE. */
bool message_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);

/* As recv() with MSG_DONTWAIT. The descriptors are the caller's to close; the rest of @fds are -1. */
ssize_t message_receive(int socket, void *bytes, size_t size, int fds[MESSAGE_MAX_FDS]);
void message_close_fds(int fds[MESSAGE_MAX_FDS]);
