#include "profile/format/writer.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "profile/format/columns.h"
#include "profile/format/reader.h"

/* A chunk is written once it holds this much. One more record of any kind still fits MAX_CHUNK_SIZE. */
#define CHUNK_TARGET (1U << 20)

static const char end_record[] = { RECORD_END, 0 };

struct recording_writer {
	const struct profile *profile;
	struct chunk_output output;
	GString *chunk;
	GError *failure; /* once a write has failed, nothing may follow the torn chunk */
	profile_id written[RECORD_KIND_COUNT]; /* by table: the highest id so far */
	size_t amendments_written;
	GArray *progress; /* of struct profile_run, by id: as last written */
	struct column_writer samples;
	struct sample_coder coder;
};

struct recording_writer *recording_writer_create(int fd, const struct profile *profile, GError **error)
{
	g_autoptr(RecordingWriter) writer = g_new0(struct recording_writer, 1);

	writer->profile = profile;
	writer->output.fd = fd;
	writer->chunk = g_string_new(NULL);
	writer->progress = g_array_new(FALSE, TRUE, sizeof(struct profile_run));
	column_writer_init(&writer->samples, RECORD_SAMPLES);
	if (!chunk_write_file_header(&writer->output, FORMAT_MAJOR, FORMAT_MINOR, error))
		return NULL;
	return g_steal_pointer(&writer);
}

void recording_writer_destroy(struct recording_writer *writer)
{
	if (!writer)
		return;
	column_writer_deinit(&writer->samples);
	g_array_unref(writer->progress);
	g_string_free(writer->chunk, TRUE);
	g_clear_error(&writer->failure);
	g_free(writer);
}

static void write_chunk(struct recording_writer *writer)
{
	if (writer->chunk->len && !writer->failure)
		chunk_write(&writer->output, writer->chunk->str, writer->chunk->len, &writer->failure);
	g_string_truncate(writer->chunk, 0);
}

/* @raw is NULL, or the bytes of the record's last column. */
static void emit(struct recording_writer *writer, struct column_writer *columns, GString *raw)
{
	if (!columns->rows)
		return;
	if (writer->chunk->len >= CHUNK_TARGET)
		write_chunk(writer);
	column_writer_emit(columns, raw, writer->chunk);
	if (raw)
		g_string_truncate(raw, 0);
}

static void put_row(struct recording_writer *writer, struct column_writer *columns, const void *row,
		    GString *raw)
{
	column_writer_add(columns, row);
	if (columns->rows == MAX_RECORD_ROWS || (raw && raw->len >= CHUNK_TARGET))
		emit(writer, columns, raw);
}

/* Puts the rows that are new. Strings and code have their bytes in a last column. */
static void put_table(struct recording_writer *writer, enum record_kind kind)
{
	const struct schema *schema = &record_schemas[kind];
	g_auto(ColumnWriter) columns;
	g_autoptr(GString) raw = kind == RECORD_STRINGS || kind == RECORD_CODE ? g_string_new(NULL) : NULL;
	profile_id end = schema->end(writer->profile);

	column_writer_init(&columns, kind);
	if (end > MAX_TABLE_ROWS && !writer->failure)
		fail(&writer->failure, "the recording has reached its limit of %u %s. Record for less time",
		     MAX_TABLE_ROWS, schema->name);
	for (profile_id id = writer->written[kind] + 1; id < end; id++) {
		if (kind == RECORD_STRINGS) {
			const char *string = profile_string(writer->profile, id);

			put_row(writer, &columns, &(uint32_t){ strlen(string) },
				g_string_append(raw, string));
		} else if (kind == RECORD_CODE) {
			const struct profile_code *code = profile_code(writer->profile, id);

			put_row(writer, &columns, code,
				g_string_append_len(raw, (const char *)code->bytes, code->size));
		} else {
			put_row(writer, &columns, schema->row(writer->profile, id), NULL);
		}
	}
	emit(writer, &columns, raw);
	writer->written[kind] = end - 1;
}

