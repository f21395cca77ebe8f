#include "collect/jit/jitdump.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "io/file.h"

#define MAGIC 0x4a695444
#define FILE_HEADER_BYTES 40
#define RECORD_HEADER_BYTES 16
#define FLAG_ARCH_TIMESTAMP 1
#define MAX_LINES_BYTES (1 << 20)
#define RECORDS_PER_CLOCK_READING 64
/* Some runtimes announce code from another thread, just after it has begun to run. */
#define ANNOUNCEMENT_DELAY_NS (50 * NS_PER_MS)
/* In a debug entry, stands for the file of the entry before. */
#define SAME_FILE "\xff"

enum {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	CODE_DEBUG_INFO = 2,
	CODE_CLOSE = 3,
};

struct dump_record {
	uint32_t kind;
	uint32_t size;
	uint64_t time;
	/* What follows the header, as far as a peek goes. Only code bytes and lines go further. */
	struct cursor body;
};

void jitdump_init(struct io_context *io, struct jitdump *dump, const struct jit_origin *origin)
{
	uint64_t age = clock_ns(CLOCK_REALTIME) - origin->began_wall + NS_PER_SECOND, now = monotonic_ns();

	*dump = (struct jitdump){ .file = { .io = io, .fd = -1, .looked_at = origin->began },
				  .earliest_plausible = now - MIN(age, now - 1) };
	if (origin->dump_fd >= 0)
		dump->file.fd = open_trusted(io, origin->dump_fd, origin->uid, &dump->file.refusal);
	if (dump->file.fd >= 0) {
		dump->shared_fd = g_rc_box_new(struct shared_fd);
		*dump->shared_fd = (struct shared_fd){ io, dump->file.fd };
	}
}

void jitdump_deinit(struct jitdump *dump)
{
	growing_file_rest(&dump->file);
	shared_fd_unref(dump->shared_fd);
}

static struct cursor peek(struct jitdump *dump, size_t size)
{
	size_t available;
	const uint8_t *bytes = growing_file_peek(&dump->file, dump->file.offset, size, &available);

	return cursor_over(bytes, MIN(size, available));
}

/* Leaves the offset at 0 if the header is not all there yet. */
static bool read_file_header(struct jitdump *dump)
{
	struct cursor header = peek(dump, FILE_HEADER_BYTES);
	uint32_t magic = cursor_uint(&header, 4), version = cursor_uint(&header, 4);
	uint32_t size = cursor_uint(&header, 4);

	cursor_bytes(&header, 20); /* machine, padding, PID and time */
	dump->untimed = cursor_uint(&header, 8) & FLAG_ARCH_TIMESTAMP;
	if (header.failed)
		return true;
	dump->file.offset = size;
	return magic == MAGIC && version >= 1 && version <= 2 && size >= FILE_HEADER_BYTES;
}

static void define(const struct jitdump *dump, struct code_map *map, const struct dump_record *record,
		   uint64_t start, uint64_t size, struct jit_code *code)
{
	struct definition definition = {
		start, start + size,   code,          dump->file.earliest, dump->file.latest,
		0,     !dump->untimed, SOURCE_JITDUMP
	};

	if (!dump->untimed) {
		definition.earliest = definition.latest = record->time;
		definition.reach = record->time - MIN(record->time, ANNOUNCEMENT_DELAY_NS);
	}
	code_map_define(map, definition);
}

static bool load_code(struct jitdump *dump, struct code_map *map, struct dump_record *record)
{
	struct cursor *body = &record->body;
	const uint8_t *body_start = body->at;

	cursor_bytes(body, 16); /* PID, TID and virtual address */

	uint64_t start = cursor_uint(body, 8), size = cursor_uint(body, 8);

	cursor_bytes(body, 8); /* index */

	const char *name = cursor_string(body);
	uint64_t used = RECORD_HEADER_BYTES + (body->at - body_start);
	g_autoptr(JitCode) code = jit_code_create(start, size, name, strlen(name));

	if (!code)
		return !body->failed && !size;
	code->dump_fd = g_rc_box_acquire(dump->shared_fd);
	if (dump->lines.lines_start == start)
		code->in_dump = dump->lines;
	dump->lines = (struct dump_offsets){ 0 };
	if (size <= record->size - used)
		code->in_dump.bytes_at = dump->file.offset + used;
	define(dump, map, record, start, size, code);
	return true;
}

static bool move_code(struct jitdump *dump, struct code_map *map, struct dump_record *record)
{
	cursor_bytes(&record->body, 16); /* PID, TID and virtual address */

	uint64_t from = cursor_uint(&record->body, 8), to = cursor_uint(&record->body, 8);
	uint64_t size = cursor_uint(&record->body, 8);
	bool in_doubt;
	const struct jit_code *old = code_map_find(map, from, UINT64_MAX, &in_doubt);

	if (record->body.failed || !size || to + size < to)
		return false;
	if (!old || old->start != from) {
		/* Whatever moved, what was at its new address is gone. */
		define(dump, map, record, to, size, NULL);
		return false;
	}

	g_autoptr(JitCode) code = jit_code_create(to, size, old->name, strlen(old->name));

	if (code && size == old->size && old->dump_fd) {
		code->dump_fd = g_rc_box_acquire(old->dump_fd);
		code->in_dump = old->in_dump;
	}
	define(dump, map, record, from, old->size, NULL);
	define(dump, map, record, to, size, code);
	return code;
}

