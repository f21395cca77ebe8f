/* The root folders that tasks were seen in lately. A process's files are found there after it has exited. */
#pragma once

#include "collect/process/mount_table.h"

#define MAX_ROOTS 64

struct root {
	int fd;
	struct mount_table *mounts;
	uint64_t mount;
	uint64_t inode;
	uint64_t seen;
};

/* It starts as zeros but for @io. The first root that is noted must be our own, and stays for good. */
struct root_table {
	struct io_context *io;
	struct root roots[MAX_ROOTS];
	size_t count;
};

void root_table_deinit(struct root_table *table);

/* The root of @tid, which replaces the least recent if the table is full. NULL if the task is gone. */
struct root *root_table_note(struct root_table *table, uint32_t tid);

/* Lets go of the roots that no task was seen in lately, so that their file systems can be unmounted. */
void root_table_expire(struct root_table *table, uint64_t now);
