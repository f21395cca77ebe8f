#include "profile/format/reader.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "profile/format/columns.h"

/* Samples past this offset in a regular file are read again when they are wanted, and not kept in memory. */
#define MOST_KEPT_BYTES (16 << 20)

/* The samples of a chunk. They stay packed with the rest of it, unless alone they are smaller than that. */
struct kept_samples {
	struct chunk *chunk; /* or NULL */
	GBytes *records;     /* or NULL */
	uint64_t offset;     /* of the chunk */
};

struct reader {
	struct recording recording;
	char *path;
	struct profile *profile;
	GArray *ids[RECORD_KIND_COUNT]; /* by table: from the file's ids to the profile's */
	GArray *kept_samples;           /* of struct kept_samples */
	GArray *later_chunks; /* of struct chunk_input: where each of the other chunks with samples starts */
	FILE *file;           /* that those are in, or NULL */
	bool runs_only;
};

/*
 * Locations, stacks and wakers wait here, under the file's own ids, until no amendment can follow. Amending
 * them in the profile would rename the ticks of other recordings that share the row.
 */
struct loader {
	struct reader *reader;
	GArray *locations;
	GArray *stacks;
	GArray *wakers;
	GArray *depths;      /* of uint16_t, by stack */
	GArray *line_depths; /* likewise, by the profile's line */
	/* If only runs are wanted, a string is added only once a row refers to it. Until then it waits here.
	 */
	GString *waiting_text;
	GArray *waiting_strings; /* of size_t, by the file's id: where each starts in that text */
	const char *fault;
};

union row {
	struct profile_run run;
	struct profile_line line;
	struct profile_location location;
	struct profile_stack stack;
	struct profile_waker waker;
	struct amendment amendment;
	struct run_progress progress;
	uint8_t bytes[sizeof(struct profile_run)]; /* the largest */
};

static const char malformed[] = "a record is malformed";
static const char undefined_id[] = "a record refers to a row that is not defined";

static bool refuse(struct loader *loader, const char *fault)
{
	loader->fault = fault;
	return false;
}

static bool translate(const struct reader *reader, enum record_kind table, profile_id *id)
{
	const GArray *ids = reader->ids[table];

	if (*id >= ids->len)
		return false;
	*id = g_array_index(ids, profile_id, *id);
	return true;
}

static bool define(struct loader *loader, enum record_kind table, profile_id id)
{
	GArray *ids = loader->reader->ids[table];

	if (ids->len == MAX_TABLE_ROWS)
		return refuse(loader, "a table is over the limit of 67,108,864 rows");
	g_array_append_val(ids, id);
	return true;
}

static struct cursor raw_column(struct column_reader *columns)
{
	return cursor_take(&columns->rest, cursor_left(&columns->rest) ? cursor_uleb(&columns->rest) : 0);
}

static bool load_code(struct loader *loader, struct column_reader *columns)
{
	struct cursor raw = raw_column(columns);

	for (uint32_t i = 0; i < columns->rows; i++) {
		struct profile_code code = { 0 };

		if (!column_reader_next(columns, &code))
			return refuse(loader, malformed);
		if (code.size > PROFILE_MAX_CODE)
			return refuse(loader, "a piece of code is over the limit of 1 MiB");
		if (!code.function || !translate(loader->reader, RECORD_FUNCTIONS, &code.function))
			return refuse(loader, undefined_id);
		code.bytes = cursor_bytes(&raw, code.size);
		if (raw.failed || !code.size)
			return refuse(loader, malformed);
		profile_add_code(loader->reader->profile, &code);
	}
	return !cursor_left(&raw) || refuse(loader, malformed);
}

static bool defer_string(struct loader *loader, const char *bytes, uint32_t length)
{
	g_array_append_val(loader->waiting_strings, loader->waiting_text->len);
	g_string_append_c(g_string_append_len(loader->waiting_text, bytes, length), 0);
	return define(loader, RECORD_STRINGS, loader->waiting_strings->len - 1);
}

static bool add_string(struct loader *loader, const char *bytes, uint32_t length)
{
	g_autofree char *string = g_strndup(bytes, length);

	return define(loader, RECORD_STRINGS, profile_add_string(loader->reader->profile, string));
}

