/* Runs a runtime's walker on the host. It reads with process_vm_readv(), which a test has the linker wrap. */
#pragma once

#include "collect/runtime/common/walked.h"

/* Stands for one CPU, whose caches last from one walk to the next. It starts as zeros. */
struct host_cpu {
	struct walker_host host;
	/* Those of the thread that is walked next. */
	struct registers registers;
	uint64_t thread_pointer;
	/* As if the CPU's buffer were full. */
	bool drops_records;
	/* How many records of each enum walker_record it has passed on. */
	unsigned int sent[WALKER_STACK + 1];
	const struct process_code *code;
};

/* Stands in for the kernel's loader, and accepts every walker. */
extern const struct walker_loader host_loader;

/*
 * Does what the core does for a sample of the thread in @code: runs @walker if the process's settings ask for
 * one, and passes its records on to the process's runtimes.
 */
void host_walk(struct host_cpu *cpu, void (*walker)(void *context), const struct process_code *code);

void walk_python(void *context);
