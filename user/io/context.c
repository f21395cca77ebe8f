#include "io/context.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/fd.h"

#define USUAL_TIMEOUT_NS (2 * NS_PER_SECOND)
/* An answer from the page cache takes less, and so much of each wait is not counted. */
#define PROMPT_NS (2 * NS_PER_MS)
/* For a worker to start, or to be given a CPU. */
#define SCHEDULING_NS (5 * NS_PER_SECOND)
#define MAX_POOL_SIZE 48
#define IDLE_LIFE_NS (30 * NS_PER_SECOND)

/* Before Linux 6.8, which ignores this flag, a new mount soon gets the numbers of one that has gone. */
#define MOUNT_ID_UNIQUE 0x4000U
#define LOCAL_VERDICT_NS NS_PER_SECOND
#define REMOTE_VERDICT_NS (10 * NS_PER_SECOND)
#define VERDICTS 64

struct io_worker {
	int channel;
	pid_t pid;
	/* Of its last request. */
	struct io_target target;
	uint64_t sent_at;
	bool is_busy;
	/* It keeps files open. Closing them can hang too, so it serves no other target. */
	bool has_files;
	/* Each wait adds to this, and half of all the time that passes is taken off again. */
	uint64_t waited_ns;
	uint64_t waited_at;
};

/* Whether a mount is remote, and until when that is believed. */
struct mount_verdict {
	uint64_t device;
	uint64_t mount;
	uint64_t until;
	bool is_remote;
};

/* What a context shares with those that are derived from it. */
struct io_shared {
	struct fork_server *fork_server;
	gsize has_read_mounts;
	int has_remote_mount; /* atomic */
};

struct io_context {
	struct io_shared *shared;
	uint64_t timeout_ns;
	GArray *pool; /* of struct io_worker */
	struct mount_verdict verdicts[VERDICTS];
	struct io_answer *answer;
};

static void close_worker(void *worker)
{
	close_fd(&((struct io_worker *)worker)->channel);
}

/* Takes a reference to @shared. */
static struct io_context *create(struct io_shared *shared)
{
	struct io_context *io = g_new0(struct io_context, 1);

	io->shared = shared;
	io->timeout_ns = USUAL_TIMEOUT_NS;
	io->pool = g_array_new(FALSE, FALSE, sizeof(struct io_worker));
	g_array_set_clear_func(io->pool, close_worker);
	io->answer = g_new(struct io_answer, 1);
	return io;
}

struct io_context *io_context_create(void)
{
	struct io_shared shared = { .fork_server = fork_server_create() };

	return create(g_atomic_rc_box_dup(sizeof(shared), &shared));
}

struct io_context *io_context_derive(struct io_context *io)
{
	return create(g_atomic_rc_box_acquire(io->shared));
}

static void clear_shared(void *shared)
{
	fork_server_destroy(((struct io_shared *)shared)->fork_server);
}

void io_context_destroy(struct io_context *io)
{
	g_array_unref(io->pool);
	g_atomic_rc_box_release_full(io->shared, clear_shared);
	g_free(io->answer);
	g_free(io);
}

void io_context_set_timeout(struct io_context *io, uint64_t timeout_ns)
{
	io->timeout_ns = timeout_ns;
}

struct fork_server *io_context_fork_server(const struct io_context *io)
{
	return io->shared->fork_server;
}

static uint64_t time_left(const struct io_context *io, struct io_worker *worker)
{
	uint64_t now = monotonic_ns();

	worker->waited_ns -= MIN(worker->waited_ns, (now - worker->waited_at) / 2);
	worker->waited_at = now;
	return io->timeout_ns - MIN(worker->waited_ns, io->timeout_ns);
}