static bool translate_column(struct loader *loader, enum record_kind table, profile_id *id)
{
	if (!translate(loader->reader, table, id))
		return false;
	if (table == RECORD_STRINGS && loader->reader->runs_only && *id)
		*id = profile_add_string(loader->reader->profile,
					 loader->waiting_text->str +
						 g_array_index(loader->waiting_strings, size_t, *id));
	return true;
}

static bool load_strings(struct loader *loader, struct column_reader *columns)
{
	struct cursor text = raw_column(columns);

	for (uint32_t i = 0; i < columns->rows; i++) {
		uint32_t length = 0;

		if (!column_reader_next(columns, &length))
			return refuse(loader, malformed);
		if (length > PROFILE_MAX_STRING)
			return refuse(loader, "a name is over the limit of 65,536 bytes");

		const char *bytes = (const char *)cursor_bytes(&text, length);
		if (text.failed || (length && memchr(bytes, 0, length)))
			return refuse(loader, malformed);
		if (!(loader->reader->runs_only ? defer_string : add_string)(loader, bytes, length))
			return false;
	}
	return !cursor_left(&text) || refuse(loader, malformed);
}

static bool defer_stack(struct loader *loader, const struct profile_stack *stack)
{
	uint16_t depth = g_array_index(loader->depths, uint16_t, stack->caller) + 1;

	if (depth > MAX_STACK_DEPTH)
		return refuse(loader, "a stack is over the limit of 8,192 frames");
	g_array_append_val(loader->depths, depth);
	g_array_append_vals(loader->stacks, stack, 1);
	return define(loader, RECORD_STACKS, loader->stacks->len - 1);
}

static unsigned int line_depth(struct loader *loader, profile_id line)
{
	GArray *depths = loader->line_depths;

	while (depths->len <= line) {
		profile_id caller = profile_line(loader->reader->profile, depths->len)->caller;
		uint16_t depth = g_array_index(depths, uint16_t, caller) + 1;

		g_array_append_val(depths, depth);
	}
	return g_array_index(depths, uint16_t, line);
}

static bool load_row(struct loader *loader, enum record_kind kind, const union row *row)
{
	struct profile *profile = loader->reader->profile;

	switch (kind) {
	case RECORD_LOCATIONS:
		g_array_append_val(loader->locations, row->location);
		return define(loader, kind, loader->locations->len - 1);
	case RECORD_STACKS:
		return defer_stack(loader, &row->stack);
	case RECORD_WAKERS:
		g_array_append_val(loader->wakers, row->waker);
		return define(loader, kind, loader->wakers->len - 1);
	case RECORD_AMENDMENTS:
		if (!row->amendment.location)
			return refuse(loader, undefined_id);
		g_array_index(loader->locations, struct profile_location, row->amendment.location) =
			row->amendment.value;
		return true;
	case RECORD_PROGRESS:
		if (!row->progress.run)
			return refuse(loader, undefined_id);
		profile_update_run(profile, row->progress.run, row->progress.duration_ns,
				   row->progress.counters);
		return true;
	default:
		if (kind == RECORD_LINES && line_depth(loader, row->line.caller) >= MAX_LINE_DEPTH)
			return refuse(loader, "a chain of inlined calls is over the limit of 1,024");
		return define(loader, kind, record_schemas[kind].add(profile, row));
	}
}

/* Only rows that are defined already can be referred to, so there are no cycles. */
static bool load_rows(struct loader *loader, enum record_kind kind, struct column_reader *columns)
{
	for (uint32_t i = 0; i < columns->rows; i++) {
		union row row = { .bytes = { 0 } };

		if (!column_reader_next(columns, &row))
			return refuse(loader, malformed);
		for (const struct column *column = record_schemas[kind].columns; column->size; column++) {
			if (column->table && !translate_column(loader, column->table,
							       (profile_id *)(row.bytes + column->offset)))
				return refuse(loader, undefined_id);
		}
		if (!load_row(loader, kind, &row))
			return false;
	}
	return true;
}

static bool load_record(struct loader *loader, enum record_kind kind, struct cursor body)
{
	struct column_reader columns;

	if (loader->reader->runs_only && kind > RECORD_EVENTS && kind != RECORD_PROGRESS)
		return true;
	if (!column_reader_init(&columns, kind, body))
		return refuse(loader, malformed);

	bool loaded = kind == RECORD_STRINGS ? load_strings(loader, &columns)
		      : kind == RECORD_CODE  ? load_code(loader, &columns)
					     : load_rows(loader, kind, &columns);

	return loaded && (column_reader_done(&columns) || refuse(loader, malformed));
}

