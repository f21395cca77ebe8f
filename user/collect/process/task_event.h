/* What the kernel reports of processes, whether in a perf record or in /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The kernel adds this to the path of a file that has no name any more. */
#define DELETED_SUFFIX " (deleted)"

/* A file as the kernel names it in a mapping. */
struct file_identity {
	uint64_t device;
	uint64_t inode;
	/* Tells apart files that had the same inode number; 0 if unknown. */
	uint64_t generation;
};

struct task_event {
	enum {
		TASK_FORK,
		TASK_EXEC,
		/* Any thread has exited. */
		TASK_EXIT,
		/* Executable memory was mapped. */
		TASK_MAP,
		/* Events from @time to @until are missing. */
		TASK_EVENTS_LOST,
	} kind;
	uint64_t time;
	uint64_t until;
	uint64_t lost; /* how many, if the kernel has said */
	uint32_t pid;
	uint32_t tid;
	uint32_t parent;
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct file_identity file;
	/* The mapping was read from /proc at @time, and may be much older. */
	bool from_proc;
	/* For an exec, the process's new name. */
	const char *path;
};