static bool is_readable(const struct io_worker *worker, uint64_t deadline)
{
	struct pollfd channel = { .fd = worker->channel, .events = POLLIN };
	int ready;

	do {
		uint64_t left = deadline - MIN(deadline, monotonic_ns());
		struct timespec timeout = { (time_t)(left / NS_PER_SECOND), (long)(left % NS_PER_SECOND) };

		ready = ppoll(&channel, 1, &timeout, NULL);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* Returns the descriptor that came with the answer, or -1. A worker that has died is closed. */
static int take_answer(struct io_context *io, struct io_worker *worker)
{
	int fds[MESSAGE_MAX_FDS];

	if (message_receive(worker->channel, io->answer, sizeof(*io->answer), fds) <= 0) {
		io->answer->result = -ETIMEDOUT;
		close_worker(worker);
	}
	worker->is_busy = false;
	return fds[0];
}

/* Waits up to @deadline for the answer to a request that has timed out, and discards it. */
static bool becomes_free(struct io_context *io, struct io_worker *worker, uint64_t deadline)
{
	if (worker->is_busy && is_readable(worker, deadline)) {
		int unwanted = take_answer(io, worker);

		close_fd(&unwanted);
	}
	return !worker->is_busy;
}

/* The threads of one process share its locks, so a worker that is stuck on one stands for them all. */
static bool serves(const struct io_worker *worker, struct io_target target)
{
	if (target.device || worker->target.device || target.task == worker->target.task)
		return target.device == worker->target.device;
	if (!worker->is_busy)
		return false;

	g_autofree char *sibling = g_strdup_printf("/proc/%u/task/%u", worker->target.task, target.task);

	return !access(sibling, F_OK);
}

static struct io_worker *find_worker(struct io_context *io, struct io_target target)
{
	for (size_t i = io->pool->len; i-- > 0;) {
		struct io_worker *worker = &g_array_index(io->pool, struct io_worker, i);

		if (worker->channel < 0 ||
		    (becomes_free(io, worker, 0) && monotonic_ns() - worker->sent_at > IDLE_LIFE_NS))
			g_array_remove_index(io->pool, i);
	}
	for (size_t i = 0; i < io->pool->len; i++)
		if (serves(&g_array_index(io->pool, struct io_worker, i), target))
			return &g_array_index(io->pool, struct io_worker, i);
	return NULL;
}

static struct io_worker *spare_worker(struct io_context *io)
{
	for (size_t i = 0; i < io->pool->len; i++) {
		struct io_worker *worker = &g_array_index(io->pool, struct io_worker, i);

		if (!worker->is_busy && !worker->has_files) {
			worker->waited_ns = 0;
			return worker;
		}
	}
	if (io->pool->len == MAX_POOL_SIZE)
		return NULL;

	struct io_worker worker = { .channel = fork_server_start_foreground(io->shared->fork_server,
									    io_worker_main) };

	if (worker.channel < 0 || !is_readable(&worker, monotonic_ns() + SCHEDULING_NS)) {
		close_worker(&worker);
		return NULL;
	}
	take_answer(io, &worker);
	worker.pid = (pid_t)io->answer->result;
	g_array_append_val(io->pool, worker);
	return &g_array_index(io->pool, struct io_worker, io->pool->len - 1);
}

static bool is_runnable(const struct io_worker *worker)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/status", worker->pid);
	g_autofree char *status = NULL;

	return g_file_get_contents(path, &status, NULL, NULL) && strstr(status, "\nState:\tR");
}

/* A worker that only lacks a CPU is waited for, since this thread would have fared no better. */
static bool is_answered(struct io_worker *worker, uint64_t deadline)
{
	for (; !is_readable(worker, deadline); deadline = monotonic_ns() + PROMPT_NS)
		if (!is_runnable(worker) || deadline > worker->sent_at + SCHEDULING_NS)
			return is_readable(worker, 0);
	return true;
}

static bool deliver(struct io_context *io, struct io_worker *worker, struct io_target target,
		    const struct io_request *request, int handle)
{
	uint64_t start = monotonic_ns(), deadline = start + PROMPT_NS + time_left(io, worker);
	bool answered = false;

	if (becomes_free(io, worker, MIN(deadline, worker->sent_at + io->timeout_ns))) {
		worker->target = target;
		worker->sent_at = monotonic_ns();
		worker->has_files |= request->kind == IO_REQUEST_READ;
		worker->is_busy = message_send(worker->channel, request,
					       offsetof(struct io_request, path) + strlen(request->path),
					       &handle, handle >= 0);
		if (!worker->is_busy)
			close_worker(worker);
		answered = worker->is_busy && is_answered(worker, deadline);
	}
	worker->waited_ns += MAX(MIN(monotonic_ns(), deadline) - start, PROMPT_NS) - PROMPT_NS;
	return answered;
}

ssize_t io_run(struct io_context *io, struct io_target target, const struct io_request *request, int handle,
	       void *bytes)
{
	struct io_worker *worker = find_worker(io, target) ?: spare_worker(io);

	if (!worker || !deliver(io, worker, target, request, handle)) {
		errno = worker || io->pool->len == MAX_POOL_SIZE ? ETIMEDOUT : ECHILD;
		return -1;
	}

	int opened = take_answer(io, worker);

	if (io->answer->result < 0) {
		errno = (int)-io->answer->result;
		return -1;
	}
	if (request->kind == IO_REQUEST_OPEN || request->kind == IO_REQUEST_COPY) {
		errno = EMFILE; /* if it did not arrive */
		return opened;
	}
	memcpy(bytes, io->answer->bytes, MIN((uint64_t)io->answer->result, request->size));
	return io->answer->result;
}

ssize_t io_read(struct io_context *io, struct io_target target, int handle, void *buffer, size_t size,
		uint64_t offset)
{
	struct io_request request = { .kind = handle < 0 ? IO_REQUEST_READ_MEMORY : IO_REQUEST_READ,
				      .task = target.task };
	size_t done = 0;

	for (ssize_t got = IO_REQUEST_MAX_BYTES; done < size && got == IO_REQUEST_MAX_BYTES; done += got) {
		request.offset = offset + done;
		request.size = size - done;
		got = io_run(io, target, &request, handle, (uint8_t *)buffer + done);
		if (got < 0) {
			errno = errno == ECHILD ? ETIMEDOUT : errno;
			return -1;
		}
	}
	return (ssize_t)done;
}

bool io_is_held_up(struct io_context *io, struct io_target target)
{
	struct io_worker *worker = find_worker(io, target);

	return worker && (worker->is_busy || time_left(io, worker) < io->timeout_ns / 2);
}

static bool is_local_type(uint32_t type)
{
	static const uint32_t local[] = { TMPFS_MAGIC,        OVERLAYFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
					  ZFS_MAGIC,          BCACHEFS_MAGIC,        RAMFS_MAGIC,
					  HUGETLBFS_MAGIC,    EROFS_SUPER_MAGIC_V1,  PROC_SUPER_MAGIC,
					  SYSFS_MAGIC,        DEBUGFS_MAGIC,         TRACEFS_MAGIC,
					  CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,   DEVPTS_SUPER_MAGIC,
					  SECURITYFS_MAGIC };

	for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
		if (type == local[i])
			return true;
	return false;
}

/*
 * fstatfs() asks the server, so a worker makes that call. The table of mounts would not do, since it leaves
 * out those that are lazily unmounted. If no worker can start, tmpfs and overlayfs must still be readable.
 */
static struct mount_verdict judge_mount(struct io_context *io, int fd, uint64_t device, uint64_t mount)
{
	struct statfs system;
	struct io_request request = { .kind = IO_REQUEST_FILE_SYSTEM, .size = sizeof(system) };
	bool answered = io_run(io, (struct io_target){ .device = device }, &request, fd, &system) > 0 ||
			(errno == ECHILD && !fstatfs(fd, &system));
	bool is_remote = !answered || !is_local_type(system.f_type);

	if (is_remote)
		g_atomic_int_set(&io->shared->has_remote_mount, true);
	return (struct mount_verdict){ device, mount,
				       monotonic_ns() +
					       (answered && is_remote ? REMOTE_VERDICT_NS : LOCAL_VERDICT_NS),
				       is_remote };
}

uint64_t io_remote_device(struct io_context *io, int fd)
{
	struct statx status;

	/* Only a file system on a disk has a major number. */
	if (!io ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID | MOUNT_ID_UNIQUE, &status) ||
	    status.stx_dev_major)
		return 0;

	struct mount_verdict *verdict = &io->verdicts[status.stx_dev_minor % VERDICTS];
	uint64_t device = makedev(0, status.stx_dev_minor);

	if (verdict->device != device || verdict->mount != status.stx_mnt_id ||
	    verdict->until < monotonic_ns())
		*verdict = judge_mount(io, fd, device, status.stx_mnt_id);
	return verdict->is_remote ? device : 0;
}

/* These can make a task wait with its memory map locked. FUSE hardly does, and every desktop mounts it. */
static bool has_network_mount(void)
{
	static const char *const types[] = { "nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "afs", NULL };
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[PATH_MAX];
	struct mntent entry;
	bool found = false;

	while (mounts && !found && getmntent_r(mounts, &entry, line, sizeof(line)))
		found = g_strv_contains(types, entry.mnt_type);
	endmntent(mounts);
	return found;
}

bool io_tasks_may_hang(struct io_context *io)
{
	if (!io)
		return false;
	if (g_once_init_enter(&io->shared->has_read_mounts)) {
		if (has_network_mount())
			g_atomic_int_set(&io->shared->has_remote_mount, true);
		g_once_init_leave(&io->shared->has_read_mounts, true);
	}
	return g_atomic_int_get(&io->shared->has_remote_mount);
}
