#include "io/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "io/file.h"

bool is_trusted_user(uid_t uid)
{
	g_autofree char *number = g_strdup_printf("%u", uid);

	return !uid || uid == geteuid() || (!geteuid() && !g_strcmp0(number, g_getenv("SUDO_UID")));
}

/* What /dev/stdout leads to may have no path, and is then left as a link. */
static char *link_target(const char *link)
{
	g_autofree char *target = g_file_read_link(link, NULL);

	return g_str_has_prefix(link, "/proc/") && target && strstr(target, ":[") ? NULL
										  : g_steal_pointer(&target);
}

/* The kernel's fs.protected_symlinks may be off, and does not cover a folder that another user has made. */
char *output_path_resolve(const char *path, const char **cause)
{
	g_autofree char *here = g_path_is_absolute(path) ? g_strdup("") : getcwd(NULL, 0);
	g_autoptr(GString) rest = g_string_new(NULL);
	g_autofree char *done = g_strdup("/");
	bool is_shared = false;

	*cause = g_strerror(ENOENT);
	if (!here || !*path)
		return NULL;
	g_string_printf(rest, "%s/%s", here, path);
	for (int links = 0; rest->len;) {
		g_autofree char *name = path_take_name(rest);
		g_autofree char *next = g_canonicalize_filename(name, done);
		struct stat status;

		if (lstat(next, &status))
			return g_strconcat(next, rest->str, NULL);
		if (is_shared && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) &&
		    !is_trusted_user(status.st_uid)) {
			*cause = "it leads through a link or pipe that another user left in a shared folder";
			return NULL;
		}
		is_shared |= S_ISDIR(status.st_mode) && (status.st_mode & S_IWOTH);

		g_autofree char *target = S_ISLNK(status.st_mode) ? link_target(next) : NULL;

		if (target && ++links > MAX_LINKS) {
			*cause = g_strerror(ELOOP);
			return NULL;
		}
		if (target)
			g_string_prepend(rest, target);
		if (!target || *target == '/') {
			g_free(done);
			done = g_strdup(target ? "/" : next);
		}
	}
	return g_steal_pointer(&done);
}