static bool note_lines(struct jitdump *dump, struct dump_record *record)
{
	dump->lines = (struct dump_offsets){
		.lines_at = dump->file.offset + RECORD_HEADER_BYTES,
		.lines_size = record->size - RECORD_HEADER_BYTES,
		.lines_start = cursor_uint(&record->body, 8),
	};
	return !record->body.failed;
}

static bool apply(struct jitdump *dump, struct code_map *map, struct dump_record *record)
{
	if (record->kind == CODE_LOAD)
		return load_code(dump, map, record);
	if (record->kind == CODE_MOVE)
		return move_code(dump, map, record);
	return record->kind != CODE_DEBUG_INFO || note_lines(dump, record);
}

static enum file_state read_records(struct jitdump *dump, struct code_map *map, uint64_t time,
				    uint64_t deadline)
{
	struct growing_file *file = &dump->file;
	uint64_t now = monotonic_ns();

	dump->next_time = 0;
	if (file->size > GROWING_MAX_BYTES)
		return growing_file_refuse(file, GROWING_TOO_LARGE);
	if (!file->offset && !read_file_header(dump))
		return growing_file_refuse(file, "has no header that sysprof knows");

	for (unsigned int count = 1; file->offset; count++) {
		struct cursor bytes = peek(dump, GROWING_MAX_PEEK);
		struct dump_record record = { .kind = cursor_uint(&bytes, 4) };

		record.size = cursor_uint(&bytes, 4);
		record.time = cursor_uint(&bytes, 8);
		if (bytes.failed || record.size > file->size - file->offset)
			break;
		if (record.size < RECORD_HEADER_BYTES)
			return growing_file_refuse(file, "is damaged");
		if (record.kind <= CODE_MOVE) {
			dump->untimed |= record.time < dump->earliest_plausible || record.time > now;
			if (!dump->untimed && record.time > time) {
				dump->next_time = record.time;
				break;
			}
			dump->last_time = record.time;
		} else if (record.kind == CODE_CLOSE) {
			dump->last_time = UINT64_MAX;
		}
		record.body =
			cursor_take(&bytes, MIN(record.size - RECORD_HEADER_BYTES, cursor_left(&bytes)));
		dump->bad_records += !apply(dump, map, &record);
		file->offset += record.size;
		if (*map->room < 0)
			return growing_file_refuse(file, CODE_MAP_FULL);
		if (count % RECORDS_PER_CLOCK_READING == 0 && monotonic_ns() > deadline)
			return FILE_BEHIND;
	}
	return FILE_DONE;
}

void jitdump_advance(struct jitdump *dump, struct code_map *map, uint64_t time, uint64_t deadline)
{
	struct growing_file *file = &dump->file;
	uint64_t size_before = file->size;

	if (file->fd < 0 || file->state == FILE_FAILED ||
	    (file->state == FILE_BEHIND && monotonic_ns() > deadline))
		return;
	if (file->state == FILE_BEHIND || (dump->next_time && dump->next_time <= time))
		file->state = read_records(dump, map, time, deadline);
	if (file->state == FILE_DONE && !dump->next_time && time > file->looked_at &&
	    growing_file_look(file, UINT64_MAX))
		file->state = file->size < size_before
				      ? growing_file_refuse(file, "was cut while it was in use")
				      : read_records(dump, map, time, deadline);
	if (file->has_stalled)
		growing_file_refuse(file, GROWING_STALLED);
	if (!dump->next_time)
		growing_file_rest(file);
}

uint64_t jitdump_complete_until(const struct jitdump *dump)
{
	if (dump->untimed && dump->last_time != UINT64_MAX)
		return dump->file.state == FILE_DONE ? dump->file.earliest : 0;
	return dump->next_time ? dump->next_time - 1 : dump->last_time;
}

bool jitdump_is_torn(const struct jitdump *dump)
{
	return dump->file.state == FILE_DONE && !dump->next_time && dump->file.offset < dump->file.size;
}

static GBytes *read_part(const struct jit_code *code, uint64_t at, uint64_t size, size_t limit)
{
	if (!at || size > limit)
		return NULL;

	g_autofree void *bytes = g_malloc(size);

	if (file_read(code->dump_fd->io, code->dump_fd->fd, bytes, size, at) != (ssize_t)size)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

GBytes *jitdump_code_bytes(const struct jit_code *code, size_t limit)
{
	return read_part(code, code->in_dump.bytes_at, code->size, limit);
}

GArray *jitdump_lines(const struct jit_code *code, uint64_t skew, GBytes **owner)
{
	GBytes *bytes = *owner =
		read_part(code, code->in_dump.lines_at, code->in_dump.lines_size, MAX_LINES_BYTES);

	if (!bytes)
		return NULL;

	struct cursor entries = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	uint64_t start = cursor_uint(&entries, 8) + skew;
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct jit_line));
	const char *file = "";

	for (uint64_t count = cursor_uint(&entries, 8); count && !entries.failed; count--) {
		uint64_t at = cursor_uint(&entries, 8) - start;
		uint32_t line = cursor_uint(&entries, 4);

		cursor_bytes(&entries, 4); /* column */

		const char *name = cursor_string(&entries);

		if (!g_str_equal(name, SAME_FILE))
			file = name;
		/* A runtime has been seen to write such records from memory that it had freed. */
		if (at > code->size || !g_utf8_validate(file, -1, NULL))
			return NULL;
		g_array_append_vals(lines, &(struct jit_line){ at, file, line }, 1);
	}
	g_array_sort_with_data(lines, compare_addresses, NULL);
	return entries.failed ? NULL : g_steal_pointer(&lines);
}