/* Locations above @highest_stale have just been written as they are now. */
static void put_amendments(struct recording_writer *writer, profile_id highest_stale)
{
	g_auto(ColumnWriter) columns;
	size_t count;
	const profile_id *amended = profile_amendments(writer->profile, &count);

	column_writer_init(&columns, RECORD_AMENDMENTS);
	for (size_t i = writer->amendments_written; i < count; i++) {
		if (amended[i] <= highest_stale)
			put_row(writer, &columns,
				&(struct amendment){ amended[i],
						     *profile_location(writer->profile, amended[i]) },
				NULL);
	}
	emit(writer, &columns, NULL);
	writer->amendments_written = count;
}

static void put_progress(struct recording_writer *writer)
{
	g_auto(ColumnWriter) columns;

	column_writer_init(&columns, RECORD_PROGRESS);
	g_array_set_size(writer->progress, profile_run_end(writer->profile));
	for (profile_id id = 1; id < writer->progress->len; id++) {
		const struct profile_run *run = profile_run(writer->profile, id);
		struct profile_run *last = &g_array_index(writer->progress, struct profile_run, id);
		struct run_progress progress = { .run = id, .duration_ns = run->duration_ns };

		if (memcmp(run, last, sizeof(*run)) == 0)
			continue;
		*last = *run;
		memcpy(progress.counters, run->counters, sizeof(progress.counters));
		put_row(writer, &columns, &progress, NULL);
	}
	emit(writer, &columns, NULL);
}

static bool still_good(const struct recording_writer *writer, GError **error)
{
	return !writer->failure || fail(error, "%s", writer->failure->message);
}

bool recording_writer_add(struct recording_writer *writer, const struct profile_sample *sample,
			  GError **error)
{
	struct coded_sample coded;

	if (!sample->ticks)
		return still_good(writer, error);
	sample_encode(&writer->coder, profile_event(writer->profile, sample->event), sample, &coded);
	column_writer_add(&writer->samples, &coded);
	if (writer->samples.rows == MAX_RECORD_ROWS)
		return recording_writer_flush(writer, error);
	return still_good(writer, error);
}

bool recording_writer_flush(struct recording_writer *writer, GError **error)
{
	profile_id old_locations = writer->written[RECORD_LOCATIONS];

	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
		if (record_is_table(kind))
			put_table(writer, kind);
	}
	put_table(writer, RECORD_CODE);
	put_amendments(writer, old_locations);
	put_progress(writer);
	emit(writer, &writer->samples, NULL);
	memset(&writer->coder, 0, sizeof(writer->coder));
	write_chunk(writer);
	return still_good(writer, error);
}

bool recording_writer_finish(struct recording_writer *writer, GError **error)
{
	/* The marker has a chunk to itself, so that a copy that lacks its last bytes loses no tick. */
	if (!recording_writer_flush(writer, error))
		return false;
	g_string_append_len(writer->chunk, end_record, sizeof(end_record));
	write_chunk(writer);
	return still_good(writer, error);
}

uint64_t recording_writer_bytes(const struct recording_writer *writer)
{
	return writer->output.bytes;
}

/* A kill leaves at most half a chunk, but a power cut may leave garbage, so every checksum is verified. */
static bool find_sound_end(const char *path, struct chunk_output *end)
{
	g_autoptr(FILE) file = fopen(path, "rbe");
	struct chunk_input input = { .file = file };
	struct chunk *chunk = NULL;

	for (bool sound = file && chunk_read_file_header(&input, NULL); sound;
	     sound = chunk_read(&input, &chunk, NULL) && chunk) {
		end->chain = input.chain;
		end->bytes = input.bytes;
		g_clear_pointer(&chunk, g_free);
	}
	return file && !ferror(file);
}

bool recording_repair(int fd, struct profile *profile, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(FILE) file = fopen(path, "rbe");
	struct chunk_output end = { .fd = fd };

	if (!file || !find_sound_end(path, &end) || ftruncate(fd, (off_t)end.bytes) ||
	    lseek(fd, 0, SEEK_END) < 0)
		return fail(error, "%s", g_strerror(errno));
	if (!end.bytes)
		return true;

	g_autoptr(Recording) recording = recording_read(&file, path, profile, false, error);

	if (!recording) {
		g_prefix_error(error, "%s ", path);
		return false;
	}
	return recording_facts(recording)->complete ||
	       chunk_write(&end, end_record, sizeof(end_record), NULL) ||
	       fail(error, "%s", g_strerror(errno));
}