int output_path_open_folder(const char *resolved)
{
	g_autofree char *path = g_path_get_dirname(resolved);
	g_auto(GStrv) names = g_strsplit(path, "/", 0);
	int fd = open("/", O_PATH | O_CLOEXEC);

	for (char **name = names; *name && fd >= 0; name++) {
		auto_fd parent = fd;

		fd = openat(parent, **name ? *name : ".", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

static char *temporary_name(void)
{
	return g_strdup_printf(".sysprof-%08x%08x", g_random_int(), g_random_int());
}

bool new_file_init(struct new_file *file, const char *resolved, int mode)
{
	*file = (struct new_file){ .fd = -1, .name = g_path_get_basename(resolved) };
	file->folder = output_path_open_folder(resolved);
	if (file->folder < 0)
		return false;
	/* Only a link in /proc can give an O_TMPFILE file its name. */
	if (!access("/proc/self/fd", F_OK))
		file->fd = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return true;

	g_autofree char *temporary = temporary_name();

	file->fd = openat(file->folder, temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd >= 0)
		file->temporary = g_steal_pointer(&temporary);
	return file->fd >= 0;
}

bool new_file_keep_old(const struct new_file *file)
{
	g_autofree char *old = g_strconcat(file->name, ".old", NULL);

	return !renameat(file->folder, file->name, file->folder, old) || errno == ENOENT;
}

static bool link_as(const struct new_file *file, const char *name)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);

	return !linkat(AT_FDCWD, link, file->folder, name, AT_SYMLINK_FOLLOW);
}

static bool give_temporary_name(struct new_file *file)
{
	g_autofree char *temporary = file->temporary ? NULL : temporary_name();

	if (temporary && link_as(file, temporary))
		file->temporary = g_steal_pointer(&temporary);
	return file->temporary;
}

bool new_file_put_in_place(struct new_file *file)
{
	/* A link replaces nothing, but is tried first: random names are slow just after boot. */
	if (!file->temporary && link_as(file, file->name))
		return true;
	if (!give_temporary_name(file) || renameat(file->folder, file->temporary, file->folder, file->name))
		return false;
	g_clear_pointer(&file->temporary, g_free);
	return true;
}

/* The old file then has the temporary name, which new_file_deinit() removes. NFS cannot exchange files. */
bool new_file_replace(struct new_file *file)
{
	return give_temporary_name(file) &&
	       (!renameat2(file->folder, file->temporary, file->folder, file->name, RENAME_EXCHANGE) ||
		(errno == EINVAL && !faccessat(file->folder, file->name, F_OK, AT_EACCESS) &&
		 new_file_put_in_place(file)));
}

void new_file_deinit(struct new_file *file)
{
	if (file->temporary)
		unlinkat(file->folder, file->temporary, 0);
	close_fd(&file->fd);
	close_fd(&file->folder);
	g_free(file->temporary);
	g_free(file->name);
}

static bool refuse(const char *path, const char *cause, GError **error)
{
	return fail(error, "cannot write %s: %s; choose another file with -o", path, cause);
}

static bool open_file(struct destination *destination, const char *resolved, const struct owner *owner,
		      GError **error)
{
	g_autofree char *old = g_strconcat(destination->path, ".old", NULL);

	if (g_file_test(old, G_FILE_TEST_IS_DIR) && !g_file_test(old, G_FILE_TEST_IS_SYMLINK))
		return refuse(old, "it is a folder", error);
	new_file_init(&destination->file, resolved, 0600);
	destination->fd = destination->file.fd;
	if (destination->fd < 0 && (errno == EMFILE || errno == ENFILE))
		return fail(error, "too few file descriptors; raise the limit with ulimit -n");
	if (destination->fd < 0)
		return refuse(destination->path, g_strerror(errno), error);
	/* Some file systems have no owners, and refuse this. */
	if (owner->under_sudo && fchown(destination->fd, owner->uid, owner->gid) && errno != EPERM)
		return refuse(destination->path, g_strerror(errno), error);
	return true;
}

static bool open_destination(struct destination *destination, const struct owner *owner, GError **error)
{
	const char *path = destination->path;
	struct stat status = { .st_mode = S_IFREG };

	if (lstat(path, &status) && (errno != ENOENT || !*path || g_str_has_suffix(path, "/")))
		return refuse(path, g_strerror(errno), error);

	const char *cause;
	g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
	g_autofree char *real_folder = output_path_resolve(folder, &cause);

	if (!real_folder)
		return refuse(path, cause, error);

	g_autofree char *resolved = g_build_filename(real_folder, name, NULL);

	if (S_ISREG(status.st_mode))
		return open_file(destination, resolved, owner, error);

	/* A shell passes >(COMMAND) as such a path, which is a link to a pipe. */
	bool inherited = g_str_has_prefix(path, "/dev/fd/") && !stat(path, &status);

	if (S_ISLNK(status.st_mode))
		return refuse(path, "it is a symbolic link", error);
	if (!S_ISCHR(status.st_mode) && !S_ISFIFO(status.st_mode))
		return refuse(path,
			      S_ISDIR(status.st_mode) ? "it is a folder"
						      : "it is no file, device or pipe of its own",
			      error);

	g_autofree char *vetted = output_path_resolve(path, &cause);
	struct stat opened;

	if (!vetted)
		return refuse(path, cause, error);
	destination->fd = destination->file.fd =
		open(path, O_WRONLY | O_CLOEXEC | (inherited ? 0 : O_NOFOLLOW) | O_NOCTTY | O_NONBLOCK);
	if (destination->fd < 0 || fstat(destination->fd, &opened) || fcntl(destination->fd, F_SETFL, 0))
		return refuse(path, errno == ENXIO ? "nothing is reading from it" : g_strerror(errno), error);
	return (opened.st_dev == status.st_dev && opened.st_ino == status.st_ino) ||
	       refuse(path, "it was replaced just now", error);
}

struct destination *destination_create(const char *path, const struct owner *owner, GError **error)
{
	g_autoptr(Destination) destination = g_new0(struct destination, 1);

	destination->fd = -1;
	destination->file = NO_NEW_FILE;
	destination->path = g_strdup(path);
	return open_destination(destination, owner, error) ? g_steal_pointer(&destination) : NULL;
}

void destination_destroy(struct destination *destination)
{
	new_file_deinit(&destination->file);
	g_free(destination->path);
	g_free(destination);
}

bool destination_put_in_place(struct destination *destination, GError **error)
{
	if (!destination->file.name)
		return true;

	g_autofree char *old = g_strconcat(destination->path, ".old", NULL);

	if (!new_file_keep_old(&destination->file))
		return refuse(old, g_strerror(errno), error);
	return new_file_put_in_place(&destination->file) ||
	       refuse(destination->path, g_strerror(errno), error);
}
