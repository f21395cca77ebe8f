#include "fleet/agent/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/error.h"
#include "base/fd.h"
#include "io/new_file.h"

#define FOLDER_MODE 0750
#define FILE_MODE 0640
/* Room for this many files of one block is kept for marks, ages and the health file. */
#define SPARE_FILES 4

/* Some file systems have no owners, and refuse this. */
static int give_to_owner(const struct folder *folder, int fd)
{
	if (fd >= 0 && folder->owner.under_sudo && fchown(fd, folder->owner.uid, folder->owner.gid) &&
	    errno != EPERM)
		close_fd(&fd);
	return fd;
}

int folder_open_subfolder(const struct folder *folder, int parent, const char *name)
{
	int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

	if (!mkdirat(parent, name, FOLDER_MODE))
		return give_to_owner(folder, openat(parent, name, flags));
	return errno == EEXIST ? openat(parent, name, flags) : -1;
}

/* Returns a locked descriptor of the folder, which messages call @path. */
static int open_and_lock(const struct folder *folder, const char *path, GError **error)
{
	const char *cause;
	g_autofree char *vetted = output_path_resolve(folder->path, &cause);

	if (!vetted) {
		fail(error, "cannot write in %s: %s; choose another folder with --dir", path, cause);
		return -1;
	}

	g_autofree char *above = g_path_get_dirname(vetted), *name = g_path_get_basename(vetted);
	auto_fd parent = g_mkdir_with_parents(above, 0755) ? -1 : output_path_open_folder(vetted);
	auto_fd fd = parent < 0 ? -1 : folder_open_subfolder(folder, parent, name);

	if (fd < 0 || faccessat(fd, ".", W_OK, AT_EACCESS))
		fail(error, "cannot write in %s: %s; choose another folder with --dir", path,
		     g_strerror(errno));
	else if (!flock(fd, LOCK_EX | LOCK_NB))
		return g_steal_fd(&fd);
	else if (errno == EWOULDBLOCK)
		fail(error, "another agent is using %s; stop it, or choose another folder with --dir", path);
	else
		fail(error, "cannot lock %s: %s; choose a folder on a local disk with --dir", path,
		     g_strerror(errno));
	return -1;
}

bool folder_init(struct folder *folder, const char *path, GError **error)
{
	*folder = (struct folder){ -1, g_canonicalize_filename(path, NULL), owner_find() };
	folder->fd = open_and_lock(folder, path, error);
	return folder->fd >= 0;
}

bool folder_is_current(const struct folder *folder)
{
	struct stat ours, named;

	/* Any other error may pass, and says nothing about where the folder is. */
	if (fstat(folder->fd, &ours) || stat(folder->path, &named))
		return errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ESTALE;
	return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

static bool lies_on_read_only_mount(const char *path)
{
	g_autofree char *above = g_path_get_dirname(path);
	struct statvfs disk;

	return (!statvfs(path, &disk) || !statvfs(above, &disk)) && (disk.f_flag & ST_RDONLY);
}

bool folder_reopen(const struct folder *folder, bool *is_read_only, GError **error)
{
	auto_fd fd = open_and_lock(folder, folder->path, error);

	*is_read_only = fd < 0 && lies_on_read_only_mount(folder->path);
	return fd >= 0 && (dup3(fd, folder->fd, O_CLOEXEC) >= 0 ||
			   fail(error, "cannot open %s: %s", folder->path, g_strerror(errno)));
}

uint64_t folder_missing_room(const struct folder *folder)
{
	struct statvfs disk;

	/* A file system with no limit reports no blocks, or no files. */
	if (fstatvfs(folder->fd, &disk) || !disk.f_blocks)
		return 0;

	uint64_t blocks = geteuid() ? disk.f_bavail : disk.f_bfree;

	if (blocks < SPARE_FILES)
		return (SPARE_FILES - blocks) * disk.f_frsize;
	return disk.f_files && disk.f_ffree < SPARE_FILES ? disk.f_frsize : 0;
}

void folder_deinit(struct folder *folder)
{
	close_fd(&folder->fd);
	g_free(folder->path);
}

int folder_create_file(const struct folder *folder, int parent, const char *name)
{
	return give_to_owner(folder, openat(parent, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE));
}

bool folder_write_file(const struct folder *folder, int parent, const char *name, const char *text)
{
	unlinkat(parent, name, 0);

	auto_fd fd = folder_create_file(folder, parent, name);

	if (fd >= 0 && dprintf(fd, "%s", text) >= 0)
		return true;
	unlinkat(parent, name, 0);
	return false;
}

bool folder_replace_file(const struct folder *folder, const char *name, const char *text)
{
	g_autofree char *temporary = g_strconcat(name, ".new", NULL);

	return folder_write_file(folder, folder->fd, temporary, text) &&
	       !renameat(folder->fd, temporary, folder->fd, name);
}

char *folder_read_file(int parent, const char *name, size_t max_bytes)
{
	auto_fd fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) || (size_t)status.st_size > max_bytes)
		return NULL;

	g_autofree char *text = g_malloc0(status.st_size + 1);

	return read(fd, text, status.st_size) == status.st_size ? g_steal_pointer(&text) : NULL;
}

GPtrArray *folder_list(int fd)
{
	struct dirent **entries = NULL;
	int count = scandirat(fd, ".", &entries, NULL, alphasort);

	if (count < 0)
		return NULL;

	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (int i = 0; i < count; i++) {
		g_ptr_array_add(names, g_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return names;
}
