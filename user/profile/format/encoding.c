#include "profile/format/encoding.h"

#include "profile/format/columns.h"

/* A column has one value a row, or the reader refuses the file. */
static void count_columns(struct encoding *encoding, enum record_kind kind, struct cursor body)
{
	struct column_reader reader;

	if (!column_reader_init(&reader, kind, body))
		return;
	encoding->kinds[kind].rows += reader.rows;
	for (const struct column_input *input = reader.columns; input < reader.columns + reader.count;
	     input++) {
		struct varint_use *use =
			&encoding->varints[input->column.size > sizeof(uint32_t) ? VARINT_64 : VARINT_32];

		use->count += reader.rows;
		use->bytes += cursor_left(&input->bytes);
	}
}

void encoding_count_chunk(struct encoding *encoding, const struct chunk *chunk, const uint8_t *records)
{
	encoding->chunks++;
	encoding->header_bytes += HEADER_SIZE;
	encoding->stored_bytes += chunk->stored_size;
	encoding->unpacked_bytes += chunk->size;
	for (struct cursor cursor = cursor_over(records, chunk->size); cursor_left(&cursor);) {
		size_t before = cursor_left(&cursor);
		uint64_t number = cursor_uleb(&cursor);
		struct cursor body = cursor_take(&cursor, cursor_uleb(&cursor));
		enum record_kind kind = number < RECORD_KIND_COUNT ? number : 0;

		encoding->kinds[kind].records++;
		encoding->kinds[kind].bytes += before - cursor_left(&cursor);
		if (record_schemas[kind].columns[0].size)
			count_columns(encoding, kind, body);
	}
}

void encoding_add(struct encoding *sum, const struct encoding *more)
{
	sum->header_bytes += more->header_bytes;
	sum->chunks += more->chunks;
	sum->stored_bytes += more->stored_bytes;
	sum->unpacked_bytes += more->unpacked_bytes;
	for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		sum->kinds[kind].records += more->kinds[kind].records;
		sum->kinds[kind].rows += more->kinds[kind].rows;
		sum->kinds[kind].bytes += more->kinds[kind].bytes;
	}
	for (size_t width = 0; width < VARINT_WIDTHS; width++) {
		sum->varints[width].count += more->varints[width].count;
		sum->varints[width].bytes += more->varints[width].bytes;
	}
}
