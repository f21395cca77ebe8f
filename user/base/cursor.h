/*
 * A bounds-checked position in untrusted little-endian bytes. A read past the end yields zero and sets
 * @failed for good, so a parser may read a whole structure and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* The next @size bytes, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	return bytes;
}

/* A cursor over the next @size bytes, which @cursor skips. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);

	return cursor->failed ? *cursor : cursor_over(bytes, size);
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline int64_t cursor_int(struct cursor *cursor, size_t size)
{
	unsigned int unused = (64 - 8 * size) % 64;

	return (int64_t)(cursor_uint(cursor, size) << unused) >> unused;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && cursor->at && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && shift < 57 && (byte & 0x40))
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A string that ends in NUL before the end; "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;

	if (!nul) {
		cursor_fail(cursor);
		return "";
	}
	return (const char *)cursor_bytes(cursor, nul - cursor->at + 1);
}
