/*
 * Streams that undo the way in which a file was saved, so that an importer sees neither gzip nor UTF-16.
 * Each reads its source once, from start to end, so a pipe will do.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* What a decoder has met so far. It starts as zeros, and must outlive the stream. */
struct decoding {
	uint64_t source_bytes;
	bool is_cut_off; /* the source ended in the middle of its encoding */
	/* Why a read failed, to continue a sentence that starts with the file's name; or "". */
	char fault[160];
};

/* @head is the start of a file. */
bool is_gzip(const GString *head);

/* The name of the encoding, if @head starts with a byte-order mark of UTF-16; or else NULL. */
const char *utf16_encoding(const GString *head);

/* Closing the result leaves @source open. It is NULL, with the fault set, if there is no converter. */
FILE *decoder_open_gzip(FILE *source, struct decoding *decoding);
FILE *decoder_open_utf16(FILE *source, const char *encoding, struct decoding *decoding);
