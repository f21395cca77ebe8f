/* The BPF program, loaded, with the maps that user space shares with it. */
#pragma once

#include <sys/uio.h>

#include "collect/unwind/block_store.h"
#include "settings.h"

typedef struct program {
	struct sampler_bpf *sampler;
	struct ring_buffer *doorbell;
	/* The memory of @reports, @targets and the two arenas. */
	struct iovec mapped[4];
	size_t mapped_count;
	/* The entry point that perf events run. */
	int perf_event_fd;
	/* Takes each CPU's sample buffer. */
	int samples_fd;
	/* Becomes readable when a drain is wanted early, and stays so until @doorbell is consumed. */
	int doorbell_fd;
	/* One for each possible CPU. */
	struct cpu_report *reports;
	int possible_cpus;
	uint64_t *targets;
	struct arena processes;
	struct arena rules;
	/* By runtime id: when its walker was loaded, or 0; and until then, when to try again. */
	uint64_t walker_loaded_at[MAX_RUNTIME_ID + 1];
	uint64_t next_walker_try[MAX_RUNTIME_ID + 1];
} Program;

/* Whether the kernel lets the program walk stacks. Needs privileges. */
bool program_can_walk(void);

struct program *program_load(struct settings settings, GError **error);
void program_destroy(struct program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_destroy)

/* The load() of a struct walker_loader, whose @context is a struct program. */
uint64_t program_load_walker(void *context, uint32_t runtime, const void *elf, size_t size);

/* @kind is TARGET_PROCESS or TARGET_THREAD. Only if the settings select tasks. */
void program_add_target(struct program *program, uint32_t id, uint64_t kind);
bool program_has_target(const struct program *program, uint32_t id, uint64_t kind);
