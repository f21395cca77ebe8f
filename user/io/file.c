#include "io/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/fd.h"

struct inode_id {
	uint64_t device;
	uint64_t inode;
};

/* A path that is being followed a name at a time. */
struct path_walk {
	int root;
	/* -1, with errno set, once the path has led nowhere. */
	int at;
	/* The folders from the root down to the one that holds @at, as struct inode_id. */
	GArray *parents;
	unsigned int links;
	bool keeps_last_link;
	GString *rest;
};

static struct inode_id inode_id_of(int fd)
{
	struct stat status = { 0 };

	file_status(fd, &status);
	return (struct inode_id){ status.st_dev, status.st_ino };
}

/* Keeps errno. */
static void move_to(struct path_walk *walk, int fd)
{
	close_fd(&walk->at);
	walk->at = fd;
}

static void give_up(struct path_walk *walk, int error)
{
	errno = error;
	move_to(walk, -1);
}

static void follow(struct path_walk *walk, const char *path)
{
	g_string_prepend(g_string_prepend_c(walk->rest, '/'), path);
	if (*path == '/') {
		g_array_set_size(walk->parents, 0);
		move_to(walk, fcntl(walk->root, F_DUPFD_CLOEXEC, 0));
	}
}

/* A relative @path starts at the folder @here. */
static void walk_init(struct path_walk *walk, int root, const char *here, const char *path)
{
	*walk = (struct path_walk){ .root = root,
				    .at = -1,
				    .parents = g_array_new(FALSE, FALSE, sizeof(struct inode_id)),
				    .rest = g_string_new(NULL) };
	follow(walk, path);
	follow(walk, here);
}

static void walk_deinit(struct path_walk *walk)
{
	close_fd(&walk->at);
	g_array_unref(walk->parents);
	g_string_free(walk->rest, TRUE);
}

