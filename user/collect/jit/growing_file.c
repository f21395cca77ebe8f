#include "collect/jit/growing_file.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "io/file.h"

/*
 * Files are dated by a clock that one CPU moves on at each timer tick, and that lags by up to two ticks.
 * While a hypervisor holds that CPU up, the others wait for five or six more before they take over
 * (MAX_STALLED_JIFFIES).
 */
#define MAX_LAG_IN_TIMER_TICKS 8

uint64_t file_clock_slack(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_REALTIME_COARSE, &resolution);
	return MAX_LAG_IN_TIMER_TICKS * timespec_ns(resolution);
}

int open_trusted(struct io_context *io, int handle, uint32_t uid, const char **refusal)
{
	struct stat status;
	int fd = -1;

	if (file_status(handle, &status) || !S_ISREG(status.st_mode))
		*refusal = "is not a regular file";
	else if (status.st_uid != uid && status.st_uid != 0)
		*refusal = "belongs to another user";
	else if (status.st_nlink > 1) /* Anyone may have given one of root's files this name. */
		*refusal = "is a hard link";
	else if ((fd = reopen_regular(io, handle)) < 0)
		*refusal = "cannot be opened";
	return fd;
}

bool growing_file_look(struct growing_file *file, uint64_t until)
{
	uint64_t before = file->looked_at;
	struct stat status;

	file->looked_at = monotonic_ns();
	if (file_fresh_status(file->io, file->fd, &status)) {
		file->has_stalled |= errno == ETIMEDOUT;
		return false;
	}

	uint64_t modified = timespec_ns(status.st_mtim);

	if (((uint64_t)status.st_size == file->size && modified == file->modified_wall) || modified > until)
		return false;

	uint64_t wall = clock_ns(CLOCK_REALTIME), now = monotonic_ns();
	uint64_t written = modified + file_clock_slack();

	file->size = status.st_size;
	file->modified_wall = modified;
	file->earliest = before;
	file->latest = written < wall ? now - MIN(wall - written, now) : now;
	/* A date from before the last look is false. */
	if (file->latest < before)
		file->latest = now;
	growing_file_rest(file);
	return true;
}

size_t growing_file_read(struct growing_file *file, uint64_t offset, void *buffer, size_t size)
{
	ssize_t got = file_read(file->io, file->fd, buffer, size, offset);

	file->has_stalled |= got < 0 && errno == ETIMEDOUT;
	return MAX(got, 0);
}

const uint8_t *growing_file_peek(struct growing_file *file, uint64_t offset, size_t size, size_t *available)
{
	uint64_t left = file->size - MIN(offset, file->size);

	if (!file->buffer || offset < file->buffer_at ||
	    offset + MIN(size, left) > file->buffer_at + file->buffer->len) {
		size_t wanted = MIN(left, 2 * GROWING_MAX_PEEK);

		file->buffer = g_byte_array_set_size(file->buffer ?: g_byte_array_new(), wanted + 1);
		file->buffer_at = offset;
		g_byte_array_set_size(file->buffer,
				      growing_file_read(file, offset, file->buffer->data, wanted));
	}
	*available = file->buffer_at + file->buffer->len - offset;
	return file->buffer->data + (offset - file->buffer_at);
}

void growing_file_rest(struct growing_file *file)
{
	g_clear_pointer(&file->buffer, g_byte_array_unref);
}
