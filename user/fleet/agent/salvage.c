#include "fleet/agent/salvage.h"

#include <sys/stat.h>

#include "base/fd.h"
#include "fleet/agent/open_window.h"
#include "profile/format/chunk.h"
#include "profile/format/columns.h"

#define NOTE                                                                                                 \
	"a part of this window was damaged on the disk, and its ticks are missing. Later ticks whose stack " \
	"or process was described there are under " SALVAGE_PLACEHOLDER

struct salvage {
	struct salvage_report *report;
	/* What comes before the first damage: where it ends, the rows of each table, and the events. */
	struct chunk_output sound;
	profile_id rows[RECORD_KIND_COUNT];
	GArray *events;
	/* Of GString: the records for a new chunk each. */
	GPtrArray *later_chunks;
};

static void count_rows(struct salvage *salvage, uint64_t kind, struct cursor body)
{
	struct column_reader columns;

	if (!record_is_table(kind) || !column_reader_init(&columns, kind, body))
		return;
	salvage->rows[kind] += columns.rows;
	for (uint32_t i = 0; kind == RECORD_EVENTS && i < columns.rows; i++) {
		struct profile_event event = { 0 };

		column_reader_next(&columns, &event);
		g_array_append_val(salvage->events, event);
	}
}

/* The placeholders are the first rows after the sound ones. */
static profile_id placeholder(const struct salvage *salvage, enum record_kind table)
{
	return salvage->rows[table] + 1;
}

static void replace_unknown_ids(struct salvage *salvage, struct profile_sample *sample)
{
	bool lacks_thread = sample->thread > salvage->rows[RECORD_THREADS];
	bool lacks_stack = sample->stack > salvage->rows[RECORD_STACKS];

	if (lacks_thread)
		sample->thread = placeholder(salvage, RECORD_THREADS);
	if (lacks_stack) {
		sample->stack = placeholder(salvage, RECORD_STACKS);
		sample->stop = STOP_DAMAGED;
	}
	if (sample->waker > salvage->rows[RECORD_WAKERS])
		sample->waker = 0;
	salvage->report->kept_ticks += sample->ticks;
	salvage->report->unnamed_ticks += lacks_thread || lacks_stack ? sample->ticks : 0;
}

static void copy_samples(struct salvage *salvage, struct column_reader *from, GString *records)
{
	struct sample_coder decoder = { 0 }, encoder = { 0 };
	g_auto(ColumnWriter) to;

	column_writer_init(&to, RECORD_SAMPLES);
	for (uint32_t i = 0; i < from->rows; i++) {
		struct coded_sample coded = { 0 };
		struct profile_sample sample;

		if (!column_reader_next(from, &coded))
			break;
		if (!salvage->rows[RECORD_RUNS] || !coded.event || coded.event > salvage->events->len) {
			salvage->report->lost_ticks += coded.extra_ticks + 1;
			continue;
		}

		const struct profile_event *event =
			&g_array_index(salvage->events, struct profile_event, coded.event - 1);

		if (!sample_decode(&decoder, event, &coded, &sample))
			break;
		replace_unknown_ids(salvage, &sample);
		sample_encode(&encoder, event, &sample, &coded);
		column_writer_add(&to, &coded);
	}
	if (to.rows)
		column_writer_emit(&to, NULL, records);
}

static void put_row(GString *records, enum record_kind kind, const void *row, const GString *raw)
{
	g_auto(ColumnWriter) columns;

	column_writer_init(&columns, kind);
	column_writer_add(&columns, row);
	column_writer_emit(&columns, raw, records);
}

static void copy_later_record(struct salvage *salvage, uint64_t kind, struct cursor body, GString *records)
{
	struct column_reader columns;
	struct run_progress progress = { 0 };

	if ((kind != RECORD_SAMPLES && kind != RECORD_PROGRESS) || !column_reader_init(&columns, kind, body))
		return;
	if (kind == RECORD_SAMPLES)
		copy_samples(salvage, &columns, records);
	else if (salvage->rows[RECORD_RUNS] && column_reader_next(&columns, &progress) &&
		 progress.run == WINDOW_RUN)
		put_row(records, kind, &progress, NULL);
}

static void take_chunk(struct salvage *salvage, const struct chunk *chunk, bool follows_damage)
{
	g_autofree uint8_t *bytes = chunk_unpack(chunk, NULL);
	g_autoptr(GString) copy = g_string_new(NULL);

	if (!bytes)
		return;
	for (struct cursor records = cursor_over(bytes, chunk->size);
	     cursor_left(&records) && !records.failed;) {
		uint64_t kind = cursor_uleb(&records);
		struct cursor body = cursor_take(&records, cursor_uleb(&records));

		if (follows_damage)
			copy_later_record(salvage, kind, body, copy);
		else
			count_rows(salvage, kind, body);
	}
	if (copy->len)
		g_ptr_array_add(salvage->later_chunks, g_steal_pointer(&copy));
}

/*
 * Only the chain of the chunks' headers shows that a chunk belongs to this file, and not to one whose blocks
 * it has inherited. So reading goes on after a chunk whose contents are damaged, and ends at a damaged
 * header.
 */