static void go_down(struct path_walk *walk, const char *name)
{
	struct inode_id parent = inode_id_of(walk->at);

	g_array_append_val(walk->parents, parent);
	move_to(walk, openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

/* If the folder has been moved since we came down to it, its parent may lie outside the root. */
static void go_up(struct path_walk *walk)
{
	if (!walk->parents->len)
		return;

	struct inode_id expected = g_array_index(walk->parents, struct inode_id, walk->parents->len - 1);

	g_array_set_size(walk->parents, walk->parents->len - 1);
	move_to(walk, openat(walk->at, "..", O_PATH | O_CLOEXEC));
	if (walk->at < 0)
		return;

	struct inode_id found = inode_id_of(walk->at);

	if (found.device != expected.device || found.inode != expected.inode)
		give_up(walk, EAGAIN);
}

char *path_take_name(GString *rest)
{
	size_t skipped = strspn(rest->str, "/"), length = strcspn(rest->str + skipped, "/");
	char *name = g_strndup(rest->str + skipped, length);

	g_string_erase(rest, 0, (gssize)(skipped + length));
	return name;
}

/* Follows the next name. False at the end, or where the path leads nowhere. */
static bool step(struct path_walk *walk)
{
	g_autofree char *name = path_take_name(walk->rest);
	char target[PATH_MAX] = "";

	if (!*name || walk->at < 0)
		return false;

	bool keeps_link = walk->keeps_last_link && strspn(walk->rest->str, "/") == walk->rest->len;

	if (g_str_equal(name, "."))
		return true;
	if (g_str_equal(name, ".."))
		go_up(walk);
	else if (keeps_link || readlinkat(walk->at, name, target, sizeof(target) - 1) <= 0)
		go_down(walk, name);
	else if (++walk->links > MAX_LINKS)
		give_up(walk, ELOOP);
	else
		follow(walk, target);
	return walk->at >= 0;
}

/* The device of the first remote folder that @path leads through, or 0. */
static uint64_t first_remote(struct io_context *io, int root_fd, const char *path)
{
	auto_fd our_root = root_fd == AT_FDCWD ? open("/", O_PATH | O_CLOEXEC) : -1;
	g_autofree char *here = root_fd == AT_FDCWD && *path != '/' ? g_get_current_dir() : g_strdup("/");
	__attribute__((cleanup(walk_deinit))) struct path_walk walk;
	uint64_t device;

	walk_init(&walk, root_fd == AT_FDCWD ? our_root : root_fd, here, path);
	while (!(device = io_remote_device(io, walk.at)) && step(&walk))
		continue;
	return device;
}

/* Does what RESOLVE_IN_ROOT does. Links are followed as text, so those in /proc lead nowhere special. */
static int open_by_walking(int root_fd, const char *path, uint64_t flags)
{
	__attribute__((cleanup(walk_deinit))) struct path_walk walk;
	struct stat status;

	walk_init(&walk, root_fd, "/", path);
	walk.keeps_last_link = flags & O_NOFOLLOW;
	while (step(&walk))
		continue;
	if ((flags & O_DIRECTORY) && walk.at >= 0 && !file_status(walk.at, &status) &&
	    !S_ISDIR(status.st_mode))
		give_up(&walk, ENOTDIR);
	return g_steal_fd(&walk.at);
}

/* systemd's RestrictSUIDSGID answers openat2 with ENOSYS, and older container runtimes with EPERM. */
static bool is_refused_by_seccomp(int error)
{
	return error == ENOSYS || error == EPERM;
}

int open_directly(int root_fd, const char *path, const struct open_how *how)
{
	if (!how->resolve)
		return openat(root_fd, path, (int)how->flags);

	int fd = (int)syscall(SYS_openat2, root_fd, path, how, sizeof(*how));

	return fd < 0 && is_refused_by_seccomp(errno) ? open_by_walking(root_fd, path, how->flags) : fd;
}

int open_inside(struct io_context *io, int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve =
					root_fd == AT_FDCWD ? 0 : RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	struct open_how cached = { .flags = how.flags, .resolve = how.resolve | RESOLVE_CACHED };
	int fd = (int)syscall(SYS_openat2, root_fd, path, &cached, sizeof(cached));

	/* Linux before 5.12 does not know the flag. */
	if (fd >= 0 || (errno != EAGAIN && errno != EINVAL && !is_refused_by_seccomp(errno)))
		return fd;

	struct io_target target = { .device = first_remote(io, root_fd, path) };
	struct io_request request = { .kind = IO_REQUEST_OPEN, .how = how };

	if (!target.device || g_strlcpy(request.path, path, sizeof(request.path)) >= sizeof(request.path))
		return open_directly(root_fd, path, &how);
	return (int)io_run(io, target, &request, root_fd == AT_FDCWD ? -1 : root_fd, NULL);
}

bool is_ordinary_file(struct io_context *io, int handle, struct stat *status)
{
	struct statfs system;

	if (handle < 0 || file_status(handle, status) || !S_ISREG(status->st_mode))
		return false;
	return io_remote_device(io, handle) ||
	       (!fstatfs(handle, &system) && system.f_type != PROC_SUPER_MAGIC &&
		system.f_type != SYSFS_MAGIC && system.f_type != DEBUGFS_MAGIC &&
		system.f_type != TRACEFS_MAGIC);
}

int reopen_directly(int handle)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	/* Without O_NONBLOCK, the owner of a lease on the file could hold this up. */
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int reopen_regular(struct io_context *io, int handle)
{
	struct stat status;

	if (handle < 0 || file_status(handle, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	return io_remote_device(io, handle) ? fcntl(handle, F_DUPFD_CLOEXEC, 0) : reopen_directly(handle);
}

bool is_remote_handle(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & O_PATH);
}

char *file_path(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL);
}

static struct io_target target_of(int fd)
{
	return (struct io_target){ .device = inode_id_of(fd).device };
}

ssize_t file_read(struct io_context *io, int fd, void *buffer, size_t size, uint64_t offset)
{
	ssize_t got = TEMP_FAILURE_RETRY(pread(fd, buffer, size, (off_t)offset));

	/* A handle refuses the call, so a local file costs no test for being one. */
	return got < 0 && errno == EBADF && fd >= 0 && io
		       ? io_read(io, target_of(fd), fd, buffer, size, offset)
		       : got;
}

int file_status(int fd, struct stat *status)
{
	struct statx known;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &known))
		return -1;
	*status = (struct stat){
		.st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
		.st_ino = known.stx_ino,
		.st_mode = known.stx_mode,
		.st_nlink = known.stx_nlink,
		.st_uid = known.stx_uid,
		.st_size = (off_t)known.stx_size,
		.st_mtim = { known.stx_mtime.tv_sec, known.stx_mtime.tv_nsec },
		.st_ctim = { known.stx_ctime.tv_sec, known.stx_ctime.tv_nsec },
	};
	return 0;
}

int file_fresh_status(struct io_context *io, int fd, struct stat *status)
{
	if (!is_remote_handle(fd))
		return fstat(fd, status);

	struct io_request request = { .kind = IO_REQUEST_STATUS, .size = sizeof(*status) };

	return io_run(io, target_of(fd), &request, fd, status) > 0 ? 0 : -1;
}

bool file_is_answering(struct io_context *io, int fd)
{
	return !io_is_held_up(io, target_of(fd));
}

int open_in_folders(struct io_context *io, const char *folders, const char *name)
{
	g_auto(GStrv) list = g_strsplit(strchr(name, '/') || !folders ? "" : folders, ":", -1);
	auto_fd handle = *list ? -1 : open_inside(io, AT_FDCWD, name, O_PATH);

	for (char **folder = list; *folder && handle < 0; folder++) {
		g_autofree char *path = g_build_filename(*folder, name, NULL);

		handle = open_inside(io, AT_FDCWD, path, O_PATH);
	}
	return handle < 0 ? -1 : reopen_regular(io, handle);
}
