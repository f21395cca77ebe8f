/*
 * An origin is what it takes to find a process's perf map and jitdump. The capture thread takes it while the
 * process is still there, and reads neither file.
 */
#pragma once

#include "collect/jit/dialect.h"
#include "collect/process/process_table.h"

struct jit_origin {
	uint32_t serial;
	uint32_t pid;
	/* Its PID in its own namespace, which is the one in the names of its files. */
	uint32_t inner_pid;
	uint32_t uid;
	/* The serial of the process whose generated code it was forked with, or 0. */
	uint32_t forked_from;
	/* Its fork or exec, on the wall clock. */
	uint64_t began_wall;
	/* The same on the monotonic clock, if it was during the recording; else 0. */
	uint64_t began;
	/* O_PATH descriptors, or -1. They outlast the process, and its container's mounts. */
	int tmp_fd;
	int dump_fd;
	/* It was gone, so its user and its /tmp are taken to be its parent's. */
	bool was_gone;
	/* The program before its exec had generated code too, and so may have written to the same map. */
	bool follows_generated_code;
	/* The dialect of its generator, or NULL. Another origin follows if a generator is found later. */
	const struct jit_dialect *dialect;
	/* If the dialect has occupants: a reference to the generator's file, or NULL; and its load bias. */
	struct binary *engine;
	uint64_t engine_bias;
};

/* @tid is a thread of @process, alive or not. The caller adds the dialect and the engine. */
struct jit_origin *jit_origin_take(struct process *process, uint32_t tid);
void jit_origin_destroy(struct jit_origin *origin);

/* A runtime announces its jitdump by mapping it. Returns the PID in the name of such a file, or 0. */
uint32_t jitdump_marker_pid(const char *path);