/* A column has one value a row, or the file is refused. */
static void count_record(struct encoding *encoding, uint64_t number, struct cursor body, size_t bytes)
{
	enum record_kind kind = number < RECORD_KIND_COUNT ? number : 0;
	struct column_reader columns;

	encoding->kinds[kind].records++;
	encoding->kinds[kind].bytes += bytes;
	if (!record_schemas[kind].columns[0].size || !column_reader_init(&columns, kind, body))
		return;
	encoding->kinds[kind].rows += columns.rows;
	for (const struct column_input *input = columns.columns; input < columns.columns + columns.count;
	     input++) {
		struct varint_use *use =
			&encoding->varints[input->column.size > sizeof(uint32_t) ? VARINT_64 : VARINT_32];

		use->count += columns.rows;
		use->bytes += cursor_left(&input->bytes);
	}
}

/* The records of samples are not loaded, but appended to @samples. */
static bool load_chunk(struct loader *loader, const struct chunk *chunk, GByteArray *samples, GError **error)
{
	struct recording_facts *facts = &loader->reader->recording.facts;
	g_autofree uint8_t *bytes = chunk_unpack(chunk, error);

	if (!bytes)
		return false;
	for (struct cursor records = cursor_over(bytes, chunk->size); cursor_left(&records);) {
		size_t left = cursor_left(&records);
		uint64_t kind = cursor_uleb(&records);
		struct cursor body = cursor_take(&records, cursor_uleb(&records));

		if (records.failed || facts->complete)
			return chunk_fail(chunk->offset, malformed, error);
		count_record(&facts->encoding, kind, body, left - cursor_left(&records));
		if (kind == RECORD_END)
			facts->complete = true;
		else if (kind == RECORD_SAMPLES)
			g_byte_array_append(samples, bytes + chunk->size - left,
					    left - cursor_left(&records));
		else if (kind == 0 || kind >= RECORD_KIND_COUNT)
			facts->unknown_records++;
		else if (!load_record(loader, kind, body))
			return chunk_fail(chunk->offset, loader->fault, error);
	}
	facts->encoding.chunks++;
	facts->encoding.header_bytes += HEADER_SIZE;
	facts->encoding.stored_bytes += chunk->stored_size;
	facts->encoding.unpacked_bytes += chunk->size;
	return true;
}

/* Takes ownership of @chunk, which was read from @start. */
static void keep_samples(struct reader *reader, struct chunk *chunk, const GByteArray *records,
			 struct chunk_input start)
{
	struct kept_samples kept = { chunk, NULL, chunk->offset };
	struct stat status;

	if (start.bytes >= MOST_KEPT_BYTES && !fstat(fileno(start.file), &status) &&
	    S_ISREG(status.st_mode)) {
		g_array_append_val(reader->later_chunks, start);
		g_free(chunk);
		return;
	}
	if (records->len < chunk->stored_size) {
		kept.records = g_bytes_new(records->data, records->len);
		g_clear_pointer(&kept.chunk, g_free);
	}
	g_array_append_val(reader->kept_samples, kept);
}

static void kept_samples_clear(void *data)
{
	struct kept_samples *kept = data;

	g_free(kept->chunk);
	g_bytes_unref(kept->records);
}

static bool load_chunks(struct loader *loader, struct chunk_input *input, GError **error)
{
	while (!loader->reader->recording.facts.complete) {
		g_autofree struct chunk *chunk = NULL;
		struct chunk_input start = *input;
		g_autoptr(GByteArray) samples = g_byte_array_new();

		if (!chunk_read(input, &chunk, error))
			return false;
		if (!chunk)
			return true;
		if (!load_chunk(loader, chunk, samples, error))
			return false;
		if (samples->len && !loader->reader->runs_only)
			keep_samples(loader->reader, g_steal_pointer(&chunk), samples, start);
	}
	return fgetc(input->file) == EOF ||
	       chunk_fail(input->bytes, "more follows the end marker, as if two files had been joined",
			  error);
}

