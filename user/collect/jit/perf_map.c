#include "collect/jit/perf_map.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "collect/process/procfs.h"
#include "io/file.h"

#define TAIL_BYTES 4096
#define LINES_PER_CLOCK_READING 64

void perf_map_init(struct io_context *io, struct perf_map *perf_map, const struct jit_origin *origin)
{
	*perf_map = (struct perf_map){ .file = { .io = io, .fd = -1, .looked_at = origin->began } };
	g_snprintf(perf_map->name, sizeof(perf_map->name), "perf-%u.map", origin->inner_pid);
}

void perf_map_deinit(struct perf_map *perf_map)
{
	growing_file_rest(&perf_map->file);
	close_fd(&perf_map->file.fd);
}

/* Opens the file if it is new. One that has been deleted is still read, since it may still be written. */
static bool open_new_file(struct perf_map *perf_map, const struct jit_origin *origin)
{
	auto_fd handle = open_inside(perf_map->file.io, origin->tmp_fd, perf_map->name, O_PATH | O_NOFOLLOW);
	struct stat status;

	perf_map->file.refusal = handle < 0 && errno == ETIMEDOUT ? GROWING_STALLED : NULL;
	if (handle < 0 || file_status(handle, &status) ||
	    (perf_map->file.fd >= 0 && status.st_ino == perf_map->inode))
		return false;

	int fd = open_trusted(perf_map->file.io, handle, origin->uid, &perf_map->file.refusal);

	if (fd < 0)
		return false;
	close_fd(&perf_map->file.fd);
	perf_map->file.fd = fd;
	perf_map->inode = status.st_ino;
	return true;
}

static uint32_t checksum_tail(struct growing_file *file)
{
	uint8_t tail[TAIL_BYTES];
	size_t size = MIN(file->offset, sizeof(tail));

	return crc32(0, tail, growing_file_read(file, file->offset - size, tail, size));
}

/*
 * A file's date may lag behind the write, so one from just before the process began is taken for its own,
 * unless the program before it had generated code too.
 */
static bool is_before_process(const struct jit_origin *origin, uint64_t date)
{
	return date + (origin->follows_generated_code ? 0 : file_clock_slack()) < origin->began_wall;
}

static bool was_created_before_process(const struct perf_map *perf_map, const struct jit_origin *origin)
{
	struct statx status;

	return !statx(perf_map->file.fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BTIME, &status) &&
	       (status.stx_mask & STATX_BTIME) &&
	       is_before_process(origin, status.stx_btime.tv_sec * NS_PER_SECOND + status.stx_btime.tv_nsec);
}

/* Whether descriptor @fd of the process has written all of the file, from its first byte. */
static bool has_written_all(const struct perf_map *perf_map, uint32_t pid, uint32_t fd)
{
	g_autofree char *link = g_strdup_printf("/proc/%u/fd/%u", pid, fd);
	g_autofree char *target = g_file_read_link(link, NULL);

	if (!target || !g_str_has_suffix(target, perf_map->name))
		return false;

	g_autofree char *name = g_strdup_printf("fdinfo/%u", fd);
	g_autofree char *info = procfs_read(perf_map->file.io, pid, name, NULL);
	const char *flags = info ? strstr(info, "flags:") : NULL;

	return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_APPEND) &&
	       strtoull(info + strlen("pos:"), NULL, 10) >= perf_map->file.size;
}

/* Whether the process wrote every line, in a file that may be left from an earlier one with its PID. */
static bool is_all_its_own(const struct perf_map *perf_map, const struct jit_origin *origin)
{
	if ((origin->dialect && origin->dialect->empties_map) ||
	    !was_created_before_process(perf_map, origin))
		return true;

	g_autofree char *folder = g_strdup_printf("/proc/%u/fd", origin->pid);
	g_autoptr(GArray) fds = procfs_list_ids(folder);

	for (size_t i = 0; i < fds->len && !origin->was_gone; i++)
		if (has_written_all(perf_map, origin->pid, g_array_index(fds, uint32_t, i)))
			return true;
	return false;
}

/* Nothing marks where the process began to add to an older file. Only the last line is surely its own. */
static void skip_to_last_line(struct perf_map *perf_map, const struct jit_origin *origin)
{
	struct growing_file *file = &perf_map->file;
	uint8_t tail[TAIL_BYTES];
	uint64_t start = file->size - MIN(file->size, sizeof(tail));
	size_t size = growing_file_read(file, start, tail, file->size - start);
	const uint8_t *newline = size ? memrchr(tail, '\n', size - 1) : NULL;

	/* If the folder is only taken to be the process's, then even that line may be another's. */
	if (origin->was_gone || (start && !newline))
		file->offset = file->size;
	else if (newline)
		file->offset = start + (newline + 1 - tail);
	perf_map->was_inherited = file->offset > 0;
}

