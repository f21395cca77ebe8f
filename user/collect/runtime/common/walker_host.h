/*
 * Runs a walker that was compiled for the host, in place of its BPF build. That reads the frames of a thread
 * which is asleep, and so never comes to a BPF program. Tests run walkers on captured memory in the same way.
 */
#pragma once

#include "walker.h"

/* The function that a walker's WALKER_PROGRAM() defines. */
typedef void host_walker(void *context);

/* Stands for one CPU, whose caches last from one walk to the next. It starts as zeros. For one thread. */
struct walker_host {
	union {
		struct walker_input input;
		uint8_t memory[WALKER_MEMORY_BYTES];
	};
	uint64_t spare[MAX_SAMPLE_BYTES / 8];
	/* As walker_read() and walker_send(), in bpf/runtime/common/platform.h. */
	bool (*read)(void *context, void *buffer, uint64_t address, uint64_t size);
	bool (*send)(void *context, const struct sample *record, uint64_t size);
	void *context;
};

/* Fill in @host->input first, as the BPF core would. */
void walker_host_run(struct walker_host *host, host_walker *walker);
