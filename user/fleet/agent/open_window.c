#include "fleet/agent/open_window.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "profile/format/chunk.h"
#include "profile/format/writer.h"
#include "profile/row_copier.h"
#include "profile/window_name.h"

/* The first notes of a run say what is wrong with the machine, which holds for every window. */
#define LASTING_NOTES 4
/*
 * Deleting a file does not always free its blocks, as under a snapshot. So no more is deleted for one window
 * than twice its size and this.
 */
#define EXTRA_ROOM_BYTES (64 << 10)

struct open_window {
	const struct profile *live;
	profile_id first_new_note; /* in the live profile */
	struct profile *profile;
	struct row_copier *copier;
	struct open_window_counts counts;

	/* The recording in memory. */
	int memory;
	struct recording_writer *writer;
	int failure; /* the errno of the first failure to write it */
	uint64_t flushed_ticks;

	/* Its copy in the folder. */
	const struct folder *folder;
	struct spool *spool;
	char *name;
	int fd;     /* or -1 */
	int parent; /* the folder that the file was made in, which may since have been moved */
	uint64_t saved_bytes, saved_ticks;
	uint64_t freed_bytes; /* of the windows that were deleted to make room for this one */
};

static char *hidden_name(uint64_t start_ns)
{
	return g_strdup_printf(OPEN_WINDOW_PREFIX "%" PRIu64, start_ns);
}

static bool exists(const struct folder *folder, const char *name)
{
	return !fstatat(folder->fd, name, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW);
}

bool open_window_exists(const struct folder *folder, uint64_t start_ns)
{
	g_autofree char *name = hidden_name(start_ns);

	return exists(folder, name);
}

static void discard(struct open_window *window)
{
	if (window->fd >= 0)
		unlinkat(window->parent, window->name, 0);
	close_fd(&window->fd);
	close_fd(&window->parent);
	window->saved_bytes = window->saved_ticks = 0;
}

