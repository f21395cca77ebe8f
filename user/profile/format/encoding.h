/* Where the bytes of a recording went. */
#pragma once

#include "base/cursor.h"
#include "profile/format/chunk.h"
#include "profile/format/format.h"

enum varint_width {
	VARINT_32, /* and narrower */
	VARINT_64,
	VARINT_WIDTHS
};

/* It starts as zeros. What a file has besides its headers and stored bytes is a chunk that was cut off. */
struct encoding {
	uint64_t header_bytes; /* the file's and the chunks' */
	uint64_t chunks;
	uint64_t stored_bytes;
	uint64_t unpacked_bytes;
	/* By kind, and at 0 those of unknown kinds. Their bytes add up to the unpacked ones. */
	struct record_use {
		uint64_t records;
		uint64_t rows;
		uint64_t bytes;
	} kinds[RECORD_KIND_COUNT];
	/* The values in columns. */
	struct varint_use {
		uint64_t count;
		uint64_t bytes;
	} varints[VARINT_WIDTHS];
};

/* @records are the chunk's unpacked bytes. */
void encoding_count_chunk(struct encoding *encoding, const struct chunk *chunk, const uint8_t *records);

void encoding_add(struct encoding *sum, const struct encoding *more);
