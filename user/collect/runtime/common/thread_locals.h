/* Works out from a file alone how a walker finds its thread-local variables (see thread_local.h). */
#pragma once

#include "binary/binary.h"
#include "thread_local.h"

/* For a variable that the file exports. */
bool thread_local_find(const struct binary *binary, const char *name, struct thread_local *variable);

/* For the start of the file's block, which has @size bytes. Add to @start->offset for a variable in it. */
bool thread_local_find_block(const struct binary *binary, struct thread_local *start, uint64_t *size);
