#include "read/render/file_layout.h"

#include <inttypes.h>
#include <math.h>

static const struct {
	const char *key;
	const char *words;
	unsigned int fixed_bytes;
} widths[VARINT_WIDTHS] = { { "varints_32", "32-bit", 4 }, { "varints_64", "64-bit", 8 } };

static const char *kind_name(size_t kind)
{
	return kind ? record_schemas[kind].name : "unknown";
}

static uint64_t cut_bytes(const struct recording_facts *facts)
{
	return facts->file_bytes - facts->encoding.header_bytes - facts->encoding.stored_bytes;
}

static uint64_t fixed_bytes(const struct encoding *encoding, size_t width)
{
	return encoding->varints[width].count * widths[width].fixed_bytes;
}

/* Negative where the coding costs more than it saves. */
static int64_t saving(uint64_t before, uint64_t after)
{
	return (int64_t)(before - after);
}

static void append_part(GString *out, const char *label, uint64_t bytes, uint64_t whole)
{
	g_string_append_printf(out, "  %-22s %10" PRIu64 " %6.1f%%", label, bytes, percent(bytes, whole));
}

static void append_file(GString *out, const struct recording_facts *facts, uint64_t ticks)
{
	const struct encoding *encoding = &facts->encoding;
	int64_t saved = saving(encoding->unpacked_bytes, encoding->stored_bytes);

	g_string_append_printf(out, "\n%-24s %10s %7s\n", "File:", "bytes", "%");
	append_part(out, "headers", encoding->header_bytes, facts->file_bytes);
	g_string_append_printf(out, "  with %" PRIu64 " chunk%s\n", encoding->chunks,
			       plural(encoding->chunks));
	append_part(out, "records, compressed", encoding->stored_bytes, facts->file_bytes);
	g_string_append_printf(out, "  zstd saves %" PRId64 " (%.1f%%)\n", saved,
			       percent(saved, encoding->unpacked_bytes));
	if (cut_bytes(facts)) {
		append_part(out, "a chunk, cut off", cut_bytes(facts), facts->file_bytes);
		g_string_append_c(out, '\n');
	}
	append_part(out, "all", facts->file_bytes, facts->file_bytes);
	if (ticks)
		g_string_append_printf(out, "  %.2f bytes a tick", (double)facts->file_bytes / ticks);
	g_string_append_c(out, '\n');
}

static void append_records(GString *out, const struct encoding *encoding)
{
	g_string_append_printf(out, "\n%-24s %10s %7s %10s\n", "Records, unpacked:", "bytes", "%", "rows");
	for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		if (!encoding->kinds[kind].records)
			continue;
		append_part(out, kind_name(kind), encoding->kinds[kind].bytes, encoding->unpacked_bytes);
		g_string_append_printf(out, " %10" PRIu64 "\n", encoding->kinds[kind].rows);
	}
	append_part(out, "all", encoding->unpacked_bytes, encoding->unpacked_bytes);
	g_string_append_c(out, '\n');
}

static void append_varints(GString *out, const struct encoding *encoding)
{
	g_string_append_printf(out, "\n%-24s %10s %10s %12s  %s\n", "Varints in records:", "count", "bytes",
			       "fixed width", "saving");
	for (size_t width = 0; width < VARINT_WIDTHS; width++) {
		const struct varint_use *use = &encoding->varints[width];
		uint64_t fixed = fixed_bytes(encoding, width);

		g_string_append_printf(
			out, "  %-22s %10" PRIu64 " %10" PRIu64 " %12" PRIu64 "  %" PRId64 " (%.1f%%)\n",
			widths[width].words, use->count, use->bytes, fixed, saving(fixed, use->bytes),
			percent(saving(fixed, use->bytes), fixed));
	}
}

void file_layout_text(GString *out, const struct recording_facts *facts, uint64_t ticks)
{
	append_file(out, facts, ticks);
	append_records(out, &facts->encoding);
	append_varints(out, &facts->encoding);
}

static json_t *records_json(const struct encoding *encoding)
{
	json_t *records = json_object();

	for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		const struct record_use *use = &encoding->kinds[kind];

		json_object_set_new(records, kind_name(kind),
				    json_pack("{so so so so}", "records", count_json(use->records), "rows",
					      count_json(use->rows), "bytes", count_json(use->bytes),
					      "percent", percent_json(use->bytes, encoding->unpacked_bytes)));
	}
	return records;
}

json_t *file_layout_json(const struct recording_facts *facts, uint64_t ticks)
{
	const struct encoding *encoding = &facts->encoding;
	json_t *object = json_pack(
		"{so so so so so sI so so}", "chunks", count_json(encoding->chunks), "header_bytes",
		count_json(encoding->header_bytes), "compressed_bytes", count_json(encoding->stored_bytes),
		"cut_bytes", count_json(cut_bytes(facts)), "unpacked_bytes",
		count_json(encoding->unpacked_bytes), "zstd_saved_bytes",
		(json_int_t)saving(encoding->unpacked_bytes, encoding->stored_bytes), "bytes_per_tick",
		ticks ? json_real(round(100.0 * facts->file_bytes / ticks) / 100) : json_null(), "records",
		records_json(encoding));

	for (size_t width = 0; width < VARINT_WIDTHS; width++) {
		const struct varint_use *use = &encoding->varints[width];
		uint64_t fixed = fixed_bytes(encoding, width);

		json_object_set_new(object, widths[width].key,
				    json_pack("{so so so sI}", "count", count_json(use->count), "bytes",
					      count_json(use->bytes), "fixed_width_bytes", count_json(fixed),
					      "saved_bytes", (json_int_t)saving(fixed, use->bytes)));
	}
	return object;
}