static void look(struct perf_map *perf_map, const struct jit_origin *origin, struct code_map *map,
		 uint64_t until)
{
	struct growing_file *file = &perf_map->file;
	uint64_t written_before = file->latest, now = monotonic_ns();
	bool is_first_look = !file->modified_wall, replaced = open_new_file(perf_map, origin);

	if (file->fd < 0) {
		/* With a parent's code in the map, a first line may replace something. */
		file->looked_at = now;
		return;
	}
	if (!growing_file_look(file, until))
		return;
	if (file->offset &&
	    (replaced || file->size < file->offset || checksum_tail(file) != perf_map->tail_checksum)) {
		if (!perf_map->stale) {
			perf_map->rewritten_after = MIN(written_before, file->earliest);
			code_map_begin_edition(map, file->latest);
		}
		file->offset = perf_map->bad_lines = 0;
		perf_map->in_long_line = perf_map->was_inherited = false;
	}
	perf_map->stale = is_before_process(origin, file->modified_wall);
	/* Some runtimes add to what a dead process left. */
	if (perf_map->stale)
		file->offset = file->size;
	else if (is_first_look && !is_all_its_own(perf_map, origin))
		skip_to_last_line(perf_map, origin);
	perf_map->file.state = FILE_BEHIND;
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && g_ascii_isspace(*at))
		at++;
	return at;
}

/* A hexadecimal number, and the blanks after it. The line's end stops the conversion. */
static bool parse_number(const char **at, const char *end, uint64_t *value)
{
	char *rest;

	if (*at == end || !g_ascii_isxdigit(**at))
		return false;
	*value = g_ascii_strtoull(*at, &rest, 16);
	*at = skip_blanks(rest, end);
	return *at != rest && *value != UINT64_MAX;
}

/* @end is the line's newline. */
static bool parse_line(const struct perf_map *perf_map, struct code_map *map, const char *at, const char *end)
{
	const struct growing_file *file = &perf_map->file;
	uint64_t start, size;

	at = skip_blanks(file->offset ? at : at + bom_length(at), end);
	while (end > at && g_ascii_isspace(end[-1]))
		end--;
	if (at == end)
		return true;
	if (!parse_number(&at, end, &start) || !parse_number(&at, end, &size) || memchr(at, 0, end - at))
		return false;

	g_autoptr(JitCode) code = jit_code_create(start, size, at, end - at);

	if (code)
		code_map_define(map,
				(struct definition){ start, start + size, code, file->earliest, file->latest,
						     perf_map->rewritten_after, false, SOURCE_PERF_MAP });
	/* Runtimes do list empty stubs. */
	return code || !size;
}

/* False if there is no whole line left. */
static bool read_line(struct perf_map *perf_map, struct code_map *map)
{
	size_t size;
	const char *line = (const char *)growing_file_peek(&perf_map->file, perf_map->file.offset,
							   GROWING_MAX_PEEK, &size);
	const char *end = memchr(line, '\n', MIN(size, GROWING_MAX_PEEK));

	if (!end && size < GROWING_MAX_PEEK)
		return false;
	if (!perf_map->in_long_line && (!end || !parse_line(perf_map, map, line, end)))
		perf_map->bad_lines++;
	perf_map->in_long_line = !end;
	perf_map->file.offset += end ? end - line + 1 : GROWING_MAX_PEEK;
	return true;
}

static enum file_state read_lines(struct perf_map *perf_map, struct code_map *map, uint64_t deadline)
{
	if (perf_map->file.size > GROWING_MAX_BYTES)
		return growing_file_refuse(&perf_map->file, GROWING_TOO_LARGE);
	for (unsigned int lines = 1; read_line(perf_map, map); lines++) {
		if (*map->room < 0)
			return growing_file_refuse(&perf_map->file, CODE_MAP_FULL);
		if (lines % LINES_PER_CLOCK_READING == 0 && monotonic_ns() > deadline)
			return FILE_BEHIND;
	}
	return FILE_DONE;
}

static void catch_up(struct perf_map *perf_map, struct code_map *map, uint64_t deadline)
{
	if (perf_map->file.state != FILE_BEHIND)
		return;
	perf_map->file.state = read_lines(perf_map, map, deadline);
	perf_map->tail_checksum = checksum_tail(&perf_map->file);
	growing_file_rest(&perf_map->file);
}

void perf_map_advance(struct perf_map *perf_map, const struct jit_origin *origin, struct code_map *map,
		      uint64_t time, uint64_t until, uint64_t deadline)
{
	struct growing_file *file = &perf_map->file;

	if (file->state == FILE_BEHIND && monotonic_ns() > deadline)
		return;
	/* It may have been written anew since the last part was read. */
	if (file->state == FILE_BEHIND && checksum_tail(file) != perf_map->tail_checksum)
		file->state = FILE_DONE;
	catch_up(perf_map, map, deadline);
	if (file->state == FILE_DONE && time > file->looked_at) {
		look(perf_map, origin, map, until);
		catch_up(perf_map, map, deadline);
	}
	if (file->has_stalled)
		growing_file_refuse(file, GROWING_STALLED);
}

uint64_t perf_map_complete_until(const struct perf_map *perf_map)
{
	/* A list that is written whole says nothing of code that has come and gone since the last. */
	return perf_map->file.state == FILE_DONE && !perf_map->rewritten_after ? perf_map->file.earliest : 0;
}
