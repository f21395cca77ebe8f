#include "fleet/agent/open_window_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "profile/format/chunk.h"
#include "profile/window_name.h"

/*
 * Deleting a file does not always free its blocks, as under a snapshot. So no more is deleted for one window
 * than twice its size and this.
 */
#define EXTRA_ROOM_BYTES (64 << 10)

struct open_window_file {
	const struct folder *folder;
	struct spool *spool;
	char *name;
	/* The file, or -1; and the folder that it was made in, which may since have been moved. */
	int fd, parent;
	uint64_t saved_bytes;
	/* Of the windows that were deleted to make room for this one. */
	uint64_t freed_bytes;
};

static char *hidden_name(uint64_t start_ns)
{
	return g_strdup_printf(OPEN_WINDOW_PREFIX "%" PRIu64, start_ns);
}

static bool exists(const struct folder *folder, const char *name)
{
	return !fstatat(folder->fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW);
}

bool open_window_file_exists(const struct folder *folder, uint64_t start_ns)
{
	g_autofree char *name = hidden_name(start_ns);

	return exists(folder, name);
}

struct open_window_file *open_window_file_create(const struct folder *folder, struct spool *spool,
						 uint64_t start_ns)
{
	struct open_window_file *file = g_new(struct open_window_file, 1);

	*file = (struct open_window_file){ folder, spool, hidden_name(start_ns), -1, -1, 0, 0 };
	return file;
}

static void discard(struct open_window_file *file)
{
	if (file->fd >= 0)
		unlinkat(file->parent, file->name, 0);
	close_fd(&file->fd);
	close_fd(&file->parent);
	file->saved_bytes = 0;
}

void open_window_file_destroy(struct open_window_file *file)
{
	if (file->saved_bytes <= HEADER_SIZE)
		discard(file);
	close_fd(&file->fd);
	close_fd(&file->parent);
	g_free(file->name);
	g_free(file);
}

static bool is_in_place(const struct open_window_file *file)
{
	struct stat ours, named;

	if (fstat(file->fd, &ours) || fstatat(file->folder->fd, file->name, &named, AT_SYMLINK_NOFOLLOW))
		return errno != ENOENT && errno != ESTALE;
	return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

static bool open_file(struct open_window_file *file)
{
	if (file->fd >= 0 && is_in_place(file))
		return true;
	discard(file);
	file->parent = openat(file->folder->fd, ".", O_PATH | O_CLOEXEC);
	if (file->parent < 0)
		return false;
	/* A folder that was replaced by a copy of itself holds an older state of this window. */
	unlinkat(file->parent, file->name, 0);
	file->fd = folder_create_file(file->folder, file->parent, file->name);
	return file->fd >= 0;
}

static bool copy_range(int from, int to, uint64_t offset, uint64_t end)
{
	char bytes[16384];

	while (offset < end) {
		ssize_t size = pread(from, bytes, MIN(sizeof(bytes), end - offset), (off_t)offset);

		if (size <= 0 || (size = pwrite(to, bytes, size, (off_t)offset)) <= 0)
			return false;
		offset += size;
	}
	return true;
}

/*
 * Later chunks cannot be read without the earlier ones, so each save reaches the disk before the next begins.
 * Otherwise a power cut could keep any of them.
 */
static bool copy_new_bytes(struct open_window_file *file, int memory, uint64_t size)
{
	if (!open_file(file))
		return false;
	if (copy_range(memory, file->fd, file->saved_bytes, size) &&
	    (size <= HEADER_SIZE || !fdatasync(file->fd))) {
		file->saved_bytes = size;
		return true;
	}

	int cause = errno;

	if (ftruncate(file->fd, (off_t)file->saved_bytes) && errno == ESTALE)
		discard(file);
	errno = cause;
	return false;
}

/* Says whether the failure that errno names is worth another try at once. It keeps errno. */
static bool prepare_retry(struct open_window_file *file, uint64_t size, unsigned int failures)
{
	int cause = errno;

	if (!means_disk_is_full(cause))
		return failures < 2;

	uint64_t freed = file->freed_bytes < 2 * size + EXTRA_ROOM_BYTES
				 ? spool_make_room(file->spool, MAX(size - file->saved_bytes, 1))
				 : 0;

	file->freed_bytes += freed;
	errno = cause;
	return freed;
}

/* With a @profile, it also publishes the file. */
static bool save(struct open_window_file *file, int memory, uint64_t size, const struct profile *profile,
		 uint64_t ended_at, GError **error)
{
	for (unsigned int failures = 1; spool_follow_folder(file->spool, error); failures++) {
		if (copy_new_bytes(file, memory, size) &&
		    (!profile ||
		     open_window_publish(file->folder, file->spool, file->name, profile, ended_at)))
			return true;
		if (!prepare_retry(file, size, failures))
			return fail(error, "cannot write in %s: %s", file->folder->path, g_strerror(errno));
	}
	return false;
}

bool open_window_file_save(struct open_window_file *file, int memory, uint64_t size, GError **error)
{
	return save(file, memory, size, NULL, 0, error);
}

uint64_t open_window_file_saved_bytes(const struct open_window_file *file)
{
	return file->saved_bytes;
}

bool open_window_file_close(struct open_window_file *file, int memory, uint64_t size,
			    const struct profile *profile, uint64_t ended_at, GError **error)
{
	return save(file, memory, size, profile, ended_at, error);
}

bool open_window_publish(const struct folder *folder, struct spool *spool, const char *hidden_name,
			 const struct profile *profile, uint64_t ended_at)
{
	const struct profile_run *run = profile_run(profile, 1);
	const char *host = profile_string(profile, run->host);
	g_autofree char *name = window_name(run->start_ns, run->duration_ns, host);

	/* A wall clock that was set back can give two windows one name, and neither may replace the other. */
	for (unsigned int copy = 2; exists(folder, name); copy++) {
		g_autofree char *other_host = g_strdup_printf("%.50s-%u", host, copy);

		g_free(name);
		name = window_name(run->start_ns, run->duration_ns, other_host);
	}
	if (renameat(folder->fd, hidden_name, folder->fd, name))
		return false;
	spool_add(spool, name, ended_at);
	return true;
}
