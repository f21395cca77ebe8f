/* The outer layer of a recording: its header, and checksummed chunks of compressed bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define FORMAT_MAJOR 1
#define FORMAT_MINOR 2

#define RECORDING_MAGIC "\x89SYSPROF"
#define RECORDING_MAGIC_SIZE 8

/* The size of the file's header, and of each chunk's. */
#define HEADER_SIZE 16
#define MAX_CHUNK_SIZE (16U << 20)
/* A chunk unpacks to at most this many times its stored size, so work and memory follow the file's size. */
#define MAX_CHUNK_EXPANSION 64

struct chunk_output {
	int fd;
	uint32_t chain; /* the last header's checksum */
	uint64_t bytes;
};

bool chunk_write_file_header(struct chunk_output *output, uint16_t major, uint16_t minor, GError **error);
bool chunk_write(struct chunk_output *output, const void *records, size_t size, GError **error);

struct chunk_input {
	FILE *file;
	uint32_t chain;
	uint64_t bytes; /* read so far */
	uint16_t major;
	uint16_t minor;
};

/* One chunk, checked but still compressed. Free it with g_free(). */
struct chunk {
	uint64_t offset; /* of its header in the file */
	uint32_t stored_size;
	uint32_t size;
	uint8_t stored[];
};

/* The messages of these continue a sentence that starts with the file's name. */
bool chunk_read_file_header(struct chunk_input *input, GError **error);

/* If @start begins a kind of file that people mistake for a recording, says what it is. Otherwise NULL. */
const char *foreign_file_verdict(const char *start);

/* Sets @chunk to NULL if the file ends before another whole chunk. */
bool chunk_read(struct chunk_input *input, struct chunk **chunk, GError **error);

/* Returns chunk->size bytes, for g_free(). */
uint8_t *chunk_unpack(const struct chunk *chunk, GError **error);

/* Fails with @cause, and the way to keep what lies before @offset. */
bool chunk_fail(uint64_t offset, const char *cause, GError **error);
