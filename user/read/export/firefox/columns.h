/*
 * The Firefox Profiler's tables are JSON objects with an array for each column, and a "length". A table may
 * have millions of rows, so its columns grow as text, and not as trees of JSON values.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define MAX_JSON_COLUMNS 12

struct column_spec {
	const char *key;
	const char *constant; /* the JSON that every row has, or NULL if rows give their own */
};

struct columns {
	const struct column_spec *specs; /* the last has no key */
	GString *texts[MAX_JSON_COLUMNS];
	uint32_t rows;
	unsigned int next; /* the column that the next cell goes to */
};

void columns_init(struct columns *columns, const struct column_spec *specs);
void columns_deinit(struct columns *columns);

/* Starts a row, and returns its index. Each column with no constant must then get one cell, in order. */
uint32_t columns_add_row(struct columns *columns);

/* Starts the next cell, and returns the text to append its JSON to. */
GString *columns_cell(struct columns *columns);
void columns_put(struct columns *columns, int64_t number);
/* Puts null for a negative @number. */
void columns_put_optional(struct columns *columns, int64_t number);
/* Puts @count / 10^@decimals, exactly. */
void columns_put_fixed(struct columns *columns, uint64_t count, int decimals);

/* Appends "KEY":{...}. @members is more of the object's JSON, each with a comma after it. */
void columns_append(GString *out, const char *key, const struct columns *columns, const char *members);
