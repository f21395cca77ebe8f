/*
 * Reads a JVM's memory on behalf of a tick.
 *
 * Reads are cached from one moment on. A moment is a time after the tick, so all the ticks of one drain share
 * a moment, and its cache. Every read counts against the process's budget for slow unwinding.
 */
#pragma once

#include "base/cursor.h"
#include "collect/unwind/process_code.h"
#include "io/read_cache.h"

/* It starts as zeros, and must not move. Its owner destroys @lines. */
struct jvm_memory {
	/* The same memory, for the decoder of instructions. */
	struct code code;
	const struct process_code *process;
	/* A time between the tick and every read for it. A check made then holds for all earlier ticks. */
	uint64_t moment;
	/* Why the process as a whole could not be read at this moment: ESRCH, EPERM, or 0. */
	int refusal;
	struct read_cache *lines;
};

/* Call it before the reads for a tick. */
void jvm_memory_begin_tick(struct jvm_memory *memory, const struct process_code *process);

/* Fails unless all @size bytes can be read. Small reads that lie close together share a system call. */
bool jvm_read(struct jvm_memory *memory, uint64_t address, void *buffer, size_t size);

/* Like jvm_read(), but bypasses the cache. */
bool jvm_read_afresh(struct jvm_memory *memory, uint64_t address, void *buffer, size_t size);

/* An integer of 1 to 8 bytes, or 0 if it cannot be read. */
uint64_t jvm_read_uint(struct jvm_memory *memory, uint64_t address, size_t size);

static inline uint64_t jvm_read_pointer(struct jvm_memory *memory, uint64_t address)
{
	return jvm_read_uint(memory, address, sizeof(uint64_t));
}

/* Fails unless the whole string can be read, and fits in @size bytes with its NUL. */
bool jvm_read_string(struct jvm_memory *memory, uint64_t address, char *text, size_t size);

/* A member of a structure that has been copied, or 0 if it lies outside. */
static inline uint64_t member_of(struct cursor structure, uint64_t offset, size_t size)
{
	cursor_bytes(&structure, offset);
	return cursor_uint(&structure, size);
}

#define MAX_FINGERPRINT_WORDS 8

/* The words of memory from which an object was decoded. While they are unchanged, it is the same object. */
struct fingerprint {
	size_t count;
	uint64_t addresses[MAX_FINGERPRINT_WORDS];
	uint64_t words[MAX_FINGERPRINT_WORDS];
};

/* Reads a word, or 0, and adds it to @fingerprint. */
uint64_t jvm_read_into_fingerprint(struct jvm_memory *memory, uint64_t address,
				   struct fingerprint *fingerprint);

/* Whether all of the words are unchanged. It takes one system call. */
bool jvm_fingerprint_matches(struct jvm_memory *memory, const struct fingerprint *fingerprint);