static void add_deferred(const struct loader *loader)
{
	struct reader *reader = loader->reader;
	profile_id *locations = (profile_id *)reader->ids[RECORD_LOCATIONS]->data;
	profile_id *stacks = (profile_id *)reader->ids[RECORD_STACKS]->data;
	profile_id *wakers = (profile_id *)reader->ids[RECORD_WAKERS]->data;

	for (profile_id id = 1; id < loader->locations->len; id++)
		locations[id] = profile_add_location(
			reader->profile, &g_array_index(loader->locations, struct profile_location, id));
	for (profile_id id = 1; id < loader->stacks->len; id++) {
		const struct profile_stack *stack = &g_array_index(loader->stacks, struct profile_stack, id);

		stacks[id] = profile_add_stack(
			reader->profile,
			&(struct profile_stack){ stacks[stack->caller], locations[stack->location] });
	}
	for (profile_id id = 1; id < loader->wakers->len; id++) {
		struct profile_waker waker = g_array_index(loader->wakers, struct profile_waker, id);

		waker.stack = stacks[waker.stack];
		wakers[id] = profile_add_waker(reader->profile, &waker);
	}
}

static GArray *array_with_row_zero(size_t row_size)
{
	return g_array_set_size(g_array_new(FALSE, TRUE, row_size), 1);
}

static bool load(struct reader *reader, FILE *file, GError **error)
{
	g_autoptr(GArray) locations = array_with_row_zero(sizeof(struct profile_location));
	g_autoptr(GArray) stacks = array_with_row_zero(sizeof(struct profile_stack));
	g_autoptr(GArray) wakers = array_with_row_zero(sizeof(struct profile_waker));
	g_autoptr(GArray) depths = array_with_row_zero(sizeof(uint16_t));
	g_autoptr(GArray) line_depths = array_with_row_zero(sizeof(uint16_t));
	g_autoptr(GString) waiting_text = g_string_new(NULL);
	g_autoptr(GArray) waiting_strings = array_with_row_zero(sizeof(size_t));
	struct loader loader = { reader,      locations,    stacks,          wakers, depths,
				 line_depths, waiting_text, waiting_strings, NULL };
	struct chunk_input input = { .file = file };

	if (!chunk_read_file_header(&input, error) || !load_chunks(&loader, &input, error))
		return false;
	add_deferred(&loader);
	reader->recording.facts.major = input.major;
	reader->recording.facts.minor = input.minor;
	reader->recording.facts.encoding.header_bytes += HEADER_SIZE;
	reader->recording.facts.file_bytes = input.bytes;
	return true;
}

struct sample_stream {
	const struct reader *reader;
	sample_visitor *visit;
	void *context;
	uint64_t offset; /* of the chunk at hand */
	uint64_t ticks;
};

static bool stream_fail(const struct sample_stream *stream, const char *fault, GError **error)
{
	chunk_fail(stream->offset, fault, error);
	g_prefix_error(error, "%s ", stream->reader->path);
	return false;
}

static bool stream_record(struct sample_stream *stream, struct cursor body, GError **error)
{
	const struct reader *reader = stream->reader;
	struct sample_coder coder = { 0 };
	struct column_reader columns;

	if (!column_reader_init(&columns, RECORD_SAMPLES, body))
		return stream_fail(stream, malformed, error);
	for (uint32_t i = 0; i < columns.rows; i++) {
		struct coded_sample coded = { 0 };
		struct profile_sample sample;

		if (!column_reader_next(&columns, &coded))
			return stream_fail(stream, malformed, error);
		if (!translate(reader, RECORD_EVENTS, &coded.event) ||
		    !sample_decode(&coder, profile_event(reader->profile, coded.event), &coded, &sample) ||
		    !translate(reader, RECORD_THREADS, &sample.thread) ||
		    !translate(reader, RECORD_STACKS, &sample.stack) ||
		    !translate(reader, RECORD_WAKERS, &sample.waker))
			return stream_fail(stream, undefined_id, error);
		if (coded.extra_ticks >= MAX_TICKS - stream->ticks)
			return stream_fail(stream, "its ticks are over the limit of 2^48", error);
		stream->ticks += sample.ticks;
		if (!stream->visit(stream->context, &sample, error))
			return false;
	}
	return column_reader_done(&columns) || stream_fail(stream, malformed, error);
}

static bool stream_records(struct sample_stream *stream, struct cursor records, GError **error)
{
	while (cursor_left(&records)) {
		uint64_t kind = cursor_uleb(&records);
		struct cursor body = cursor_take(&records, cursor_uleb(&records));

		if (kind == RECORD_SAMPLES && !stream_record(stream, body, error))
			return false;
	}
	return true;
}