static bool is_in_place(const struct open_window *window)
{
	struct stat ours, named;

	if (fstat(window->fd, &ours) ||
	    fstatat(window->folder->fd, window->name, &named, AT_SYMLINK_NOFOLLOW))
		return errno != ENOENT && errno != ESTALE;
	return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

static bool open_file(struct open_window *window)
{
	if (window->fd >= 0 && is_in_place(window))
		return true;
	discard(window);
	window->parent = openat(window->folder->fd, ".", O_PATH | O_CLOEXEC);
	if (window->parent < 0)
		return false;
	/* A folder that was replaced by a copy of itself holds an older state of this window. */
	unlinkat(window->parent, window->name, 0);
	window->fd = folder_create_file(window->folder, window->parent, window->name);
	return window->fd >= 0;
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
static bool copy_new_bytes(struct open_window *window, uint64_t size)
{
	if (!open_file(window))
		return false;
	if (copy_range(window->memory, window->fd, window->saved_bytes, size) &&
	    (size <= HEADER_SIZE || !fdatasync(window->fd))) {
		window->saved_bytes = size;
		window->saved_ticks = window->flushed_ticks;
		return true;
	}

	int cause = errno;

	if (ftruncate(window->fd, (off_t)window->saved_bytes) && errno == ESTALE)
		discard(window);
	errno = cause;
	return false;
}

/* Makes room if the disk is full. Returns whether to try again at once, and keeps errno. */
static bool prepare_retry(struct open_window *window, uint64_t size, unsigned int failures)
{
	int cause = errno;

	if (!means_disk_is_full(cause))
		return failures < 2;

	uint64_t freed = window->freed_bytes < 2 * size + EXTRA_ROOM_BYTES
				 ? spool_make_room(window->spool, MAX(size - window->saved_bytes, 1))
				 : 0;

	window->freed_bytes += freed;
	errno = cause;
	return freed;
}

bool open_window_publish(const struct folder *folder, struct spool *spool, const char *old_name,
			 const struct profile *profile, uint64_t ended_at)
{
	const struct profile_run *run = profile_run(profile, WINDOW_RUN);
	const char *host = profile_string(profile, run->host);
	g_autofree char *name = window_name(run->start_ns, run->duration_ns, host);

	/* A wall clock that was set back can give two windows one name, and neither may replace the other. */
	for (unsigned int copy = 2; exists(folder, name); copy++) {
		g_autofree char *other_host = g_strdup_printf("%.50s-%u", host, copy);

		g_free(name);
		name = window_name(run->start_ns, run->duration_ns, other_host);
	}
	if (renameat(folder->fd, old_name, folder->fd, name))
		return false;
	spool_add(spool, name, ended_at);
	return true;
}

/* On failure the file has whole earlier saves only. With @ended_at, this also publishes it. */
static bool save(struct open_window *window, const uint64_t *ended_at, GError **error)
{
	uint64_t size = open_window_bytes(window);

	for (unsigned int failures = 1; spool_follow_folder(window->spool, error); failures++) {
		if (copy_new_bytes(window, size) &&
		    (!ended_at || open_window_publish(window->folder, window->spool, window->name,
						      window->profile, *ended_at)))
			return true;
		if (!prepare_retry(window, size, failures))
			return fail(error, "cannot write in %s: %s", window->folder->path, g_strerror(errno));
	}
	return false;
}

/* Notes the outcome of a write to memory. Returns whether all have worked. */
static bool check(struct open_window *window, bool written)
{
	if (!written && !window->failure)
		window->failure = errno ?: EIO;
	return !window->failure;
}

struct open_window *open_window_create(const struct folder *folder, struct spool *spool,
				       const struct profile *live, struct window_run run)
{
	struct open_window *window = g_new(struct open_window, 1);
	struct profile *profile = profile_create();
	struct profile_run row = copy_run_row(profile, live, WINDOW_RUN);

	*window = (struct open_window){
		.live = live,
		.first_new_note = profile_note_end(live),
		.profile = profile,
		.copier = row_copier_create(live, profile, LOCATIONS_AMENDABLE),
		.folder = folder,
		.spool = spool,
		.name = hidden_name(run.start_ns),
		.fd = -1,
		.parent = -1,
	};
	row.start_ns = run.start_ns;
	row.agent = run.agent;
	row.cpus = run.cpus;
	row_copier_pair(window->copier, RECORD_RUNS, WINDOW_RUN, profile_add_run(profile, &row));
	profile_update_run(profile, WINDOW_RUN, 0, (uint64_t[COUNTER_COUNT]){ 0 });
	row_copier_copy_table(window->copier, RECORD_EVENTS);

	window->memory = memfd_create("sysprof-window", MFD_CLOEXEC);
	if (window->memory >= 0)
		window->writer = recording_writer_create(window->memory, profile, NULL);
	/* Even an empty file tells the next agent that a window was cut off. */
	if (check(window, window->writer))
		save(window, NULL, NULL);
	return window;
}

void open_window_destroy(struct open_window *window)
{
	if (window->saved_bytes <= HEADER_SIZE)
		discard(window);
	close_fd(&window->fd);
	close_fd(&window->parent);
	g_free(window->name);
	recording_writer_destroy(window->writer);
	close_fd(&window->memory);
	row_copier_destroy(window->copier);
	profile_destroy(window->profile);
	g_free(window);
}

void open_window_add(struct open_window *window, struct profile_sample sample)
{
	window->counts.ticks += sample.ticks;
	window->counts.whole_stacks += sample.stop == STOP_ROOT ? sample.ticks : 0;
	if (window->failure)
		return;
	row_copier_copy_sample(window->copier, &sample);
	check(window, recording_writer_add(window->writer, &sample, NULL));
}

static void copy_notes(struct open_window *window)
{
	size_t general = 0;

	for (profile_id id = 1; id < profile_note_end(window->live); id++) {
		const struct profile_note *note = profile_note(window->live, id);
		bool applies =
			note->process   ? row_copier_find(window->copier, RECORD_PROCESSES, note->process)
			: note->library ? row_copier_find(window->copier, RECORD_LIBRARIES, note->library)
					: general++ < LASTING_NOTES || id >= window->first_new_note;

		if (applies)
			row_copier_copy(window->copier, RECORD_NOTES, id);
	}
}

void open_window_flush(struct open_window *window, uint64_t duration_ns,
		       const uint64_t counters[COUNTER_COUNT])
{
	if (window->failure)
		return;
	row_copier_amend(window->copier);
	copy_notes(window);
	profile_update_run(window->profile, WINDOW_RUN, duration_ns, counters);
	window->flushed_ticks = window->counts.ticks;
	if (check(window, recording_writer_flush(window->writer, NULL)))
		save(window, NULL, NULL);
}

bool open_window_close(struct open_window *window, uint64_t ended_at, GError **error)
{
	if (window->failure || !check(window, recording_writer_finish(window->writer, NULL)))
		return fail(error, "cannot write a window in memory: %s", g_strerror(window->failure));
	return save(window, &ended_at, error);
}

uint64_t open_window_bytes(const struct open_window *window)
{
	return window->writer ? recording_writer_bytes(window->writer) : 0;
}

struct open_window_counts open_window_counts(const struct open_window *window)
{
	struct open_window_counts counts = window->counts;

	counts.unsaved_ticks = counts.ticks - window->saved_ticks;
	return counts;
}
