/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Guesses the runtime of a process that has no walker, and calls that runtime's (see known_file.h). It is
 * loaded with the first known file. Like a walker it reads no kernel structure, and like an entry point it
 * has no subprograms.
 */
#include "core/maps.h"

#define MAX_LOADED_OBJECTS 128
/* Of r_map, in struct r_debug. */
#define FIRST_OBJECT_OFFSET 8

/* The public part of struct link_map, which is the same in glibc and musl. */
struct loaded_object {
	uint64_t bias, name, dynamic, next;
};

/* User space puts here the table of the source that it loads this program for. */
PROGRAM_TABLE(callers_programs);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_KNOWN_FILES);
	__uint(key_size, sizeof(uint64_t));
	__uint(value_size, sizeof(struct known_file));
} known_files SEC(".maps");

static __always_inline uint64_t read_word(uint64_t address)
{
	uint64_t word;

	/* A read that fails gives zeros. */
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline const struct known_file *find_library(uint64_t debug_slot, uint64_t *bias)
{
	struct loaded_object object = { .next = read_word(read_word(debug_slot) + FIRST_OBJECT_OFFSET) };

#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_LOADED_OBJECTS && object.next; i++) {
		bpf_probe_read_user(&object, sizeof(object), (void *)object.next);

		uint64_t key = library_key(object.dynamic - object.bias);
		const struct known_file *file = bpf_map_lookup_elem(&known_files, &key);

		*bias = object.bias;
		if (file)
			return file;
	}
	return NULL;
}

/* Returns whether the walker's input has been filled in. */
static __always_inline bool guess_runtime(struct workspace *space)
{
	const struct known_file *file = bpf_map_lookup_elem(&known_files, &space->program_key);
	struct runtime_settings *settings = &space->walker.settings;
	struct sample *record = walker_sample(&space->walker);

	if (!file)
		return false;

	uint64_t bias = space->program_start - file->settings.text_start;

	if (file->debug_slot)
		file = find_library(file->debug_slot + bias, &bias);
	if (!file)
		return false;
	/* Another runtime of the process may want these. */
	uint64_t watched[WATCHED_WORDS];

	__builtin_memcpy(watched, settings->watched, sizeof(watched));
	*settings = file->settings;
	__builtin_memcpy(settings->watched, watched, sizeof(watched));
	settings->bias = bias;
	settings->text_start += bias;
	record->runtime = settings->walker;
	record->guessed_text = settings->text_start;
	record->guessed_check = file->check;
	return true;
}

SEC("perf_event")
int perf_recognize(void *context)
{
	struct workspace *space = this_cpu(&workspaces);

	if (!space)
		return 0;
	if (guess_runtime(space))
		bpf_tail_call(context, &callers_programs, space->walker.settings.walker);
	/* The source's second program then only delivers the sample. */
	space->awaits_walk = false;
	bpf_tail_call(context, &callers_programs, 0);
	space->is_busy = false;
	return 0;
}
