/* The BPF program, loaded, with the maps that user space shares with it. */
#pragma once

#include <sys/uio.h>

#include "collect/unwind/block_store.h"
#include "known_file.h"
#include "settings.h"

struct bpf_object;

typedef struct program {
	struct sampler_bpf *sampler;
	/* NULL unless waits are sampled, as is @wall_span. */
	struct scheduler_bpf *scheduler;
	struct ring_buffer *doorbell;
	/* The memory of @reports, @targets, @wall_span and the two arenas. */
	struct iovec mapped[5];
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
	struct wall_span *wall_span;
	/* With @scheduler: takes the perf event by which each CPU interrupts itself. */
	int nudges_fd;
	/* For groups.h. */
	int group_names_fd;
	int chosen_cgroups_fd;
	struct arena processes;
	struct arena rules;
	/* By slot: when its walker or the recognizer was loaded, or 0; and until then, when to try again. */
	uint64_t loaded_at[RECOGNIZER_SLOT + 1];
	uint64_t next_try[RECOGNIZER_SLOT + 1];
	/* The recognizer's map, or -1. */
	int known_files_fd;
} Program;

/* Whether the kernel lets the program walk stacks. Needs privileges. */
bool program_can_walk(void);

struct program *program_load(struct settings settings, GError **error);
void program_destroy(struct program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_destroy)

/*
 * Gives @late, which is not loaded yet, the maps of the sampler and of the scheduler's programs that it
 * declares by including the same headers. That includes the settings.
 */
bool program_share_maps(const struct program *program, struct bpf_object *late);

/* The load() of a struct walker_loader, whose @context is a struct program. */
uint64_t program_load_walker(void *context, uint32_t runtime, const void *elf, size_t size);

/* A file_lister, whose @context is a struct program. The first call loads the recognizer. */
uint64_t program_list_file(void *context, uint64_t key, const struct known_file *file);

/* @kind is TARGET_PROCESS or TARGET_THREAD. Only if the settings select tasks. */
void program_add_target(struct program *program, uint32_t id, uint64_t kind);
bool program_has_target(const struct program *program, uint32_t id, uint64_t kind);
