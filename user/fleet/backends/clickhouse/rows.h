/* Writes and reads ClickHouse's RowBinary format. docs/schema.md describes the tables. */
#pragma once

#include "base/clock.h"
#include "base/cursor.h"
#include "base/id_map.h"
#include "fleet/backends/backend.h"
#include "profile/profile.h"

#define NS_PER_DAY (86400 * NS_PER_SECOND)
/* 2000-01-01 and 2100-01-01: well within what a Date holds. */
#define EARLIEST_DAY 10957
#define LATEST_DAY 47482
/* A query looks no further back than this for a window that reaches into its range of time. */
#define LONGEST_WINDOW_NS NS_PER_DAY

static inline void put_number(GString *row, uint64_t value, size_t size)
{
	g_string_append_len(row, (const char *)&value, size);
}

/* The length of an array or of a string. */
void put_count(GString *row, uint64_t count);
void put_text(GString *row, const char *text);

static inline void put_string(GString *row, const struct profile *profile, profile_id string)
{
	put_text(row, profile_string(profile, string));
}

/* Over an answer's rows, of which there are none if it is NULL. */
static inline struct cursor rows_of(const GString *answer)
{
	return answer ? cursor_over(answer->str, answer->len) : cursor_over(NULL, 0);
}

/* A count that is more than the bytes left fails the cursor, and is 0. */
size_t take_count(struct cursor *rows);
/* To be freed. */
char *take_text(struct cursor *rows);
void take_text_into(struct cursor *rows, char *buffer, size_t size);
profile_id take_string(struct cursor *rows, struct profile *profile);

/* Fails if a row was cut or malformed. */
bool rows_were_whole(const struct cursor *rows, GError **error);
