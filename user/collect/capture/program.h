/* The BPF program, loaded, with the maps that user space shares with it. */
#pragma once

#include "collect/unwind/block_store.h"
#include "settings.h"

typedef struct program {
	struct bpf_object *object;
	struct bpf_link *fork_link;
	struct ring_buffer *doorbell;
	GArray *mapped;
	int tick_fd;
	/* Takes each CPU's sample buffer. */
	int samples_fd;
	/* Becomes readable when a drain is wanted early. */
	int doorbell_fd;
	/* One for each possible CPU. */
	struct cpu_report *reports;
	int possible_cpus;
	uint64_t *targets;
	struct arena processes;
	struct arena rules;
} Program;

/* Whether the kernel lets the program walk stacks. Needs privileges. */
bool program_can_walk(void);

struct program *program_load(struct settings settings, GError **error);
void program_destroy(struct program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_destroy)

/* @kind is TARGET_PROCESS or TARGET_THREAD. Only if the settings select tasks. */
void program_add_target(struct program *program, uint32_t id, uint64_t kind);
bool program_has_target(const struct program *program, uint32_t id, uint64_t kind);

void program_answer_doorbell(struct program *program);
