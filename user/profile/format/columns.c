#include "profile/format/columns.h"

static inline void put_varint(GString *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(out, (char)(value | 0x80));
	g_string_append_c(out, (char)value);
}

static void put_sized(GString *out, const char *bytes, size_t size)
{
	put_varint(out, size);
	g_string_append_len(out, bytes, size);
}

void column_writer_init(struct column_writer *writer, enum record_kind kind)
{
	*writer = (struct column_writer){ .kind = kind };
	for (size_t i = 0; record_schemas[kind].columns[i].size; i++)
		writer->columns[i].bytes = g_string_new(NULL);
}

void column_writer_deinit(struct column_writer *writer)
{
	for (struct column_output *output = writer->columns; output->bytes; output++)
		g_string_free(output->bytes, TRUE);
}

/*
 * Most ids are either the next new one or a popular old one. A new id is coded as its distance from the
 * highest so far, and an old one as itself, so that the compressor sees the same bytes again and again.
 */
static uint64_t encode_id(uint64_t id, uint64_t *highest)
{
	if (id <= *highest)
		return 2 * id;

	uint64_t step = id - *highest;

	*highest = id;
	return 2 * step - 1;
}

static uint64_t decode_id(uint64_t coded, uint64_t *highest)
{
	return coded & 1 ? *highest += coded / 2 + 1 : coded / 2;
}

/* Copies of a constant size are single loads. */
static uint64_t load_field(const uint8_t *field, size_t size)
{
	uint64_t wide;
	uint32_t narrow;

	if (size == sizeof(wide))
		return *(uint64_t *)memcpy(&wide, field, sizeof(wide));
	return size == sizeof(narrow) ? *(uint32_t *)memcpy(&narrow, field, sizeof(narrow)) : *field;
}

void column_writer_add(struct column_writer *writer, const void *row)
{
	const struct column *column = record_schemas[writer->kind].columns;

	for (struct column_output *output = writer->columns; output->bytes; output++, column++) {
		uint64_t value = load_field((const uint8_t *)row + column->offset, column->size);

		put_varint(output->bytes, column->table ? encode_id(value, &output->highest) : value);
	}
	writer->rows++;
}

static bool all_zeros(const GString *bytes)
{
	for (size_t i = 0; i < bytes->len; i++) {
		if (bytes->str[i])
			return false;
	}
	return true;
}

void column_writer_emit(struct column_writer *writer, const GString *raw, GString *chunk)
{
	g_autoptr(GString) body = g_string_new(NULL);

	put_varint(body, writer->rows);
	for (struct column_output *output = writer->columns; output->bytes; output++) {
		bool omitted = output != writer->columns && all_zeros(output->bytes);

		put_sized(body, output->bytes->str, omitted ? 0 : output->bytes->len);
		g_string_truncate(output->bytes, 0);
		output->highest = 0;
	}
	if (raw)
		put_sized(body, raw->str, raw->len);
	put_varint(chunk, writer->kind);
	put_sized(chunk, body->str, body->len);
	writer->rows = 0;
}

bool column_reader_init(struct column_reader *reader, enum record_kind kind, struct cursor body)
{
	const struct column *first = record_schemas[kind].columns;
	uint64_t rows = cursor_uleb(&body);

	*reader = (struct column_reader){ .rows = rows };
	for (const struct column *column = first; column->size; column++) {
		struct cursor bytes = cursor_take(&body, cursor_left(&body) ? cursor_uleb(&body) : 0);

		/* The first column is never left out, so that every row costs the file a byte. */
		if (cursor_left(&bytes) || column == first)
			reader->columns[reader->count++] =
				(struct column_input){ .column = *column, .bytes = bytes };
	}
	reader->rest = body;
	return !body.failed && rows <= MAX_RECORD_ROWS;
}

bool column_reader_next(struct column_reader *reader, void *row)
{
	for (struct column_input *input = reader->columns; input < reader->columns + reader->count; input++) {
		uint8_t *field = (uint8_t *)row + input->column.offset;
		uint64_t value = cursor_uleb(&input->bytes);

		if (input->bytes.failed)
			return false;
		if (input->column.table)
			value = decode_id(value, &input->highest);
		/* Copies of a constant size are single stores. */
		if (input->column.size == sizeof(uint64_t))
			memcpy(field, &value, sizeof(uint64_t));
		else if (input->column.size == sizeof(uint32_t) && value <= UINT32_MAX)
			memcpy(field, &value, sizeof(uint32_t));
		else if (value <= UINT8_MAX)
			*field = value;
		else
			return false;
	}
	return true;
}

bool column_reader_done(const struct column_reader *reader)
{
	for (unsigned int i = 0; i < reader->count; i++) {
		if (cursor_left(&reader->columns[i].bytes))
			return false;
	}
	return true;
}
