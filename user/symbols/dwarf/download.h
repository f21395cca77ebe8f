/* Fetches a debug file from the servers in DEBUGINFOD_URLS, in a helper. */
#pragma once

#include "binary/binary.h"
#include "io/fork_server.h"

/* Returns a socket that becomes readable when the download has ended, or -1. Closing it cancels. */
int download_start(struct fork_server *fork_server, const char *build_id);

/* False while it goes on. Then *@file is a file of that build; or it is NULL, and *@problem says why. */
bool download_collect(int channel, const char *build_id, struct binary **file, const char **problem);
