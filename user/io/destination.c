#include "io/destination.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "io/output_path.h"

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

	/* As a shell passes >(COMMAND). */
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
