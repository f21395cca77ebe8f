#include "io/worker.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/fd.h"
#include "io/file.h"

/* The capture thread's priority, since that thread may be waiting for the answer. */
#define IO_WORKER_NICENESS (-10)
/* Opening a file may drop its cached pages, so files stay open; but briefly, as they keep a mount busy. */
#define MAX_KEPT_FILES 64
#define KEPT_NS (10 * NS_PER_SECOND)
#define CLOSING_INTERVAL_MS 1000

struct kept_file {
	int fd;
	uint64_t used_at;
};

/* A FUSE server may give any number of files one inode number. */
static bool have_one_path(int a, int b)
{
	g_autofree char *path_a = file_path(a), *path_b = file_path(b);

	return path_a && !g_strcmp0(path_a, path_b);
}

/* All of one worker's files are on one file system. The most recently used come first. */
static int open_kept(GQueue *kept, int handle)
{
	struct stat wanted, known;
	GList *link = kept->head;

	if (file_status(handle, &wanted))
		return -1;
	for (; link; link = link->next) {
		int fd = ((struct kept_file *)link->data)->fd;

		if (!file_status(fd, &known) && known.st_ino == wanted.st_ino && have_one_path(fd, handle))
			break;
	}

	struct kept_file file = { .used_at = monotonic_ns() };

	file.fd = link ? ((struct kept_file *)link->data)->fd : reopen_directly(handle);
	if (link) {
		g_free(link->data);
		g_queue_delete_link(kept, link);
	}
	if (file.fd >= 0)
		g_queue_push_head(kept, g_memdup2(&file, sizeof(file)));
	return file.fd;
}

static void close_old_files(GQueue *kept)
{
	for (struct kept_file *file; (file = g_queue_peek_tail(kept));) {
		if (kept->length <= MAX_KEPT_FILES && monotonic_ns() - file->used_at < KEPT_NS)
			return;
		close(file->fd);
		g_free(g_queue_pop_tail(kept));
	}
}

static int copy_file(const char *path)
{
	auto_fd copy = memfd_create("copy", 0);
	g_autofree char *contents = NULL;
	size_t size;

	return g_file_get_contents(path, &contents, &size, NULL) &&
			       write(copy, contents, size) == (ssize_t)size
		       ? g_steal_fd(&copy)
		       : -1;
}

static ssize_t perform(const struct io_request *request, int handle, GQueue *kept, void *bytes, int *opened)
{
	struct iovec local = { bytes, MIN(request->size, IO_REQUEST_MAX_BYTES) };
	struct iovec remote = { GSIZE_TO_POINTER(request->offset), local.iov_len };

	switch (request->kind) {
	case IO_REQUEST_FILE_SYSTEM:
		return fstatfs(handle, bytes) ?: (ssize_t)sizeof(struct statfs);
	case IO_REQUEST_STATUS:
		return fstat(handle, bytes) ?: (ssize_t)sizeof(struct stat);
	case IO_REQUEST_READ:
		return pread(open_kept(kept, handle), bytes, local.iov_len, (off_t)request->offset);
	case IO_REQUEST_READ_MEMORY:
		return process_vm_readv((pid_t)request->task, &local, 1, &remote, 1, 0);
	case IO_REQUEST_OPEN:
		*opened = open_directly(handle < 0 ? AT_FDCWD : handle, request->path, &request->how);
		return MIN(*opened, 0);
	default:
		*opened = copy_file(request->path);
		return MIN(*opened, 0);
	}
}

/* False once the channel is closed. */
static bool serve_one(int channel, GQueue *kept, struct io_answer *answer)
{
	struct io_request request = { 0 };
	int fds[MESSAGE_MAX_FDS];
	auto_fd opened = -1;

	if (message_receive(channel, &request, sizeof(request) - 1, fds) <= 0)
		return false;

	ssize_t size = perform(&request, fds[0], kept, answer->bytes, &opened);

	answer->result = size < 0 ? -errno : size;
	message_close_fds(fds);
	return message_send(channel, answer, sizeof(answer->result) + MAX(size, 0), &opened, opened >= 0);
}

void io_worker_main(int channel, const int files[WORKER_MAX_FILES] G_GNUC_UNUSED)
{
	g_autofree struct io_answer *answer = g_new(struct io_answer, 1);
	struct pollfd requests = { .fd = channel, .events = POLLIN };
	GQueue kept = G_QUEUE_INIT;

	prctl(PR_SET_NAME, "sysprof-porter");
	setpriority(PRIO_PROCESS, 0, IO_WORKER_NICENESS);
	answer->result = getpid();
	message_send(channel, answer, sizeof(answer->result), NULL, 0);
	while (poll(&requests, 1, kept.length ? CLOSING_INTERVAL_MS : -1) <= 0 ||
	       serve_one(channel, &kept, answer))
		close_old_files(&kept);
}