static bool stream_chunk(struct sample_stream *stream, const struct chunk *chunk, GError **error)
{
	g_autofree uint8_t *bytes = chunk_unpack(chunk, error);

	stream->offset = chunk->offset;
	return bytes && stream_records(stream, cursor_over(bytes, chunk->size), error);
}

static bool stream_kept(struct sample_stream *stream, const struct kept_samples *kept, GError **error)
{
	if (kept->chunk)
		return stream_chunk(stream, kept->chunk, error);
	stream->offset = kept->offset;
	return stream_records(
		stream, cursor_over(g_bytes_get_data(kept->records, NULL), g_bytes_get_size(kept->records)),
		error);
}

/* Reads the chunk at @start again. The chain of checksums shows whether the file has changed since. */
static struct chunk *read_again(const struct reader *reader, struct chunk_input start, GError **error)
{
	struct chunk *chunk = NULL;

	if (fseeko(reader->file, (off_t)start.bytes, SEEK_SET))
		fail(error, "cannot be read: %s", g_strerror(errno));
	else if (chunk_read(&start, &chunk, error) && !chunk)
		fail(error, "was cut short while it was being read. Read it again");
	if (!chunk) {
		g_prefix_error(error, "%s ", reader->path);
		if (error)
			(*error)->domain = RECORDING_UNREADABLE;
	}
	return chunk;
}

static bool read_samples(const struct recording *recording, sample_visitor *visit, void *context,
			 GError **error)
{
	const struct reader *reader = (const struct reader *)recording;
	struct sample_stream stream = { .reader = reader, .visit = visit, .context = context };

	for (unsigned int i = 0; i < reader->kept_samples->len; i++) {
		if (!stream_kept(&stream, &g_array_index(reader->kept_samples, struct kept_samples, i),
				 error))
			return false;
	}
	for (unsigned int i = 0; i < reader->later_chunks->len; i++) {
		g_autofree struct chunk *chunk =
			read_again(reader, g_array_index(reader->later_chunks, struct chunk_input, i), error);

		if (!chunk || !stream_chunk(&stream, chunk, error))
			return false;
	}
	return true;
}

static void close_reader(struct recording *recording)
{
	struct reader *reader = (struct reader *)recording;

	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		g_array_unref(reader->ids[kind]);
	g_array_unref(reader->kept_samples);
	g_array_unref(reader->later_chunks);
	g_clear_pointer(&reader->file, fclose);
	g_free(reader->path);
	g_free(reader);
}

struct recording *recording_read(FILE **file, const char *path, struct profile *profile, bool runs_only,
				 GError **error)
{
	struct reader *reader = g_new(struct reader, 1);
	g_autoptr(Recording) recording = &reader->recording;

	*reader = (struct reader){ { .read_samples = read_samples, .close = close_reader },
				   g_strdup(path),
				   profile,
				   .runs_only = runs_only };
	reader->later_chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk_input));
	reader->kept_samples = g_array_new(FALSE, FALSE, sizeof(struct kept_samples));
	g_array_set_clear_func(reader->kept_samples, kept_samples_clear);
	for (enum record_kind kind = 0; kind < RECORD_KIND_COUNT; kind++)
		reader->ids[kind] = array_with_row_zero(sizeof(profile_id));
	if (!load(reader, *file, error))
		return NULL;
	if (reader->later_chunks->len)
		reader->file = g_steal_pointer(file);
	return g_steal_pointer(&recording);
}

static void encoding_add(struct encoding *sum, const struct encoding *more)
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

void recording_facts_add(struct recording_facts *sum, const struct recording_facts *more)
{
	sum->major = MAX(sum->major, more->major);
	sum->minor = MAX(sum->minor, more->minor);
	sum->complete &= more->complete;
	sum->file_bytes += more->file_bytes;
	sum->imported_bytes += more->imported_bytes;
	sum->unknown_records += more->unknown_records;
	encoding_add(&sum->encoding, &more->encoding);
}

bool is_recording(const char *path)
{
	g_autoptr(FILE) file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
	char magic[RECORDING_MAGIC_SIZE];

	return file && fread(magic, sizeof(magic), 1, file) == 1 &&
	       memcmp(magic, RECORDING_MAGIC, sizeof(magic)) == 0;
}

bool recording_read_samples(const struct recording *recording, sample_visitor *visit, void *context,
			    GError **error)
{
	return recording->read_samples(recording, visit, context, error);
}
