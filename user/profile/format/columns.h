/* Encodes rows as the columns of one record, and decodes them. A column holds one field of every row. */
#pragma once

#include "base/cursor.h"
#include "profile/format/format.h"

typedef struct column_writer {
	enum record_kind kind;
	uint32_t rows;
	struct column_output {
		GString *bytes;
		uint64_t highest;
	} columns[MAX_COLUMNS];
} ColumnWriter;

void column_writer_init(struct column_writer *writer, enum record_kind kind);
void column_writer_deinit(struct column_writer *writer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ColumnWriter, column_writer_deinit)

void column_writer_add(struct column_writer *writer, const void *row);

/* Appends the rows so far to @chunk as one record, and starts again. @raw is NULL, or a last column. */
void column_writer_emit(struct column_writer *writer, const GString *raw, GString *chunk);

struct column_reader {
	uint32_t rows;
	unsigned int count;
	struct column_input {
		struct column column;
		struct cursor bytes;
		uint64_t highest;
	} columns[MAX_COLUMNS]; /* only those that are not all zeros */
	struct cursor rest;     /* the columns after the schema's */
};

/* False if @body is malformed. */
bool column_reader_init(struct column_reader *reader, enum record_kind kind, struct cursor body);

/* Fills in @row, which the caller has zeroed. False if a value is missing or too large for its field. */
bool column_reader_next(struct column_reader *reader, void *row);

/* Whether the rows read have used up every column. */
bool column_reader_done(const struct column_reader *reader);