static bool read_chunks(struct salvage *salvage, struct chunk_input *input, uint64_t *sound_bytes)
{
	for (bool follows_damage = false;;) {
		g_autofree struct chunk *chunk = NULL;
		uint64_t offset = input->bytes;

		if (!follows_damage) {
			salvage->sound.chain = input->chain;
			salvage->sound.bytes = offset;
		}
		if (chunk_read(input, &chunk, NULL)) {
			if (!chunk)
				return true;
			*sound_bytes += input->bytes - offset;
			take_chunk(salvage, chunk, follows_damage);
			continue;
		}
		if (ferror(input->file) || input->bytes == offset + HEADER_SIZE)
			return !ferror(input->file);
		follows_damage = true;
		/* The chain is the last field of a header. */
		if (pread(salvage->sound.fd, &input->chain, sizeof(input->chain),
			  (off_t)(offset + HEADER_SIZE - sizeof(input->chain))) < 0)
			return false;
	}
}

static void put_string(GString *records, const char *string)
{
	g_autoptr(GString) text = g_string_new(string);

	put_row(records, RECORD_STRINGS, &(uint32_t){ text->len }, text);
}

static GString *define_placeholders(const struct salvage *salvage)
{
	GString *records = g_string_new(NULL);
	profile_id name = placeholder(salvage, RECORD_STRINGS);

	put_string(records, SALVAGE_PLACEHOLDER);
	put_string(records, NOTE);
	put_row(records, RECORD_PROCESSES,
		&(struct profile_process){ .run = WINDOW_RUN, .serial = UINT32_MAX, .name = name }, NULL);
	put_row(records, RECORD_THREADS,
		&(struct profile_thread){ .process = placeholder(salvage, RECORD_PROCESSES), .name = name },
		NULL);
	put_row(records, RECORD_LIBRARIES, &(struct profile_library){ .name = name, .kind = CODE_NATIVE },
		NULL);
	put_row(records, RECORD_FUNCTIONS,
		&(struct profile_function){ .library = placeholder(salvage, RECORD_LIBRARIES), .name = name },
		NULL);
	put_row(records, RECORD_LOCATIONS,
		&(struct profile_location){ .function = placeholder(salvage, RECORD_FUNCTIONS) }, NULL);
	put_row(records, RECORD_STACKS,
		&(struct profile_stack){ .location = placeholder(salvage, RECORD_LOCATIONS) }, NULL);
	put_row(records, RECORD_NOTES, &(struct profile_note){ .run = WINDOW_RUN, .text = name + 1 }, NULL);
	return records;
}

static bool rewrite(struct salvage *salvage)
{
	struct chunk_output *output = &salvage->sound;

	if (salvage->later_chunks->len)
		g_ptr_array_insert(salvage->later_chunks, 0, define_placeholders(salvage));
	if (ftruncate(output->fd, (off_t)output->bytes) || lseek(output->fd, 0, SEEK_END) < 0)
		return false;
	for (unsigned int i = 0; i < salvage->later_chunks->len; i++) {
		const GString *records = salvage->later_chunks->pdata[i];

		if (!chunk_write(output, records->str, records->len, NULL))
			return false;
	}
	return true;
}

/* There are only a few file headers, and the first chunk's checksum tells which one it follows. */
static bool restore_file_header(int fd, struct chunk_input *input)
{
	for (uint16_t minor = 0; minor <= FORMAT_MINOR; minor++) {
		struct chunk_output header = { .fd = fd };
		g_autofree struct chunk *first = NULL;

		if (lseek(fd, 0, SEEK_SET) || !chunk_write_file_header(&header, FORMAT_MAJOR, minor, NULL) ||
		    fseek(input->file, HEADER_SIZE, SEEK_SET))
			return false;
		input->chain = header.chain;
		if (chunk_read(input, &first, NULL) || ferror(input->file) || minor == FORMAT_MINOR) {
			input->chain = header.chain;
			break;
		}
	}
	input->bytes = HEADER_SIZE;
	return !ferror(input->file) && !fseek(input->file, HEADER_SIZE, SEEK_SET);
}

static void free_records(void *records)
{
	g_string_free(records, TRUE);
}

bool salvage_window(int fd, struct salvage_report *report)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(FILE) file = fopen(path, "rbe");
	g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct profile_event));
	g_autoptr(GPtrArray) later_chunks = g_ptr_array_new_with_free_func(free_records);
	struct salvage salvage = {
		.report = report, .sound.fd = fd, .events = events, .later_chunks = later_chunks
	};
	struct chunk_input input = { .file = file };
	uint64_t sound_bytes = HEADER_SIZE;
	struct stat status;

	*report = (struct salvage_report){ 0 };
	if (!file || fstat(fd, &status))
		return false;
	if (status.st_size < HEADER_SIZE) {
		report->damaged_bytes = status.st_size;
		return !ftruncate(fd, 0);
	}
	if ((!chunk_read_file_header(&input, NULL) && (ferror(file) || !restore_file_header(fd, &input))) ||
	    !read_chunks(&salvage, &input, &sound_bytes))
		return false;
	report->damaged_bytes = status.st_size - sound_bytes;
	return !report->damaged_bytes || rewrite(&salvage);
}
