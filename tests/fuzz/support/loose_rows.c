#include "fuzz/support/loose_rows.h"

#include "profile/format/columns.h"

/* A column's offset is one byte. */
union any_row {
	uint8_t bytes[UINT8_MAX + sizeof(uint64_t)];
	uint32_t string_length;
	struct profile_code code;
	struct coded_sample sample;
};

static void take_columns(struct cursor *rows, enum record_kind kind, const uint32_t *counts,
			 union any_row *row)
{
	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		uint64_t value = cursor_uleb(rows);

		if (column->table)
			value %= counts[column->table] + 1;
		memcpy(row->bytes + column->offset, &value, column->size);
	}
}

static void take_row(struct cursor *rows, enum record_kind kind, const uint32_t *counts, GString *records)
{
	g_autoptr(GString) raw = NULL;
	g_auto(ColumnWriter) columns;
	union any_row row = { 0 };

	if (kind == RECORD_STRINGS) {
		raw = g_string_new(cursor_string(rows));
		row.string_length = raw->len;
	} else {
		take_columns(rows, kind, counts, &row);
	}
	if (kind == RECORD_CODE) {
		row.code.size = MIN(row.code.size, cursor_left(rows));
		raw = g_string_new_len((const char *)cursor_bytes(rows, row.code.size), row.code.size);
	}
	/* It is stored as a signed step from 0. */
	if (kind == RECORD_SAMPLES)
		row.sample.thread = row.sample.thread / 2 % (counts[RECORD_THREADS] + 1) * 2;
	column_writer_init(&columns, kind);
	column_writer_add(&columns, &row);
	column_writer_emit(&columns, raw, records);
}

void loose_rows_to_records(struct cursor rows, GString *records)
{
	uint32_t counts[RECORD_KIND_COUNT] = { 0 };

	while (cursor_left(&rows)) {
		enum record_kind kind = cursor_uint(&rows, 1) % RECORD_KIND_COUNT;

		if (!record_schemas[kind].columns->size)
			continue;
		take_row(&rows, kind, counts, records);
		counts[kind]++;
	}
}

void loose_row_put(GByteArray *rows, enum record_kind kind, const void *row)
{
	seed_uint(rows, kind, 1);
	if (kind == RECORD_STRINGS) {
		seed_string(rows, row);
		return;
	}
	for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
		uint64_t value = 0;

		memcpy(&value, (const uint8_t *)row + column->offset, column->size);
		seed_uleb(rows, value);
	}
	if (kind == RECORD_CODE)
		g_byte_array_append(rows, ((const struct profile_code *)row)->bytes,
				    ((const struct profile_code *)row)->size);
}

void loose_rows_put_profile(GByteArray *rows, const struct profile *profile)
{
	for (profile_id id = 1; id < profile_string_end(profile); id++)
		loose_row_put(rows, RECORD_STRINGS, profile_string(profile, id));
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		for (profile_id id = 1; record_schemas[kind].row && id < record_schemas[kind].end(profile);
		     id++)
			loose_row_put(rows, kind, record_schemas[kind].row(profile, id));
	for (profile_id id = 1; id < profile_code_end(profile); id++)
		loose_row_put(rows, RECORD_CODE, profile_code(profile, id));
	for (profile_id id = 1; id < profile_run_end(profile); id++) {
		struct run_progress progress = { .run = id,
						 .duration_ns = profile_run(profile, id)->duration_ns };

		memcpy(progress.counters, profile_run(profile, id)->counters, sizeof(progress.counters));
		loose_row_put(rows, RECORD_PROGRESS, &progress);
	}
}
